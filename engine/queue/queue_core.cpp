// The calls of QueueCore that are about the whole queue.
#include <new>
#include <stdexcept>

#include <reconq/detail/queue_core.hpp>

#include "queue/check_options.hpp"
#include "queue/engine.hpp"

namespace reconq::detail {
namespace {

Engine* make_engine(const QueueOptions& options, const KeyType& type) {
  check(options);
  return new Engine(options, type);
}

void sum_times(const Engine& engine, auto& waits, auto& runs) noexcept {
  for (const auto* thread = engine.threads.first(); thread != nullptr; thread = thread->next) {
    if (const ThreadTimes* times = thread->times.get()) {
      times->waits.add_to(waits);
      times->runs.add_to(runs);
    }
  }
}

std::optional<TimeReading> read_times(const Engine& engine) noexcept {
  const Timings* timings = engine.timings.get();
  if (timings == nullptr) return std::nullopt;
  TimeReading reading;
  sum_times(engine, reading.waits, reading.runs);
  timings->lateness.add_to(reading.lateness);
  timings->open_runs.for_each([&, now = engine.clock.now()](Nanos began) {
    const double age = static_cast<double>(std::max<Nanos>(now - began, 0)) / 1e9;
    reading.unfinished_seconds += age;
    reading.longest_seconds = std::max(reading.longest_seconds, age);
  });
  return reading;
}

}  // namespace

QueueCore::QueueCore(Unstarted /*tag*/, const QueueOptions& options, const KeyType& type)
    : weak_target_(std::make_shared<WeakTarget>()), engine_(make_engine(options, type)) {}

QueueCore::QueueCore(const QueueOptions& options, const KeyType& type)
    : QueueCore(Unstarted{}, options, type) {
  engine_->housekeeper.start();
}

QueueCore::~QueueCore() {
  weak_target_->cut();
  engine_->release();
}

std::size_t QueueCore::size() const noexcept {
  return engine_->threads.totals().size(Gauge::ready);
}

Stats QueueCore::stats() const noexcept {
  const Totals totals = engine_->threads.totals();
  return {.ready = totals.size(Gauge::ready),
          .delayed = totals.size(Gauge::delayed),
          .running = totals.size(Gauge::running),
          .tracked_keys = totals.size(Gauge::live),
          .queued = totals[Event::queued],
          .merged = totals[Event::merged],
          .refused = totals[Event::refused],
          .runs = totals.entered(Gauge::running),
          .retries = totals[Event::retry],
          .cancelled = totals[Event::cancel],
          .exceptions = totals[Event::exception],
          .superseded = totals[Event::superseded],
          .timeouts = totals[Event::timeout],
          .unavailable = totals[Event::unavailable],
          .in_outage = engine_->scheduler.in_outage(),
          .oldest_ready = std::chrono::nanoseconds(
              totals[Gauge::ready] > 0 ? engine_->ready_ages.oldest() : 0)};
}

std::optional<Latencies> QueueCore::latencies() const noexcept {
  if (engine_->timings.get() == nullptr) return std::nullopt;
  Latencies sum;
  sum_times(*engine_, sum.wait, sum.run);
  return sum;
}

void QueueCore::measure_times() const {
  if (engine_->timings.get_or_make() == nullptr) throw std::bad_alloc();
}

int QueueCore::fd() const {
  if (!engine_->wakeup.loop)
    throw std::logic_error("reconq: fd: QueueOptions::driver is not caller");
  return engine_->wakeup.loop->fd();
}

void QueueCore::poll(Duration budget) {
  if (!engine_->wakeup.loop)
    throw std::logic_error("reconq: poll: QueueOptions::driver is not caller");
  engine_->housekeeper.poll(real_deadline(budget));
  engine_->update_loop_signal();
}

QueueReading QueueCore::read() const noexcept {
  return {.stats = stats(),
          .readied = engine_->threads.totals().entered(Gauge::ready),
          .bytes = engine_->slabs.bytes_held() + engine_->index.records.mapped_bytes(),
          .times = read_times(*engine_)};
}

void QueueCore::shutdown() { engine_->shutdown(); }

}  // namespace reconq::detail
