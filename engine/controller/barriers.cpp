#include "controller/barriers.hpp"

#include <algorithm>
#include <span>

#include "controller/held_run.hpp"

namespace reconq {

bool Barrier::wait(Duration timeout) const { return state_->wait(detail::real_deadline(timeout)); }

BarrierStatus Barrier::status() const { return state_->status(); }

namespace detail {
namespace {

/// A run that shutdown withholds for Hooks::on_dropped will never start.
KeyState without_withheld_run(const Engine& engine, KeyState state) noexcept {
  return engine.scheduler.withheld() ? state.without_awaited_run() : state;
}

}  // namespace

void Barriers::ended(KeyId id, const Change& change, const Outcome& outcome) noexcept {
  for (BarrierState* next = open_.front(); next != nullptr;) {
    std::exchange(next, next->next)->ended(id, change, outcome);
  }
}

void Barriers::withdrawn(std::optional<KeyId> id) noexcept {
  if (id) {
    withdrawals_->mark(*id);
  } else {
    withdrawals_->mark_all();
  }
  changes_.notify_all();
}

void Barriers::count_withdrawals() noexcept {
  for (std::size_t word = 0; word != Withdrawals::kWords; ++word) {
    if (!withdrawals_->any_in(word)) continue;
    const Guard guard(engine_->threads);
    const std::lock_guard lock(mutex_);
    withdrawals_->take(word, [&](KeyId first, KeyId last) {
      for (BarrierState* next = open_.front(); next != nullptr;) {
        std::exchange(next, next->next)->count_withdrawals(guard.thread, first, last);
      }
    });
  }
}

std::size_t Barriers::waiting_workers() const noexcept {
  std::size_t waiting = 0;
  for (const BarrierState* next = open_.front(); next != nullptr; next = next->next) {
    waiting += next->waiting_workers_;
  }
  return waiting;
}

void Barriers::set_workers(std::size_t workers) noexcept {
  const std::lock_guard lock(mutex_);
  workers_ = workers;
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
  engine.threads.wait_for_calls();
}

BarrierState::~BarrierState() {
  const std::lock_guard lock(all_->mutex_);
  if (open_) close();
}

void BarrierState::cover(Engine& engine) {
  // Reserve now, so that the vector seldom grows under the mutex.
  keys_.reserve(engine.threads.totals().size(Gauge::live));

  std::unique_lock life(all_->engine_mutex_);
  std::unique_lock lock(all_->mutex_);
  if (!all_->withdrawals_) all_->withdrawals_ = std::make_unique<Withdrawals>();
  life.unlock();
  all_->open_.push_back(*this);
  open_ = true;
  engine.observer.store(all_.get(), std::memory_order_seq_cst);
  lock.unlock();
  engine.threads.wait_for_calls();  // After this, the observer sees every run end.

  // A walk goes from the lowest ids to the highest, so sorting each step's keys sorts them all.
  Index::Cursor cursor = 0;
  do {
    const Guard guard(engine.threads);
    const std::lock_guard segment_lock(all_->mutex_);
    const std::size_t sorted = keys_.size();
    try {
      engine.visit(guard.thread, cursor, [&](KeyId id, const Index::Lookup& key) {
        const KeyState state = without_withheld_run(engine, key.state);
        if (!state.in_play()) return;
        const bool two = state.running() && state.awaited();
        keys_.push_back({id, static_cast<std::uint8_t>(two ? 2 : 1)});
      });
    } catch (...) {
      close();
      throw;
    }
    std::ranges::sort(std::span(keys_).subspan(sorted), {}, &Key::id);
    status_.pending += keys_.size() - sorted;
  } while (cursor != 0);

  lock.lock();
  covering_ = false;
  close_if_done();
}

BarrierState::Key* BarrierState::find_pending(KeyId id) noexcept {
  const auto key = std::ranges::lower_bound(keys_, id, {}, &Key::id);
  return key == keys_.end() || key->id != id || key->runs_left == 0 ? nullptr : &*key;
}

void BarrierState::ended(KeyId id, const Change& change, const Outcome& outcome) noexcept {
  Key* const key = find_pending(id);
  if (key == nullptr) return;

  const bool cancelled = change.before.run_cancelled();
  using Kind = Outcome::Kind;
  const bool last = key->runs_left == 1 && !cancelled && outcome.kind != Kind::unavailable;
  if (!last && without_withheld_run(*all_->engine_, change.after).awaited()) {
    key->runs_left = 1;
    return;
  }
  const bool failed = !cancelled && outcome.kind != Kind::done && outcome.kind != Kind::after;
  std::size_t& otherwise = last ? status_.succeeded : status_.dropped;
  count(*key, failed ? status_.failed : otherwise);
  close_if_done();
}

void BarrierState::count(Key& key, std::size_t& tally) noexcept {
  key.runs_left = 0;
  --status_.pending;
  ++tally;
}

void BarrierState::count_withdrawals(ThreadContext& thread, KeyId first, KeyId last) noexcept {
  for (auto key = std::ranges::lower_bound(keys_, first, {}, &Key::id);
       key != keys_.end() && key->id <= last; ++key) {
    if (key->runs_left == 0) continue;
    const KeyState state = all_->engine_->index.find(thread.keys, key->id).state;
    if (!without_withheld_run(*all_->engine_, state).in_play()) {
      count(*key, status_.dropped);
    }
  }
  close_if_done();
}

void BarrierState::close_if_done() noexcept {
  if (status_.pending == 0 && !covering_) close();
}

void BarrierState::close() noexcept {
  open_ = false;
  keys_ = std::vector<Key>();
  all_->open_.erase(*this);
  if (all_->open_.front() == nullptr) {
    all_->engine_->observer.store(nullptr, std::memory_order_seq_cst);
  }
  all_->changes_.notify_all();
}

bool BarrierState::wait(Nanos deadline) noexcept {
  if (status().pending == 0) return true;

  bool is_worker = false;
  {
    const std::lock_guard life(all_->engine_mutex_);
    if (all_->engine_ == nullptr) return true;
    Engine& engine = *all_->engine_;
    const Guard guard(engine.threads);
    const std::lock_guard lock(all_->mutex_);
    if (!open_) return true;
    const bool holds_pending_key = HeldRun::any_of(engine, [&](const HeldRun& run) {
      return std::ranges::any_of(run.handles, [&](const RunHandle& handle) {
        const Record record = engine.index.records.at(handle.id.record());
        // Check that it is still running: when a hook runs, the batch's earlier runs have ended.
        guard.thread.keys.hazards.record.protect(record.handle());
        return record.load().running() && find_pending(engine.id_of(record)) != nullptr;
      });
    });
    is_worker = HeldRun::any_of(engine, [](const HeldRun& run) { return run.occupies_worker; });
    const bool is_last_free_worker = is_worker && all_->waiting_workers() + 1 >= all_->workers_;
    if (holds_pending_key || (is_last_free_worker && needs_a_worker(guard.thread))) return false;
    if (is_worker) ++waiting_workers_;
  }
  const bool done = wait_for_others(deadline);
  const std::lock_guard lock(all_->mutex_);
  if (is_worker) --waiting_workers_;
  return done;
}

bool BarrierState::needs_a_worker(ThreadContext& thread) const noexcept {
  return std::ranges::any_of(keys_, [&](const Key& key) {
    if (key.runs_left != 1) return key.runs_left != 0;
    const KeyState state = all_->engine_->index.find(thread.keys, key.id).state;
    return state.awaited() && (!state.running() || state.run_cancelled());
  });
}

bool BarrierState::wait_for_others(Nanos deadline) noexcept {
  for (;;) {
    const EventCount::Wait wait(all_->changes_);
    if (status().pending == 0) return true;
    if (seam::now() >= deadline) return false;
    wait.sleep(deadline);
  }
}

BarrierStatus BarrierState::status() noexcept {
  const std::lock_guard life(all_->engine_mutex_);
  if (all_->engine_ != nullptr) all_->count_withdrawals();
  const std::lock_guard lock(all_->mutex_);
  return status_;
}

}  // namespace detail
}  // namespace reconq
