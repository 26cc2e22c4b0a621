// Says whether one thread is inside a queue call, or "pinned". Entering and leaving each take one
// plain store.
//
// A thread that writes something, makes a heavy fence and then finds the pin clear knows that the
// owner's earlier calls have ended, and that its later ones see the write.
#pragma once

#include <cstdint>

#include "base/seam.hpp"

namespace reconq::detail {

class Pin {
 public:
  /// Only the owning thread may call this. Returns false if it is already in a call, or another
  /// thread has borrowed its context.
  [[gnu::always_inline]] bool try_enter() noexcept {
    // Relaxed: nobody else writes the count.
    const std::uint64_t count = count_.load(std::memory_order_relaxed);
    if (is_inside(count)) [[unlikely]] {
      return false;
    }
    count_.store(count + 1, std::memory_order_release);  // Release: pairs with count().
    seam::light_fence();
    // Acquire: pairs with give_back().
    if (!borrowed_.load(std::memory_order_acquire)) [[likely]] {
      return true;
    }
    leave();
    return false;
  }

  /// Enters a pin that has no owner, and that threads take in turn. Returns false if it is taken.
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
    // Release: pairs with count(). The queue may be destroyed straight after this store.
    count_.store(count_.load(std::memory_order_relaxed) + 1, std::memory_order_release);
  }

  /// It rises on each entry and each exit. Acquire: pairs with leave().
  [[nodiscard]] std::uint64_t count() const noexcept {
    return count_.load(std::memory_order_acquire);
  }
  static bool is_inside(std::uint64_t count) noexcept { return count % 2 != 0; }

  /// Keeps the owner out until give_back(). The borrower must then issue a heavy fence, and may use
  /// the owner's context if it finds the pin clear. Relaxed: that fence orders the store.
  void ask_to_borrow() noexcept { borrowed_.store(true, std::memory_order_relaxed); }
  void give_back() noexcept { borrowed_.store(false, std::memory_order_release); }

 private:
  Atomic<std::uint64_t> count_{0};
  Atomic<bool> borrowed_{false};
};

}  // namespace reconq::detail
