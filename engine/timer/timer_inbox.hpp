// Carries timers from the threads that set them to the owner of the wheels. Posting is lock-free,
// apart from the slabs.
//
// Each thread has an inbox of its own: a moodycamel ConcurrentQueue with one producer token. It has
// one consumer at a time too, so a dequeue never fails while timers are left. After a post, a
// thread puts its inbox on a stack unless it is there already, so the owner looks only at those
// that have timers. A post swaps the flag for that after it enqueues, and the owner clears it
// before its last look, both seq_cst. So either that look sees the timer, or the poster sees the
// flag clear.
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
  Queue* queue_ = nullptr;      // Set by its thread, before the swap of the flag.
  std::uint64_t posted_ = 0;    // For its thread.
  std::uint64_t taken_ = 0;     // For the owner of the wheels.
  TimerInbox* next_ = nullptr;  // For whoever has set the flag.
  Atomic<bool> listed_{false};
};

/// The inboxes that have timers.
class TimerInboxes {
 public:
  /// For the inbox's thread. False if there is no memory.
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

  // For the owner of the wheels.
  alignas(kCacheLine) TimerInbox* in_hand_ = nullptr;
  TimerInbox* unlisted_ = nullptr;    // Its flag has just been cleared,
  std::size_t left_in_unlisted_ = 0;  // and it had this many timers then.
};

}  // namespace reconq::detail
