// Which runs fail, and how long the queue may then hold their keys back.
#pragma once

#include <chrono>
#include <cstdint>

#include "driver/options.hpp"

namespace reconq::replay {

/// Whether a key's run of this number, from 0, fails. Thread timing has no part in it.
[[nodiscard]] bool run_fails(const Options& options, std::uint64_t key_identity,
                             std::uint32_t number) noexcept;

/// The delay after this many failures in a row.
[[nodiscard]] std::chrono::nanoseconds backoff_after(const Options& options,
                                                     std::uint32_t failures) noexcept;

/// The sum of the delays that --fail-first gives a key with one event.
[[nodiscard]] std::chrono::duration<double> fail_first_backoff(const Options& options) noexcept;

}  // namespace reconq::replay
