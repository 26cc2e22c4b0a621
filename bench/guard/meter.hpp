// Counts what the measured parts of one case cost.
#pragma once

#include <cstdint>
#include <string>

namespace reconq::bench {

class Meter {
 public:
  /// Throws if allocations cannot be seen, since every budget would then hold.
  Meter();

  /// Counts the instructions and allocations of `work`, on this thread.
  void measure(std::uint64_t operations, const auto& work) {
    start();
    work();
    stop();
    operations_ += operations;
  }

  /// Has callgrind, if it is there, write out its counts under `name`.
  static void dump(const std::string& name);

  [[nodiscard]] std::uint64_t operations() const noexcept { return operations_; }
  /// Calls to malloc and its kin, and to mmap, which is where the slabs come from.
  [[nodiscard]] std::uint64_t allocations() const noexcept { return allocations_; }

 private:
  void start() noexcept;
  void stop() noexcept;

  std::uint64_t operations_ = 0;
  std::uint64_t allocations_ = 0;
  std::uint64_t allocations_at_start_ = 0;
};

}  // namespace reconq::bench
