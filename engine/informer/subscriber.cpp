#include "informer/subscriber.hpp"

#include <algorithm>
#include <chrono>
#include <mutex>
#include <utility>

#include "base/require.hpp"

namespace reconq::detail::cache {
namespace {

// The most objects that a resync replays before it releases the writer lock to the source.
constexpr std::size_t kResyncStep = 512;

}  // namespace

Subscriber::Subscriber(Shared& shared, Subscription subscription)
    : shared_(shared), subscription_(std::move(subscription)), backlog_(shared.key_ops) {
  const Delivery delivery = subscription_.delivery;
  require(delivery == Delivery::queued || delivery == Delivery::direct,
          "Handler::delivery must be queued or direct");
  require(subscription_.resync_period >= Duration(), "resync_period must not be negative");
  if (delivery == Delivery::direct && subscription_.resync_period == Duration()) return;
  worker_.emplace(
      [this](Hash hash, Context&) {
        const ReentrancyGuard inside(shared_.user_code);
        return worker_thread_.run([&] { return hash == kResync ? resync() : deliver(hash); });
      },
      ControllerOptions{.name = subscription_.name.empty() ? "reconq-handler" : subscription_.name,
                        .queue = {.clock = shared.clock}});
}

void Subscriber::start() {
  if (worker_ && !started_) worker_->start();
  started_ = true;
}

void Subscriber::join() {
  if (worker_) worker_->shutdown(Shutdown::finish_running, std::chrono::nanoseconds::max());
  joined_.store(true, std::memory_order_release);  // Pairs with joined().
}

std::optional<Barrier> Subscriber::barrier() {
  if (subscription_.delivery == Delivery::direct) return std::nullopt;
  return worker_->barrier();
}

std::size_t Subscriber::backlog() const {
  return backlog_.size() + (subscription_.overflow ? subscription_.overflow->size() : 0);
}

Overflow::Progress Subscriber::retry_overflow(std::size_t limit) noexcept {
  if (closed() || !subscription_.overflow) return {};
  return subscription_.overflow->retry(limit);
}

void Subscriber::tell(const Change& change) noexcept {
  if (drops_event()) return;
  if (subscription_.delivery == Delivery::direct) {
    filter_and_call(change);
  } else {
    post(change);
  }
}

void Subscriber::post(const Change& change) noexcept {
  shared_.user_code.guarded(ErrorOrigin::handler, subscription_.name, change.key, [&] {
    const Backlog::Posted posted = backlog_.post(change);
    // Relaxed: the count cannot reach zero until this thread has called seal_initial().
    if (change.kind == Change::Kind::add && change.flag) {
      unfinished_.fetch_add(1, std::memory_order_relaxed);
    }
    if (posted.dropped_initial) finish_initial(1);
    if (posted.merged) shared_.merged.add();
    if (posted.waiting) {
      worker_->add(posted.hash);
    } else {
      worker_->cancel(posted.hash);
    }
  });
}

// One run delivers every event that waits under its hash, so a barrier on the worker covers them
// all.
Result Subscriber::deliver(Hash hash) {
  std::size_t waiting = 0;
  const bool took_all =
      shared_.user_code.guarded(ErrorOrigin::handler, subscription_.name, std::nullopt,
                                [&] { waiting = backlog_.take(hash, taken_); });
  for (const Backlog::Owned& event : taken_) {
    filter_and_call({event->kind, key_of(*event), event->before, event->after, event->flag});
    if (event->kind == Change::Kind::add && event->flag) finish_initial(1);
  }
  taken_.clear();
  if (!took_all) return Result::retry();
  trimmer_.grew_to(waiting);
  trimmer_.trim_if_shrunk(waiting);
  return Result::done();
}

void Subscriber::seal_initial() noexcept {
  if (subscription_.resync_period > Duration()) {
    shared_.user_code.guarded(ErrorOrigin::handler, subscription_.name, std::nullopt,
                              [&] { worker_->add_after(kResync, subscription_.resync_period); });
  }
  finish_initial(kUnsealed);
}

void Subscriber::finish_initial(std::size_t count) noexcept {
  // acq_rel: the last to finish sees all that the others did.
  if (unfinished_.fetch_sub(count, std::memory_order_acq_rel) != count || closed()) return;
  // Release: pairs with synced() and Registration::has_synced.
  synced_->store(true, std::memory_order_release);
  shared_.announce();
}

// Walks the entries from last to first. Entries only move to lower positions, so none is missed,
// though a few may be delivered twice.
Result Subscriber::resync() {
  shared_.writer.lock_in_order();  // So that a long resync and a busy source take turns.
  const std::lock_guard turn(shared_.writer, std::adopt_lock);
  if (closed()) return Result::done();
  const Members& all = shared_.store.table().all();
  if (!resync_) resync_ = {shared_.snapshots.get(), all.size()};
  // A new snapshot has already delivered every object, so this resync can end.
  if (resync_->snapshots != shared_.snapshots.get()) resync_->unreached = 0;

  std::size_t& unreached = resync_->unreached;
  unreached = std::min(unreached, all.size());
  if (unreached == 0) {
    resync_.reset();
    shared_.resyncs.add();
    return Result::after(subscription_.resync_period);
  }
  for (std::size_t step = 0; step < kResyncStep && unreached != 0 && !closed(); ++step) {
    const Entry& entry = *all[--unreached];
    tell({Change::Kind::update, key_of(entry), entry.object, entry.object, true});
  }
  // Requeue even after the last step, so that the period begins once a queued handler has had the
  // events. Otherwise a handler that needs longer than the period for one step would never be idle.
  return Result::after({});
}

void Subscriber::filter_and_call(const Change& change) noexcept {
  using Kind = Change::Kind;
  if (!subscription_.filter) return call(change);
  // For a delete, the filter judges the version that the handler last saw, not the final state.
  const bool was = change.kind != Kind::add && passes(change.key, change.before);
  const bool is = change.kind != Kind::erase &&
                  (change.after == change.before ? was : passes(change.key, change.after));
  if (drops_event()) return;
  if (change.kind != Kind::update || was == is) {
    if (was || is) call(change);
  } else if (is) {
    call({Kind::add, change.key, {}, change.after, false, true});
  } else {
    call({Kind::erase, change.key, change.before, {}, false});
  }
}

bool Subscriber::passes(RawKey key, const Erased& object) noexcept {
  bool passed = false;
  if (closed()) return passed;
  shared_.user_code.guarded(ErrorOrigin::handler, subscription_.name, key,
                            [&] { passed = subscription_.filter(object.get()); });
  return passed;
}

bool Subscriber::drops_event() noexcept {
  const State now = state();
  if (now == State::stopped) shared_.dropped.add();
  return now != State::open;
}

void Subscriber::call(const Change& change) noexcept {
  if (drops_event()) return;
  shared_.user_code.guarded(ErrorOrigin::handler, subscription_.name, change.key,
                            [&] { subscription_.call(change); });
}

}  // namespace reconq::detail::cache
