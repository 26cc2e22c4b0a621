// The next region of a growing queue, in a huge page that the housekeeper has touched already. Any
// thread may call it, and it is lock-free apart from the kernel.
//
// Huge pages spare a large queue most of its page faults and TLB misses. But the first touch of one
// takes from 50 µs to several milliseconds, which no add may wait for. So a call that finds no
// spare region maps small pages instead.
#pragma once

#include <cstddef>

#include "base/bell.hpp"

namespace reconq::detail {

class SpareRegion {
 public:
  explicit SpareRegion(std::size_t bytes) noexcept : bytes_(bytes) {}
  SpareRegion(const SpareRegion&) = delete;
  SpareRegion& operator=(const SpareRegion&) = delete;
  ~SpareRegion() { drop(); }

  /// Sets the housekeeper's bell. Until then, ask() wakes nobody.
  void serve_with(Bell& bell) noexcept { bell_.store(&bell, std::memory_order_release); }

  /// Asks the housekeeper to prepare a region, because one will soon be needed.
  void ask() noexcept;
  /// Null if none is ready.
  [[nodiscard]] void* take() noexcept {
    return ready_.exchange(nullptr, std::memory_order_acquire);  // Pairs with prepare().
  }

  // Only the housekeeper calls these.

  [[nodiscard]] bool is_wanted() const noexcept {
    return wanted_.load(std::memory_order_seq_cst);  // See Bell.
  }
  void prepare() noexcept;
  void drop() noexcept;

 private:
  const std::size_t bytes_;
  Atomic<Bell*> bell_{nullptr};
  Atomic<bool> wanted_{false};
  Atomic<void*> ready_{nullptr};
};

}  // namespace reconq::detail
