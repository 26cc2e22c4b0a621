// Carries timers from the threads that set them to the housekeeper, which owns the timing wheels.
// Posting is lock-free, apart from the slab allocator.
//
// Each thread has its own inbox: a moodycamel ConcurrentQueue with one producer token. It also has
// one consumer at a time, so a dequeue never fails while timers are left. After a post, a thread
// pushes its inbox on a shared stack unless its `listed_` flag is set, so the housekeeper checks
// only inboxes that have timers. A post exchanges that flag after it enqueues, and the housekeeper
// clears it before its last check, both seq_cst. So either that check sees the timer, or the poster
// sees the flag clear.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "base/seam.hpp"
#include "timer/timer.hpp"

namespace reconq::detail {

class TimerInbox {
 public:
  explicit TimerInbox(SlabCache& cache) noexcept : cache_(cache) {}
  TimerInbox(const TimerInbox&) = delete;
  TimerInbox& operator=(const TimerInbox&) = delete;
  ~TimerInbox() { destroy(); }

  /// moodycamel keeps each block that it has used, so this frees the whole queue if it is empty.
  /// Neither its thread nor the owner of the wheels may be using it. False if it is not empty.
  bool release() noexcept;

 private:
  friend class TimerInboxes;
  struct Queue;

  void destroy() noexcept;

  SlabCache& cache_;
  Queue* queue_ = nullptr;      // Set by the inbox's thread, before it sets `listed_`.
  std::uint64_t posted_ = 0;    // Used by the inbox's thread.
  std::uint64_t taken_ = 0;     // Used by the owner of the wheels.
  TimerInbox* next_ = nullptr;  // Belongs to the thread that set `listed_`.
  Atomic<bool> listed_{false};
};

/// The inboxes that have timers.
class TimerInboxes {
 public:
  /// Only the inbox's own thread may call this. Returns false if there is no memory.
  bool post(TimerInbox& inbox, const Timer& timer) noexcept;

  /// About how many timers wait in all inboxes.
  [[nodiscard]] std::int64_t backlog() const noexcept {
    // Relaxed: it is an estimate.
    return backlog_.load(std::memory_order_relaxed);
  }

  /// Whether a timer has been posted since take() last returned 0.
  [[nodiscard]] bool has_timers() const noexcept {
    return listed_.load(std::memory_order_seq_cst) != nullptr;
  }

  /// For the owner of the wheels. Takes some timers of one inbox, in the order that they were
  /// posted, and returns how many. Inboxes take turns. 0 if all were empty.
  std::size_t take(std::span<Timer> out) noexcept;

 private:
  void list(TimerInbox& inbox) noexcept;

  alignas(kCacheLine) Atomic<TimerInbox*> listed_{nullptr};
  alignas(kCacheLine) Atomic<std::int64_t> backlog_{0};

  // Only the owner of the wheels uses these.
  alignas(kCacheLine) TimerInbox* in_hand_ = nullptr;
  TimerInbox* unlisted_ = nullptr;    // The inbox whose flag was just cleared.
  std::size_t left_in_unlisted_ = 0;  // How many timers it held at that moment.
};

}  // namespace reconq::detail
