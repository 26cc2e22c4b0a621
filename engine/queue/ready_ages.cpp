#include "queue/ready_ages.hpp"

#include <algorithm>
#include <bit>
#include <mutex>

namespace reconq::detail {

// Each release pairs with the acquire of the same word in load().
void ReadyAges::Stamp::store(Value value) noexcept {
  id_.store(0, std::memory_order_release);
  time_.store(value.time, std::memory_order_release);
  id_.store(value.id, std::memory_order_release);
}

std::optional<ReadyAges::Stamp::Value> ReadyAges::Stamp::load() const noexcept {
  const Value value{id_.load(std::memory_order_acquire), time_.load(std::memory_order_acquire)};
  if (value.id == 0 || id_.load(std::memory_order_acquire) != value.id) return std::nullopt;
  return value;
}

std::uint64_t ReadyAges::tickets_so_far() const noexcept {
  // Acquire: pairs with mark(), so the counter is not behind it.
  const std::uint64_t known = tickets_at_mark_.load(std::memory_order_acquire);
  return known +
         (state_.threads.ticket_counter.load(std::memory_order_relaxed) - lower_half(known));
}

void ReadyAges::mark_if_due() noexcept {
  // Each mark discards the threads' unused tickets, so frequent marks would wrap the counter too
  // soon.
  constexpr Nanos kSpacing = 20'000'000;
  if (state_.wakeup.bell.loop() == nullptr) return;
  const Nanos now = seam::now();
  if (now < next_mark_.load(std::memory_order_relaxed)) return;
  next_mark_.store(now + kSpacing, std::memory_order_relaxed);
  mark(now);
}

void ReadyAges::mark(Nanos time) noexcept {
  const std::unique_lock lock(marking_, std::try_to_lock);
  if (!lock || state_.times.knows_all_ready_times()) return;
  const std::uint64_t tickets = tickets_so_far();
  state_.threads.discard_tickets();
  if (tickets == tickets_at_mark_.load(std::memory_order_relaxed)) return;
  tickets_at_mark_.store(tickets, std::memory_order_release);

  const std::uint64_t number = ++marks_made_;
  const auto level = std::min(static_cast<std::uint32_t>(std::countr_zero(number)), kLevels - 1);
  const std::uint64_t turn = number >> std::min(level + 1, kLevels - 1);
  marks_[std::size_t{level} * kLevelMarks + turn % kLevelMarks].store({tickets, time});
}

Nanos ReadyAges::ready_by(std::uint32_t ticket, Nanos now) const noexcept {
  const std::uint64_t so_far = tickets_so_far();
  const std::uint64_t whole_ticket = so_far - (lower_half(so_far) - ticket);
  for (const Stamp& stamp : marks_) {
    const auto mark = stamp.load();
    if (mark && mark->id > whole_ticket) now = std::min(now, mark->time);
  }
  return now;
}

Nanos ReadyAges::oldest() noexcept {
  mark_if_due();
  const Guard guard(state_.threads);
  ThreadContext& thread = guard.thread;
  const Nanos now = state_.clock.now();
  const auto is_valid = [&](Entry entry) {
    thread.keys.hazards.record.protect(entry.record);
    return state_.index.records.at(entry.record).load().ready_with(entry.ticket);
  };

  // Entries are ranked by their times if they have any, and otherwise by their tickets.
  const bool timed = state_.times.knows_all_ready_times();
  Entry first;
  std::int64_t first_rank = 0;
  const auto consider = [&](Entry entry) {
    if (!is_valid(entry)) return false;
    const std::int64_t rank =
        timed ? now - state_.times.ready_at(state_.index.records.at(entry.record)).value_or(now)
              : std::int64_t{lower_half(tickets_so_far()) - entry.ticket};
    if (rank > first_rank) {
      first = entry;
      first_rank = rank;
    }
    return true;
  };
  // Relaxed: any cursor value is a valid place to start.
  Index::Cursor cursor = next_tenant_.load(std::memory_order_relaxed);
  state_.scheduler.visit_fronts(thread.scheduler, cursor, Lane::Filter::of(consider));
  next_tenant_.store(cursor, std::memory_order_relaxed);

  Nanos since = now;
  if (first.record != 0) since = timed ? now - first_rank : ready_by(first.ticket, now);
  const auto last = last_oldest_.load();
  if (last && last->time <= since && is_valid({lower_half(last->id), upper_half(last->id)})) {
    return now - last->time;
  }
  if (const std::unique_lock lock(writing_last_oldest_, std::try_to_lock); lock) {
    last_oldest_.store({join_halves(first.ticket, first.record), since});
  }
  return now - since;
}

}  // namespace reconq::detail
