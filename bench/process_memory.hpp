#pragma once

#include <cstddef>
#include <string>

namespace reconq::bench {

/// "jemalloc" or "glibc", from what the running process has loaded.
std::string allocator_name();

/// Reads resident bytes a key, above what the process held when the gauge was made.
class MemoryGauge {
 public:
  /// First returns the allocator's free pages to the system, or a queue could reuse them unseen.
  explicit MemoryGauge(std::size_t keys);

  /// Asks nothing of the allocator: what it holds on to counts.
  [[nodiscard]] double bytes() const;
  [[nodiscard]] double bytes_per_key() const;

 private:
  double keys_;
  double baseline_;
};

}  // namespace reconq::bench
