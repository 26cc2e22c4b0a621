#include "controller/runner.hpp"

#include <chrono>
#include <exception>
#include <mutex>

#include "controller/held_run.hpp"

namespace reconq::detail {

Runner::Runner(Runs& runs, Batch* batch) noexcept
    : runs_(runs),
      engine_(runs.engine),
      batch_(batch),
      inside_(runs.engine),
      slot_(runs.active_runs) {
  runs.active_runs.join(slot_);
}

Runner::~Runner() {
  if (batch_ != nullptr) batch_->give_room_back();
  runs_.active_runs.leave(slot_);
  engine_.quiescence.recheck();
}

void Runner::work(const Consumer& worker) noexcept {
  if (batch_ != nullptr) {
    for (bool on_duty = true; on_duty; batch_->launch()) on_duty = fill_batch(worker);
    return batch_->give_room_back();
  }
  RunHandle handle{};
  const HeldRun held(engine_, {&handle, 1}, true);
  const std::stop_token no_stop;
  while (get(engine_, {&handle, 1}, worker, std::chrono::nanoseconds::max(), no_stop) != 0) {
    run(handle);
  }
}

bool Runner::fill_batch(const Consumer& worker) noexcept {
  std::unique_lock filling(runs_.filling, std::defer_lock);
  if (runs_.linger != 0) filling.lock();
  if (!batch_->reserve(&worker)) return false;
  batch_->add(get(engine_, batch_->vacant(), worker, std::chrono::nanoseconds::max(), {}));
  const bool manual = engine_.clock.manual() != nullptr;
  while (batch_->lingers() && !worker.off_duty()) {
    Consumer lingering = worker;
    lingering.linger_end = batch_->linger_end();
    lingering.urgent_adds = batch_->urgent_adds();
    if (manual) {
      engine_.wakeup.linger_end.take(kForever);
      engine_.wakeup.linger_end.set(lingering.linger_end);
    }
    if (!batch_->reserve()) {
      // Wait for room on the consumers' event count, since everything that ends a batch's wait
      // notifies it.
      const EventCount::Wait wait(engine_.wakeup.consumers);
      if (!batch_->reserve() && batch_->lingers() && !worker.off_duty()) {
        wait.sleep(manual ? kForever : lingering.linger_end);
      }
      continue;
    }
    const std::chrono::nanoseconds timeout(manual ? kForever : lingering.linger_end - seam::now());
    batch_->add(get(engine_, batch_->vacant(), lingering, timeout, {}));
  }
  // Room may have come back while it waited for its first key.
  if (!batch_->empty() && batch_->vacant().empty() && batch_->reserve()) {
    batch_->add(take_keys(engine_, batch_->vacant(), worker).count);
  }
  return !batch_->empty();
}

std::size_t Runner::run_ready() {
  ReadySnapshot ready(engine_);
  std::size_t runs = 0;
  if (batch_ == nullptr) {
    RunHandle handle{};
    const HeldRun held(engine_, {&handle, 1}, true);
    for (; ready.start(handle); ++runs) run(handle);
    return runs;
  }
  while (batch_->reserve()) {
    while (!batch_->vacant().empty() && ready.start(batch_->vacant().front())) batch_->add(1);
    const std::size_t launched = batch_->launch();
    if (launched == 0) break;
    runs += launched;
  }
  return runs;
}

Runner::Polled Runner::poll(Nanos end, FastClock& clock, const std::stop_token& stop) noexcept {
  RunHandle handle{};
  const HeldRun held(engine_, {&handle, batch_ == nullptr ? 1U : 0U}, true);
  Polled polled;
  do {
    Taken taken;
    if (!stop.stop_requested() && (batch_ == nullptr || batch_->reserve())) {
      taken = take_keys(engine_, batch_ != nullptr ? batch_->vacant() : std::span(&handle, 1), {});
    }
    std::size_t runs = taken.count;
    if (batch_ != nullptr) {
      batch_->add(taken.count);
      runs = batch_->lingers() ? 0 : batch_->launch();
    } else if (runs != 0) {
      run(handle);
    }
    polled.runs += runs;
    polled.idle = taken.count == 0 && runs == 0 && !taken.again;
  } while (!polled.idle && clock.now(seam::cycles(), seam::now) < end);
  return polled;
}

// Neither the handle nor the result is copied: reading either whole, just after it was written
// field by field, stalls the processor.
[[gnu::always_inline]] inline void Runner::run(RunHandle& handle) noexcept {
  slot_.begin(handle, engine_.clock.coarse_now());
  Result result = reconcile(handle);
  runs_.reporter.review(handle, result);
  slot_.end(result);
  finish_on_worker(engine_, handle.id, ResultAccess::outcome(result));
}

Result Runner::reconcile(const RunHandle& handle) noexcept {
  try {
    return runs_.reconciler.reconcile(handle, slot_.context());
  } catch (...) {
    Result result = Result::retry();
    runs_.reporter.report_error(handle, std::current_exception(), result);
    return result;
  }
}

}  // namespace reconq::detail
