// A ticket is a number stored both in a ready key's state and in its one valid lane entry. An entry
// whose ticket does not match is stale. Lock-free.
//
// Tickets wrap after 2^29 pushes, or 2^19 calls of run_ready. To start a key out of turn, a stale
// entry would have to last that long, and then find the same ticket in the same record.
#pragma once

#include <cstdint>

#include "base/seam.hpp"
#include "base/tuning.hpp"

namespace reconq::detail {

/// The tickets from `first` on, up to `count` numbers later.
struct TicketRange {
  std::uint32_t first = 0;
  std::uint32_t count = 0;

  [[nodiscard]] bool contains(std::uint32_t ticket) const noexcept {
    return ticket - first < count;
  }
};

/// The queue's lowest ticket that no thread has reserved. Relaxed: it publishes nothing.
using TicketCounter = Atomic<std::uint32_t>;

/// One thread's supply. The low bits of its tickets are the number of its lane.
class Tickets {
 public:
  Tickets(TicketCounter& counter, std::uint32_t thread) noexcept
      : counter_(counter), lane_(thread % tuning::kLanes) {}

  static std::uint32_t lane_of(std::uint32_t ticket) noexcept { return ticket % tuning::kLanes; }

  /// Never 0.
  [[gnu::always_inline]] std::uint32_t next() noexcept {
    // Relaxed: only discard() also writes it, and an add that overlaps that may have any ticket.
    std::uint32_t ticket = last_.load(std::memory_order_relaxed) + tuning::kLanes;
    if (ticket % kSpan < tuning::kLanes) [[unlikely]] {
      ticket = counter_.fetch_add(kSpan, std::memory_order_relaxed) + tuning::kLanes + lane_;
    }
    last_.store(ticket, std::memory_order_relaxed);
    return ticket;
  }

  /// Discards this thread's reserved tickets, so that its next one comes from the counter. Any
  /// thread may call it.
  void discard() noexcept { last_.store(kSpan - 1, std::memory_order_relaxed); }

 private:
  static constexpr std::uint32_t kSpan = tuning::kTicketsAtOnce * tuning::kLanes;

  TicketCounter& counter_;
  std::uint32_t lane_;
  Atomic<std::uint32_t> last_{kSpan - 1};
};

}  // namespace reconq::detail
