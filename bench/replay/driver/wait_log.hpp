// The waits of one namespace, in little memory while they are few: an input may have as many
// namespaces as keys.
//
// Any thread may call record, and none waits. The rest is exact for a reader that the writers
// happen-before.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "driver/histogram.hpp"

namespace reconq::replay {

class WaitLog {
 public:
  WaitLog() = default;
  WaitLog(const WaitLog&) = delete;
  WaitLog& operator=(const WaitLog&) = delete;
  ~WaitLog();

  /// Leaves the wait out if there is no memory for it.
  void record(std::uint64_t nanoseconds) noexcept;

  void add_to(CoarseHistogram& total) const noexcept;
  [[nodiscard]] std::uint64_t max() const noexcept;
  [[nodiscard]] std::size_t heap_bytes() const noexcept;

 private:
  static constexpr std::size_t kFirst = 16;

  [[nodiscard]] CoarseHistogram* rest() const noexcept;
  CoarseHistogram* make_rest() noexcept;

  std::atomic<CoarseHistogram*> rest_{nullptr};  // Owned. Null until first_ is full.
  std::atomic<std::size_t> claimed_{0};          // Slots of first_. It may pass their number.
  std::array<std::atomic<std::uint64_t>, kFirst> first_{};
};

}  // namespace reconq::replay
