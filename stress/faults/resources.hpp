// Stands in front of operator new, mmap, pthread_create and getrandom: to fail the first three, to
// count what they hand out, and to make a queue's hashes the same in a replay.
#pragma once

#include <atomic>
#include <cstdint>

namespace reconq::stress::faults {

struct Footprint {
  std::int64_t blocks;
  std::int64_t mapped_bytes;
  std::int64_t keys;
  std::int64_t threads;
};

Footprint footprint() noexcept;

/// Kept by the keys themselves. Relaxed: it only counts.
inline std::atomic<std::int64_t> live_keys{0};

void seed_getrandom(std::uint64_t seed) noexcept;

}  // namespace reconq::stress::faults
