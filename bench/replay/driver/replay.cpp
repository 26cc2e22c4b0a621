#include "driver/replay.hpp"

#include <unistd.h>

#include <algorithm>
#include <functional>
#include <stop_token>
#include <thread>
#include <utility>
#include <vector>

#include "driver/failures.hpp"
#include "driver/interrupt.hpp"
#include "driver/process.hpp"
#include "driver/units.hpp"
#include "driver/watchdog.hpp"
#include "reader/reader.hpp"

namespace reconq::replay {
namespace {

using Clock = std::chrono::steady_clock;

// A backoff or debounce this long could pass for a hang, so it is explained.
constexpr std::chrono::seconds kLongDelay{10};

// In slices, so that a long sleep does not hold up the end of the program.
template <class Stopped>
void sleep_until(Clock::time_point deadline, Stopped stopped) {
  constexpr Clock::duration kSlice = std::chrono::milliseconds(100);
  for (auto now = Clock::now(); now < deadline && !stopped(); now = Clock::now()) {
    std::this_thread::sleep_for(std::min(deadline - now, kSlice));
  }
}

ControllerOptions controller_options(const Options& options) {
  ControllerOptions result{.name = "replay", .workers = options.workers};
  result.queue.backoff = Backoff::exponential(options.backoff_base, options.backoff_cap);
  result.queue.debounce = {.quiet = options.debounce, .max_wait = options.debounce_max_wait};
  if (options.tenant_cap != 0) result.queue.max_running.tenant = options.tenant_cap;
  if (options.batch != 0) result.batch.max_size = options.batch;
  result.queue.on_thread_start = [](ThreadRole role, std::size_t /*index*/) {
    if (role == ThreadRole::worker) sleep_precisely();
  };
  return result;
}

}  // namespace

Replay::Replay(Options options)
    : ledger_(options.copies, options.workers, options.tenant_cap),
      options_(std::move(options)),
      batches_(options_.batch),
      controller_(make_controller()) {
  if (options_.rate > 0) pacer_.emplace(options_.rate);
}

Controller<std::string> Replay::make_controller() {
  const ControllerOptions options = controller_options(options_);
  if (options_.batch == 0) {
    return Controller<std::string>(std::bind_front(&Replay::reconcile, this), options);
  }
  return Controller<std::string>(std::bind_front(&Replay::reconcile_batch, this), options);
}

Summary Replay::run(FileSource& input) {
  std::function<std::string()> progress;
  // Progress would overwrite what is being typed.
  if (::isatty(input.descriptor()) != 1) progress = [this] { return status(); };
  Console console(std::move(progress));
  if (const auto backoff = fail_first_backoff(options_); backoff >= kLongDelay) {
    console.note("--fail-first " + std::to_string(options_.fail_first) +
                 " keeps a key in backoff for up to " + readable(backoff) +
                 "; a lower --backoff-cap shortens that");
  }

  Summary summary{.workers = options_.workers, .tenant_by_namespace = options_.tenant_by_namespace};
  controller_.start();
  const Clock::time_point start = Clock::now();
  summary.interrupted = !feed(input);
  summary.feeding = Clock::now() - start;
  summary.stalled = !drain(console);
  summary.elapsed = Clock::now() - start;

  // Anything still queued now is dropped, so that the audit finds it.
  controller_.shutdown(Shutdown::finish_running, Watchdog::kGrace);
  summary.audit = ledger_.audit(options_.show_namespaces);
  summary.peak_memory_bytes = peak_memory_bytes();
  if (options_.batch != 0) summary.batches = batches_.summary();
  if (pacer_) summary.rate_lag = pacer_->max_lag();
  return summary;
}

bool Replay::feed(FileSource& input) {
  const KeySink sink = [this](std::string_view key) {
    ledger_.note_event(key, [this] { wait_for_turn(); }, std::bind_front(&Replay::add, this));
  };
  InterruptibleSource source(input);
  try {
    read_events(source, input.name(), sink, {.format = options_.format});
  } catch (const Interrupted&) {
    return false;
  } catch (const InputError&) {
    // Ctrl-C also ends the pipe's writer, perhaps inside a record.
    if (!interrupted()) throw;
  }
  return !interrupted();
}

void Replay::wait_for_turn() {
  if (pacer_) {
    const Clock::time_point now = Clock::now();
    if (const Clock::time_point due = pacer_->next(now); due > now) sleep_until(due, interrupted);
  }
  if (interrupted()) throw Interrupted();
}

// An add that is refused needs no handling here: the audit finds its key lost.
void Replay::add(std::string_view queue_key, const Namespace& name_space) {
  if (options_.tenant_by_namespace) {
    controller_.add(queue_key, {.tenant = tenant_of(name_space, max_tenant_size, spare_tenant_)});
  } else {
    controller_.add(queue_key);
  }
}

bool Replay::drain(Console& console) {
  Watchdog watchdog;
  bool told_of_backoff = fail_first_backoff(options_) >= kLongDelay;
  bool told_of_debounce = options_.debounce < kLongDelay;
  bool told_of_interrupt = false;
  while (!controller_.wait_idle(Watchdog::kInterval)) {
    const std::uint32_t streak = longest_streak_.load(std::memory_order_relaxed);
    const std::chrono::nanoseconds backoff = backoff_after(options_, streak);
    if (watchdog.stalled(ledger_.counts(), backoff + options_.debounce)) return false;
    if (!std::exchange(told_of_debounce, true)) {
      console.note("the input has ended; --debounce holds its last keys for up to " +
                   readable(options_.debounce));
    }
    if (backoff >= kLongDelay && !std::exchange(told_of_backoff, true)) {
      console.note("a key's backoff has reached " + readable(backoff) +
                   "; a lower --backoff-cap shortens that");
    }
    if (interrupted() && !std::exchange(told_of_interrupt, true)) {
      console.note("finishing the keys already added; press Ctrl-C again to quit");
    }
  }
  return true;
}

Result Replay::reconcile(std::string_view key, const Context& context) {
  const std::optional<Ledger::Run> run = ledger_.begin_run(key);
  if (!run) return Result::give_up();
  work(context);
  return end_run(*run, context);
}

// All runs begin before any ends, so that the ledger sees a key that is in the batch twice, and a
// tenant that has more keys in it than its cap.
void Replay::reconcile_batch(std::span<AsyncRun<std::string>> batch) {
  batches_.record(batch.size());
  std::vector<std::optional<Ledger::Run>> runs;
  runs.reserve(batch.size());
  for (const AsyncRun<std::string>& run : batch) runs.push_back(ledger_.begin_run(run.key()));
  work(batch.front().context());
  for (std::size_t i = 0; i < batch.size(); ++i) {
    const std::optional<Ledger::Run>& run = runs[i];
    batch[i].finish(run ? end_run(*run, batch[i].context()) : Result::give_up());
  }
}

void Replay::work(const Context& context) const {
  if (options_.work.count() == 0) return;
  const std::stop_token stop = context.stop_token();
  sleep_until(Clock::now() + options_.work, [&] { return stop.stop_requested(); });
}

Result Replay::end_run(const Ledger::Run& run, const Context& context) {
  const bool fails = run_fails(options_, run.identity, run.number);
  if (fails) raise_to(longest_streak_, context.failures() + 1);
  ledger_.end_run(run, !fails);
  return fails ? Result::retry() : Result::done();
}

std::string Replay::status() const {
  const Counts counts = ledger_.counts();
  return grouped(counts.events) + " events, " + grouped(counts.keys) + " keys, " +
         grouped(counts.begun) + " reconciles, " + grouped(counts.failed) + " retries";
}

}  // namespace reconq::replay
