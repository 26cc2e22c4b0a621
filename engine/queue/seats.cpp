#include "queue/seats.hpp"

#include <new>

#include <reconq/backoff.hpp>

#include "timer/backoff_policy.hpp"

namespace reconq::detail {

Seats::Seats(Memory& memory, ByPriority<ReadyList>& ready)
    : memory_(memory), ready_(ready), seed_(random_seed()), spare_(make(0)) {
  // Sets the numbering up now, so that no later call waits for that.
  numbering_();
}

Seats::~Seats() {
  // This looks at every seat, so it comes before any is deleted.
  memory_.reclaim_all();
  for (auto* seat = memory_.participants(); seat != nullptr;) {
    delete static_cast<Seat*>(std::exchange(seat, seat->next()));
  }
}

Totals Seats::totals() const noexcept {
  Totals totals;
  for_each([&](const Seat& seat) { seat.counters.add_to(totals); });
  return totals;
}

Seat& Seats::make(std::uint32_t index) {
  Seat& seat = *new Seat(index, random_at(seed_, index));
  for (const Priority priority : kHighestFirst) ready_[priority].attach(seat.lanes[priority]);
  memory_.join(seat);
  return seat;
}

Seat& Seats::make_or_borrow() noexcept {
  if (const std::uint32_t index = numbering_(); index != 0) {
    if (Seat* seat = at(index)) return *seat;
    try {
      Seat& seat = make(index);
      // Relaxed: as in at().
      seats_[index].store(&seat, std::memory_order_relaxed);
      return seat;
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the spare is the answer.
    }
  }
  spare_mutex_.lock();
  return spare_;
}

}  // namespace reconq::detail
