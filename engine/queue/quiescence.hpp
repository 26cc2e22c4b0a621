// Waits for the moment when no key is ready or running, with no shared counter on the hot path.
//
// The gauges are sums of per-thread counters, each updated just after its CAS, so one reading
// proves nothing. A waiter reads them, waits for the calls in progress, and reads them again. If no
// counter moved, the first reading was exact.
//
// Any call that may have brought the gauges to zero must call recheck() afterwards, unless the same
// thread is sure to do so before it sleeps. recheck() is lock-free, and one load if nobody waits.
#pragma once

#include <cstdint>

#include "base/event_count.hpp"
#include "base/seam.hpp"
#include "queue/queue_state.hpp"

namespace reconq::detail {

enum class Quiet : std::uint8_t {
  settled,  ///< Nothing is ready or running.
  idle,     ///< Nothing is ready, running or delayed.
};

class Quiescence {
 public:
  explicit Quiescence(QueueState& state) noexcept : state_(state) {}

  /// Waits for `quiet`. Returns false if the steady clock reaches `deadline` first. Call
  /// interrupt() after making the deadline earlier.
  bool wait(Quiet quiet, const Atomic<Nanos>& deadline) noexcept;

  /// While this is on, the loop's descriptor is signalled each time that the queue may have
  /// settled.
  void tell_loop(bool tells) noexcept;

  void interrupt() noexcept { events_.notify_all(); }

  void recheck() noexcept {
    // seq_cst: pairs with wait(). If this misses a new waiter, that waiter waits for this call to
    // end.
    if (waiters_.load(std::memory_order_seq_cst) != 0) [[unlikely]] {
      wake_if_settled();
    }
  }

 private:
  [[gnu::noinline]] void wake_if_settled() noexcept;

  QueueState& state_;
  Atomic<std::uint32_t> waiters_{0};
  Atomic<bool> tells_loop_{false};
  EventCount events_;
};

}  // namespace reconq::detail
