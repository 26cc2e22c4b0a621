// Says whether one thread is inside a call. Entering and leaving are a plain store each.
//
// A thread that writes something, makes a heavy fence and then finds the pin clear knows that the
// owner's earlier calls have ended, and that its later ones see the write.
#pragma once

#include <cstdint>

#include "base/seam.hpp"

namespace reconq::detail {

class Pin {
 public:
  /// For the owner. False if it is in a call already, or another thread has borrowed its things.
  [[gnu::always_inline]] bool try_enter() noexcept {
    // Relaxed: nobody else writes the count.
    const std::uint64_t count = count_.load(std::memory_order_relaxed);
    if (is_inside(count)) [[unlikely]] {
      return false;
    }
    count_.store(count + 1, std::memory_order_release);  // As in leave().
    seam::light_fence();
    // Acquire: pairs with give_back().
    if (!borrowed_.load(std::memory_order_acquire)) [[likely]] {
      return true;
    }
    leave();
    return false;
  }

  /// For a pin that has no owner, and that threads take in turn.
  bool try_share() noexcept {
    // Relaxed read: the CAS checks it. Acquire: pairs with leave().
    std::uint64_t count = count_.load(std::memory_order_relaxed);
    const bool entered = !is_inside(count) &&
                         count_.compare_exchange_strong(count, count + 1, std::memory_order_acquire,
                                                        std::memory_order_relaxed);
    seam::full_fence();
    return entered;
  }

  [[gnu::always_inline]] void leave() noexcept {
    // Release: pairs with count(). The queue may be gone straight after.
    count_.store(count_.load(std::memory_order_relaxed) + 1, std::memory_order_release);
  }

  /// It rises on each entry and each exit. Acquire: pairs with leave().
  [[nodiscard]] std::uint64_t count() const noexcept {
    return count_.load(std::memory_order_acquire);
  }
  static bool is_inside(std::uint64_t count) noexcept { return count % 2 != 0; }

  /// Keeps the owner out until give_back(). The borrower must then make a heavy fence, and has the
  /// owner's things if it finds the pin clear. Relaxed: that fence orders it.
  void ask_to_borrow() noexcept { borrowed_.store(true, std::memory_order_relaxed); }
  void give_back() noexcept { borrowed_.store(false, std::memory_order_release); }

 private:
  Atomic<std::uint64_t> count_{0};
  Atomic<bool> borrowed_{false};
};

}  // namespace reconq::detail
