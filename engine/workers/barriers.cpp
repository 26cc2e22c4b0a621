#include "workers/barriers.hpp"

#include <algorithm>
#include <span>

namespace reconq {

bool Barrier::wait(Duration timeout) const { return state_->wait(detail::real_deadline(timeout)); }

BarrierStatus Barrier::status() const { return state_->status(); }

namespace detail {

void Barriers::ended(const PlanChange& change, const Outcome& outcome) noexcept {
  for (BarrierState* next = open_.front(); next != nullptr;) {
    std::exchange(next, next->next)->ended(change, outcome);
  }
}

void Barriers::close() noexcept {
  std::unique_lock life(engine_mutex_);
  std::unique_lock lock(mutex_);
  Engine& engine = *engine_;
  while (BarrierState* barrier = open_.front()) {
    barrier->status_.dropped += std::exchange(barrier->status_.pending, 0);
    barrier->close();
  }
  engine_ = nullptr;
  lock.unlock();
  life.unlock();
  engine.wait_for_calls();
}

BarrierState::~BarrierState() {
  const std::lock_guard lock(all_->mutex_);
  if (open_) close();
}

void BarrierState::cover(Engine& engine) {
  std::unique_lock lock(all_->mutex_);
  all_->open_.push_back(*this);
  open_ = true;
  engine.observe(all_.get());
  lock.unlock();
  engine.wait_for_calls();  // From here on, no run ends unseen.

  // The index is in the order of the ids' top bits, so sorting each segment sorts them all.
  for (Index::Cursor cursor = 0; cursor != Index::kEnd;) {
    const Call call = engine.call();
    const std::lock_guard segment_lock(all_->mutex_);
    const std::size_t sorted = keys_.size();
    try {
      cursor = engine.visit(cursor, [&](KeyId id, const KeyPlan& plan) {
        if (!plan.in_play()) return;
        const bool two = plan.state.running() && plan.awaited();
        keys_.push_back({id, static_cast<std::uint8_t>(two ? 2 : 1)});
      });
    } catch (...) {
      close();
      throw;
    }
    std::ranges::sort(std::span(keys_).subspan(sorted), {}, &Key::id);
    status_.pending += keys_.size() - sorted;
  }

  lock.lock();
  covering_ = false;
  close_if_done();
}

void BarrierState::ended(const PlanChange& change, const Outcome& outcome) noexcept {
  const auto key = std::ranges::lower_bound(keys_, change.id, {}, &Key::id);
  if (key == keys_.end() || key->id != change.id || key->runs_left == 0) return;

  const bool voided = change.before.state.voided();
  const bool last = key->runs_left == 1 && !voided;
  if (!last && change.after.awaited()) {
    key->runs_left = 1;
    return;
  }
  using Kind = Outcome::Kind;
  const bool failed = !voided && (outcome.kind == Kind::retry || outcome.kind == Kind::give_up);
  std::size_t& otherwise = last ? status_.succeeded : status_.dropped;
  count(*key, failed ? status_.failed : otherwise);
  // A waiter looks no further than that key.
  if (&*key == &keys_[first_pending_]) all_->changes_.notify_all();
  close_if_done();
}

void BarrierState::count(Key& key, std::size_t& tally) noexcept {
  key.runs_left = 0;
  --status_.pending;
  ++tally;
}

void BarrierState::look(bool all) noexcept {
  if (!open_) return;
  for (Key& key : std::span(keys_).subspan(first_pending_)) {
    if (key.runs_left == 0) continue;
    if (!all_->engine_->plan_of(key.id).in_play()) {
      count(key, status_.dropped);
    } else if (!all) {
      break;
    }
  }
  if (status_.pending == 0) return close();
  while (keys_[first_pending_].runs_left == 0) ++first_pending_;
}

void BarrierState::close_if_done() noexcept {
  if (status_.pending == 0 && !covering_) close();
}

void BarrierState::close() noexcept {
  open_ = false;
  keys_ = std::vector<Key>();
  all_->open_.erase(*this);
  if (all_->open_.front() == nullptr) all_->engine_->observe(nullptr);
  all_->changes_.notify_all();
}

bool BarrierState::wait(Nanos deadline) noexcept {
  for (;;) {
    const EventCount::Wait wait(all_->changes_);
    if (refresh(false).pending == 0) return true;
    if (seam::now() >= deadline) return false;
    wait.sleep(deadline);
  }
}

BarrierStatus BarrierState::refresh(bool all) noexcept {
  const std::lock_guard life(all_->engine_mutex_);
  if (all_->engine_ == nullptr) return status_;
  const Call call = all_->engine_->call();
  const std::lock_guard lock(all_->mutex_);
  look(all);
  return status_;
}

}  // namespace detail
}  // namespace reconq
