// What the program needs from Linux.
#pragma once

#include <cstdint>
#include <string_view>

namespace reconq::replay {

/// Makes a closed standard stream or a broken pipe an ordinary error of the call that uses it.
/// Call it before anything is opened.
void guard_standard_streams() noexcept;

/// Returns 0, or the errno of the write that failed.
int write_all(int descriptor, std::string_view bytes) noexcept;

/// By default the kernel lengthens each sleep by up to 50 microseconds. This turns that off for the
/// calling thread.
void sleep_precisely() noexcept;

/// The most that has been resident at once.
[[nodiscard]] std::uint64_t peak_memory_bytes();

}  // namespace reconq::replay
