#include "controller/active_runs.hpp"

#include <algorithm>
#include <memory>
#include <new>
#include <utility>
#include <vector>

#include <reconq/detail/permit.hpp>

namespace reconq {

std::stop_token Context::stop_token() const noexcept { return slot_.token(); }

std::uint16_t Context::reasons() const noexcept { return slot_.reasons(); }

StopCause Context::stop_cause() const noexcept { return slot_.cause(); }

namespace detail {

void RunSlot::begin_timed() noexcept {
  const Clock& clock = active_runs_.engine_.clock;
  const Nanos now = clock.now();
  const Nanos expires = clock.scale().start_of(clock.scale().deadline(now, active_runs_.timeout_));
  began_.store(now, std::memory_order_release);
  watched_.store(true, std::memory_order_relaxed);
  expires_.store(expires, std::memory_order_seq_cst);
  active_runs_.engine_.wakeup.next_timeout.set(expires);
}

void RunSlot::end_watched() noexcept {
  permit_.reset();  // Release the permit first, since its holder may call interrupt() until then.
  const std::lock_guard lock(mutex_);
  // Relaxed: whoever acts on it reads it again under the mutex.
  expires_.store(kForever, std::memory_order_relaxed);
  watched_.store(false, std::memory_order_relaxed);
  timed_out_ = false;
  if (std::exchange(signal_, nullptr) != nullptr) unwatch(active_runs_.engine_, id());
}

void RunSlot::add_results_to(RunResults& total) const noexcept {
  const auto count = [this](Outcome::Kind kind) {
    return results_[static_cast<std::size_t>(kind)].load(std::memory_order_relaxed);
  };
  total.done += count(Outcome::Kind::done);
  total.retry += count(Outcome::Kind::retry);
  total.after += count(Outcome::Kind::after);
  total.unavailable += count(Outcome::Kind::unavailable);
  total.give_up += count(Outcome::Kind::give_up);
}

StopCause RunSlot::standing_cause() const noexcept {
  if (timed_out_) return StopCause::timeout;
  return active_runs_.shutdown_.stop_requested() ? StopCause::shutdown : StopCause::none;
}

void RunSlot::make_signal() noexcept {
  if (signal_ != nullptr) return;
  try {
    auto signal = std::make_shared<StopSignal>();
    const bool superseded = watch(active_runs_.engine_, id(), signal);
    signal_ = std::move(signal);
    watched_.store(true, std::memory_order_relaxed);
    // Nobody has the token yet, so this runs no callback.
    const StopCause cause = superseded ? StopCause::superseded : standing_cause();
    if (cause != StopCause::none) signal_->trip(cause).request_stop();
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): callers do without.
  }
}

std::stop_token RunSlot::token() noexcept {
  const std::lock_guard lock(mutex_);
  make_signal();
  return signal_ != nullptr ? signal_->token() : active_runs_.shutdown_;
}

StopCause RunSlot::cause() noexcept {
  const std::lock_guard lock(mutex_);
  make_signal();
  return signal_ != nullptr ? signal_->cause() : standing_cause();
}

void RunSlot::keep_permit(Context& context, std::shared_ptr<void> permit) noexcept {
  context.slot_.permit_ = std::move(permit);
  context.slot_.watched_.store(true, std::memory_order_relaxed);
}

void keep_permit(Context& context, std::shared_ptr<void> permit) noexcept {
  RunSlot::keep_permit(context, std::move(permit));
}

std::stop_source RunSlot::interrupt(Context& context) noexcept {
  RunSlot& slot = context.slot_;
  const std::lock_guard lock(slot.mutex_);
  slot.make_signal();
  return slot.signal_ != nullptr ? slot.signal_->trip(StopCause::lease_ending)
                                 : std::stop_source(std::nostopstate);
}

std::stop_source interrupt(Context& context) noexcept { return RunSlot::interrupt(context); }

std::stop_source RunSlot::expire(Nanos now) noexcept {
  const std::lock_guard lock(mutex_);
  const Nanos expires = expires_.load(std::memory_order_seq_cst);
  if (expires > now || expires == kForever) return std::stop_source(std::nostopstate);
  expires_.store(kForever, std::memory_order_seq_cst);
  active_runs_.engine_.count_event(Event::timeout);
  make_signal();  // Do this before setting timed_out_, so that an earlier cause wins.
  timed_out_ = true;
  return signal_ != nullptr ? signal_->trip(StopCause::timeout)
                            : std::stop_source(std::nostopstate);
}

std::stop_source RunSlot::stop() noexcept {
  const std::lock_guard lock(mutex_);
  return signal_ != nullptr ? signal_->trip(StopCause::shutdown)
                            : std::stop_source(std::nostopstate);
}

ActiveRuns::ActiveRuns(Engine& engine, Duration timeout, std::stop_token shutdown) noexcept
    : engine_(engine), timeout_(timeout.nanoseconds().count()), shutdown_(std::move(shutdown)) {}

void ActiveRuns::join(RunSlot& worker) noexcept {
  const std::lock_guard lock(mutex_);
  slots_.push_front(worker);
}

void ActiveRuns::leave_worker(RunSlot& slot) noexcept {
  const std::lock_guard lock(mutex_);
  slots_.erase(slot);
  slot.add_results_to(results_);
  for (auto& count : slot.results_) count.store(0, std::memory_order_relaxed);

  // Sort by a copy of the start time, so that a run that has ended keeps its place until it leaves.
  slot.in_order_since_ = slot.began_.load(std::memory_order_relaxed);
  slot.in_order_ = true;
  RunSlot* earlier = slots_.back();
  while (earlier != nullptr && earlier->in_order_ &&
         earlier->in_order_since_ > slot.in_order_since_) {
    earlier = earlier->previous;
  }
  slots_.insert_after(earlier, slot);
}

void ActiveRuns::leave(RunSlot& slot) noexcept {
  const std::lock_guard lock(mutex_);
  slots_.erase(slot);
  slot.add_results_to(results_);
}

void ActiveRuns::count_unbegun_run() noexcept {
  const std::lock_guard lock(mutex_);
  ++results_.retry;
}

template <class Visit>
void ActiveRuns::fire_each(const Fire& fire, Visit visit) noexcept {
  for (bool again = true; again;) {  // Repeats if there was no memory to gather them all.
    std::vector<std::stop_source> sources;
    std::stop_source last(std::nostopstate);
    again = false;
    try {
      const std::lock_guard lock(mutex_);
      bool go_on = true;
      for (RunSlot* slot = slots_.front(); slot != nullptr && go_on; slot = slot->next) {
        last = visit(*slot, go_on);
        if (last.stop_possible()) sources.push_back(last);
      }
    } catch (const std::bad_alloc&) {
      again = true;
    }
    for (std::stop_source& source : sources) fire(source);
    if (again) fire(last);
  }
}

void ActiveRuns::expire(Nanos now, const Fire& fire) noexcept {
  fire_each(fire, [&](RunSlot& slot, bool& go_on) {
    std::stop_source source = slot.expire(now);
    // A run that begins after this load sets the alarm itself.
    if (const Nanos next = slot.expires_.load(std::memory_order_seq_cst); next != kForever) {
      engine_.wakeup.next_timeout.set(next);
      go_on = !slot.in_order_;
    }
    return source;
  });
}

void ActiveRuns::stop_all(const Fire& fire) noexcept {
  fire_each(fire, [](RunSlot& slot, bool& /*go_on*/) { return slot.stop(); });
}

Nanos ActiveRuns::longest_run() noexcept {
  const std::lock_guard lock(mutex_);
  Nanos oldest = kForever;
  for (const RunSlot* slot = slots_.front(); slot != nullptr; slot = slot->next) {
    const Nanos began = slot->began_.load(std::memory_order_relaxed);
    oldest = std::min(oldest, began);
    if (slot->in_order_ && began != kForever) break;
  }
  return std::max<Nanos>(engine_.clock.now() - oldest, 0);
}

std::unordered_map<Handle, std::uint16_t> ActiveRuns::reasons_by_record() {
  const std::lock_guard lock(mutex_);
  std::unordered_map<Handle, std::uint16_t> reasons;
  for (const RunSlot* slot = slots_.front(); slot != nullptr; slot = slot->next) {
    // Acquire: pairs with begin().
    if (slot->began_.load(std::memory_order_acquire) == kForever) continue;
    const RunId run = slot->id();
    reasons[run.record()] |= run.reasons();
  }
  return reasons;
}

RunResults ActiveRuns::results() noexcept {
  const std::lock_guard lock(mutex_);
  RunResults total = results_;
  // An async run's slot leaves the list when the run ends, so only the workers' slots hold counts.
  for (const RunSlot* slot = slots_.front(); slot != nullptr && !slot->in_order_;
       slot = slot->next) {
    slot->add_results_to(total);
  }
  return total;
}

}  // namespace detail
}  // namespace reconq
