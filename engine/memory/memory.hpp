// Allocation, and epoch-based reclamation of what other threads may still be reading.
//
// A Guard pins its thread for the length of one call, never of a claim. What is retired is
// reclaimed once every guard that might have seen it has ended. A frozen thread therefore delays
// the freeing of memory, and nothing else. Everything here is lock-free but wait_for_calls().
//
// The argument needs one total order. Pinning is seq_cst, and so must be each load of a pointer
// that a guard protects, and the write that unlinks it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <mutex>

#include "base/seam.hpp"
#include "base/try_lock.hpp"
#include "memory/heap.hpp"

namespace reconq::detail {

/// The base of whatever can be retired.
struct Garbage {
  using Reclaim = void (*)(Garbage*) noexcept;

  explicit Garbage(Reclaim function) noexcept : reclaim(function) {}

  Reclaim reclaim;
  Garbage* next_garbage = nullptr;
};

class Memory {
  struct Cache;

 public:
  /// One thread's part. It lives as long as the Memory.
  class Participant {
   public:
    [[nodiscard]] Participant* next() const noexcept { return next_; }
    /// For the owner. Relaxed: nobody else writes the pin.
    [[nodiscard]] bool pinned() const noexcept { return pin_.load(std::memory_order_relaxed) != 0; }
    /// For the owner, while pinned. May be null.
    [[nodiscard]] HeapCache* blocks() const noexcept {
      // seq_cst: as in Guard::allocate.
      Cache* cache = cache_.load(std::memory_order_seq_cst);
      return cache == nullptr ? nullptr : &cache->blocks;
    }

   private:
    friend class Memory;
    friend class Guard;

    Atomic<std::uint64_t> pin_{0};   // The epoch at which the current call began, or 0.
    Atomic<Cache*> cache_{nullptr};  // Set by the owner; housekeeping may retire it.
    std::size_t retired_ = 0;        // Owner only: retired during the current call.
    std::size_t arrears_ = 0;        // Owner only: reclaiming that earlier calls could not do.
    Participant* next_ = nullptr;    // Fixed before the participant is published.
  };

  enum class Progress : std::uint8_t { clean, more, blocked };

  Memory() = default;
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;
  ~Memory() = default;

  [[nodiscard]] Heap& heap() noexcept { return heap_; }

  void join(Participant& participant) noexcept;

  [[nodiscard]] Participant* participants() const noexcept {
    // seq_cst: pairs with join(), and a participant that this misses has not pinned yet.
    return participants_.load(std::memory_order_seq_cst);
  }

  /// What a Guard does, for a short cut that retires nothing. The participant must not be pinned.
  void pin(Participant& self) const noexcept {
    // seq_cst: either began_before() sees this pin, or this call sees all that was unlinked.
    self.pin_.store(epoch_.load(std::memory_order_seq_cst), std::memory_order_seq_cst);
  }
  static void unpin(Participant& self) noexcept {
    // Release: pairs with the load in began_before(). The queue may be gone straight after.
    self.pin_.store(0, std::memory_order_release);
  }

  /// `garbage` must already be unlinked.
  void retire(Garbage& garbage) noexcept;

  /// Reclaims retired things, taking one off `budget` for each.
  Progress collect(std::size_t& budget) noexcept;

  /// Retires every cache, so that the chunks of idle threads can empty.
  void retire_caches() noexcept;

  /// Reclaims everything. No other thread may be left.
  void reclaim_all() noexcept;

  /// Waits until each call now in progress, except `self`'s, has ended and is visible.
  void wait_for_calls(const Participant* self) noexcept;

 private:
  friend class Guard;

  struct Cache : Garbage {
    explicit Cache(Heap& heap) noexcept;
    HeapCache blocks;
  };

  static bool began_before(const Participant& participant, std::uint64_t epoch) noexcept;
  [[nodiscard]] bool grace_has_passed() const noexcept;

  Heap heap_;
  alignas(kCacheLine) Atomic<std::uint64_t> epoch_{1};
  Atomic<Participant*> participants_{nullptr};

  alignas(kCacheLine) Atomic<Garbage*> incoming_{nullptr};
  TryLock collector_;  // Owns the fields below.
  Garbage* waiting_ = nullptr;
  std::uint64_t waiting_epoch_ = 0;  // A guard from this epoch on has not seen `waiting_`.
  Garbage* safe_ = nullptr;
};

/// Guards nest, since a user's key code may call the queue.
class Guard {
 public:
  Guard(Memory& memory, Memory::Participant& self) noexcept
      : memory_(memory), self_(self), outermost_(!self.pinned()) {
    if (outermost_) [[likely]] {
      memory.pin(self);
    }
  }
  /// Takes over the pin of Memory::pin().
  Guard(Memory& memory, Memory::Participant& self, std::adopt_lock_t /*tag*/) noexcept
      : memory_(memory), self_(self), outermost_(true) {}
  Guard(const Guard&) = delete;
  Guard& operator=(const Guard&) = delete;

  ~Guard() {
    if (!outermost_) [[unlikely]] {
      return;
    }
    if (self_.retired_ != 0) [[unlikely]] {
      pay_for_garbage();
    }
    Memory::unpin(self_);
  }

  /// Null if there is no memory. Free the block with free() or Heap::free.
  void* allocate(std::size_t bytes) noexcept {
    // seq_cst: this guard protects the cache against retire_caches().
    Memory::Cache* cache = self_.cache_.load(std::memory_order_seq_cst);
    if (cache == nullptr) cache = make_cache();
    return cache == nullptr ? nullptr : cache->blocks.allocate(bytes);
  }

  void free(void* block, std::size_t bytes) noexcept;

  void retire(Garbage& garbage) noexcept {
    memory_.retire(garbage);
    ++self_.retired_;
  }

 private:
  [[gnu::cold, gnu::noinline]] Memory::Cache* make_cache() noexcept;
  [[gnu::noinline]] void pay_for_garbage() noexcept;

  Memory& memory_;
  Memory::Participant& self_;
  bool outermost_;
};

}  // namespace reconq::detail
