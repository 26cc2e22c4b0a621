#include "queue/sweeper.hpp"

#include <algorithm>
#include <array>
#include <span>
#include <utility>

namespace reconq::detail {
namespace {

// These limit the work of one step.
constexpr int kSegmentsPerStep = 8;
constexpr int kBlocksPerStep = 64;
constexpr std::size_t kThreadsPerStep = 4;

}  // namespace

void Sweeper::begin_round(bool thorough) noexcept {
  const Totals totals = state_.threads.totals();
  const std::int64_t tolerated = tuning::tolerated_garbage(totals[Gauge::live], thorough);
  const auto has_grown = [tolerated](std::uint64_t& last, std::uint64_t count) {
    const bool grown = static_cast<std::int64_t>(count - last) > tolerated;
    if (grown) last = count;
    return grown;
  };
  keys_due_ = has_grown(gone_, totals.left(Gauge::live)) || failed_;
  tenants_due_ |= keys_due_;
  errors_due_ |= has_grown(dropped_errors_, totals[Event::dropped_error]);
  lanes_due_ = has_grown(stale_entries_, totals[Event::stale_entry]);
  may_relocate_ =
      thorough && has_grown(settled_, totals.left(Gauge::live) + totals.left(Gauge::running) +
                                          totals[Event::dropped_error]);
  timers_.refill_if_stale(tolerated);

  thorough_ = thorough;
  failed_ = incomplete_ = relocating_ = false;
  stage_ = Stage::keys;
}

void Sweeper::step() noexcept {
  if (!in_round()) return;
  const Guard guard(state_.threads);
  ThreadContext& self = guard.thread;
  bool more = false;
  switch (stage_) {
    case Stage::keys:
      // The old wheels are freed when a refill ends, so the trim waits for that.
      more = timers_.refilling() || (keys_due_ && sweep_keys(self));
      break;
    case Stage::threads:
      more = thorough_ && empty_threads(self);
      break;
    case Stage::tenants:
      more = tenants_due_ && sweep(state_.scheduler.tenants.index, self.tenants);
      break;
    case Stage::errors:
      more = (errors_due_ || tenants_due_) && sweep(state_.errors.index, self.errors);
      break;
    case Stage::lanes:
      more = lanes_due_ && compact_lanes(self);
      break;
    case Stage::trim:
      more = state_.slabs.trim(trim_);
      break;
    case Stage::rest:
      break;
  }
  if (!more) end_stage(self);
}

void Sweeper::end_stage(ThreadContext& self) noexcept {
  reclaim(self);
  stage_ = static_cast<Stage>(static_cast<std::uint8_t>(stage_) + 1);
  if (stage_ == Stage::threads) next_thread_ = state_.threads.first();
  if (stage_ == Stage::trim) {
    // Only a thorough round frees the records that other threads have retired, and so their
    // tenants and errors.
    errors_due_ &= !thorough_ || incomplete_;
    tenants_due_ &= !thorough_ || incomplete_;
    if (thorough_ && !self.inbox.release()) ask_for_another_round();
    if (thorough_) self.slabs.flush();
    if (thorough_) state_.slabs.spare().drop();
    trim_ = {.chunks_to_keep = thorough_ ? 0 : tuning::kWarmChunks};
  }
  if (stage_ == Stage::rest && trim_.freed_blocks) ask_for_another_round();
  const bool fragmented = trim_.unused_bytes > std::max(trim_.used_bytes, tuning::kToleratedGaps);
  if (stage_ == Stage::rest && fragmented && std::exchange(may_relocate_, false)) {
    keys_due_ = errors_due_ = relocating_ = true;
    state_.errors.begin_moving();
    stage_ = Stage::keys;
  }
}

void Sweeper::reclaim(ThreadContext& self) noexcept {
  const bool keys_freed = self.keys.reclaim_all();
  const bool errors_freed = self.errors.reclaim_all();
  if (self.tenants.reclaim_all() && errors_freed && keys_freed) return;
  tenants_due_ = true;
  ask_for_another_round();
}

bool Sweeper::sweep(Index& index, IndexClient& client) noexcept {
  for (int count = 0; count < kSegmentsPerStep; ++count) {
    if (!index.sweep(client, cursor_)) {
      failed_ = true;
      ask_for_another_round();
    }
    if (cursor_ == 0) return false;
  }
  return true;
}

bool Sweeper::sweep_keys(ThreadContext& self) noexcept {
  if (!relocating_) return sweep(state_.index, self.keys);
  Index::Cursor swept = cursor_;
  state_.visit(self, cursor_, [&](KeyId id, const Index::Lookup& key) {
    if (state_.may_move_records()) {
      state_.errors.move_down(self.errors, key.record);
      return relocate(self, id, key);
    }
    settled_ = 0;  // A later round tries again.
    if (state_.phase() == Phase::open) ask_for_another_round();
  });
  failed_ |= !state_.index.sweep(self.keys, swept);
  return cursor_ != 0;
}

// Moves a record to a lower chunk. Running and ready keys cannot move, since a claim or a lane
// entry refers to their records. One CAS on the original's state makes the copy current, and leaves
// the copy's handle there for lookups to follow. The segment's next rebuild puts that handle in the
// slot.
void Sweeper::relocate(ThreadContext& self, KeyId id, const Index::Lookup& key) noexcept try {
  const KeyState state = key.state;
  const bool waits = state.live() && !state.awaited() && !state.running() && !state.unpublished();
  if (!waits || !state_.slabs.is_sparse(key.record.handle())) return;
  if (!state_.index.has_slot(self.keys, id)) return;  // A rebuild follows only one link.

  NewRecord fresh(state_.index.records);
  fresh.record = state_.index.records.clone(self.slabs, key.record, state.has_tenant());
  fresh.has_tenant = state.has_tenant();
  const Record copy = fresh.record;
  if (!SlabAllocator::is_in_lower_chunk(copy.handle(), key.record.handle())) return;
  if (state.has_error() && !state_.errors.copy(self.errors, key.record, copy)) return;

  // No timer can fire the copy too soon, since this thread is the one that fires them.
  copy.store(state);
  if (!key.record.replace(state, state.relocated_to(copy.handle()))) return;
  fresh.record = {};
  state_.post(self, {copy.handle(), state.deadline(), Timer::Kind::deadline, state.priority()});
} catch (...) {  // NOLINT(bugprone-empty-catch): with no memory or no copy, the key stays put.
}

bool Sweeper::empty_threads(ThreadContext& self) noexcept {
  std::array<ThreadContext*, kThreadsPerStep> borrowed{};
  std::size_t count = 0;
  for (; next_thread_ != nullptr && count < borrowed.size(); next_thread_ = next_thread_->next) {
    if (next_thread_ == &self || next_thread_->pin.count() == next_thread_->swept_at) continue;
    next_thread_->pin.ask_to_borrow();
    borrowed[count++] = next_thread_;
  }
  if (count == 0) return false;

  seam::heavy_fence();
  for (ThreadContext* other : std::span(borrowed).first(count)) {
    const bool is_spare = other->number == 0;
    const std::uint64_t calls = other->pin.count();
    const bool held = is_spare ? other->pin.try_share() : !Pin::is_inside(calls);
    if (held) {
      self.keys.adopt(other->keys);
      self.tenants.adopt(other->tenants);
      self.errors.adopt(other->errors);
      other->slabs.flush();
    }
    if (held && other->inbox.release()) {
      other->swept_at = is_spare ? calls + 2 : calls;
    } else {
      ask_for_another_round();
    }
    if (held && is_spare) other->pin.leave();
    other->pin.give_back();
  }
  reclaim(self);
  return true;
}

bool Sweeper::compact_lanes(ThreadContext& self) noexcept {
  // Make two passes over each lane, since a pass already in progress may have begun before most of
  // the cancels.
  for (int count = 0; count < kBlocksPerStep; ++count) {
    if (!state_.scheduler.compact(self.scheduler, next_lane_ / 2)) ++next_lane_;
    if (next_lane_ == 2 * Scheduler::kSharedLanes) {
      next_lane_ = 0;
      return false;
    }
  }
  return true;
}

}  // namespace reconq::detail
