#pragma once

#include <cstdint>

namespace reconq::test {

/// How often this thread has called malloc or its kin, which operator new does too.
/// Always zero under a sanitizer, which needs malloc for itself.
std::uint64_t heap_allocations() noexcept;

}  // namespace reconq::test
