// The guest's kernel and thread library. The linker's --wrap sends its calls here.
#pragma once

#include <cstdint>
#include <ctime>

#include "machine/threads.hpp"

namespace reconq::explore {

/// `seed` decides what getrandom gives.
void reset_kernel(std::uint64_t seed);
void reset_locks();

/// An absolute time, or kForever for null.
Nanos deadline_of(const timespec* time);

}  // namespace reconq::explore

/// Declares the C library's own function, and begins the definition of its wrapper.
#define RECONQ_WRAP(Result, name, ...)          \
  extern "C" Result __real_##name(__VA_ARGS__); \
  extern "C" Result __wrap_##name(__VA_ARGS__)
