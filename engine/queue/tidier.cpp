#include "queue/tidier.hpp"

#include <utility>

#include "queue/compaction.hpp"

namespace reconq::detail {

void Tidier::begin_round(bool thorough) noexcept {
  thorough_ = thorough;
  if (thorough && state_.doorbell.skipped_compaction.take()) {
    stage_ = Stage::compact;
    passes_left_ = 2;  // The one in progress may have begun before most of the cancels.
  } else {
    plan_lines();
  }
}

void Tidier::compact() noexcept {
  in_pass_ = compact_backlog(state_, !in_pass_);
  if (!in_pass_ && --passes_left_ == 0) plan_lines();
}

void Tidier::plan_lines() noexcept {
  stage_ = Stage::lines;
  if (!scheduler_.begin_tidying(thorough_)) plan_sweep();
}

void Tidier::plan_sweep() noexcept {
  stage_ = Stage::sweep;

  const Totals totals = state_.seats.totals();
  const std::int64_t live = totals[Gauge::live];
  const std::int64_t tolerated = tuning::tolerated_garbage(live, thorough_);

  // A cancelled key becomes idle only when its stale entry goes.
  const std::uint64_t gone = totals.left(Gauge::live) + totals.left(Gauge::stale);
  if (std::exchange(sweep_failed_, false) ||
      static_cast<std::int64_t>(gone - gone_at_last_sweep_) > tolerated) {
    gone_at_last_sweep_ = gone;
    cursor_ = 0;
  }
  if (timers_.size() > state_.most_timers(live + tolerated) && !timers_.refilling()) {
    timers_.refill();
  }
}

void Tidier::step() noexcept {
  switch (stage_) {
    case Stage::rest:
      break;
    case Stage::compact:
      compact();
      break;
    case Stage::lines:
      if (!scheduler_.tidy()) plan_sweep();
      break;
    case Stage::sweep:
      sweep();
      break;
    case Stage::collect:
      collect();
      break;
    case Stage::trim:
      if (!state_.memory.heap().trim(thorough_ ? 0 : tuning::kWarmChunks)) stage_ = Stage::rest;
      break;
  }
}

void Tidier::collect() noexcept {
  bool clearing = false;
  state_.seats.for_each([&](const Seat& seat) { clearing |= seat.names.clearing(); });
  std::size_t budget = 16;
  const Memory::Progress progress = state_.memory.collect(budget);
  if (progress == Memory::Progress::more) return;
  // Some call is in the way, or may retire more. Ask for another round, and do not wait for it.
  if (progress == Memory::Progress::blocked || clearing) state_.doorbell.note_change();
  stage_ = Stage::trim;
}

void Tidier::sweep() noexcept {
  for (int segment = 0; segment < 16 && cursor_ != Index::kEnd; ++segment) {
    Call call = state_.call();
    if (!state_.index.sweep(call.guard, cursor_)) {
      sweep_failed_ = true;
      state_.doorbell.note_change();
    }
  }
  if (cursor_ != Index::kEnd || timers_.refilling()) return;

  if (thorough_) {
    Call call = state_.call();
    state_.seats.for_each([&](Seat& seat) {
      seat.names.clear(call.guard);
      bool done = seat.dead_records.flush(call.guard, state_.memory.heap());
      for (Lane& lane : seat.lanes) done &= lane.shrink(call.guard);
      done &= seat.timers.shrink(call.guard);
      if (!done) state_.doorbell.note_change();  // There was no memory, so ask for another round.
    });
    state_.memory.retire_caches();
  }
  stage_ = Stage::collect;
}

}  // namespace reconq::detail
