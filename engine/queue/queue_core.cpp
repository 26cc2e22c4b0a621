#include <reconq/detail/queue_core.hpp>

#include "queue/engine.hpp"

namespace reconq::detail {

void end_run(Engine& engine, std::uint64_t id, const void* key, const Outcome* outcome,
             Ticket ticket) noexcept {
  engine.end_claim(id, key, outcome, ticket);
}

QueueCore::QueueCore(Unstarted /*tag*/, const QueueOptions& options, const KeyType& type)
    : weak_target_(std::make_shared<WeakTarget>()), engine_(Engine::make(options, type)) {}

QueueCore::QueueCore(const QueueOptions& options, const KeyType& type)
    : QueueCore(Unstarted{}, options, type) {
  engine_->housekeeper().start();
}

QueueCore::~QueueCore() {
  weak_target_->cut();
  engine_->release();
}

Added QueueCore::add_integer(std::uint64_t key) { return engine_->add_integer(key); }

Added QueueCore::add_bytes(KeyRef key) { return engine_->add_bytes(key); }

Added QueueCore::add_object(KeyRef key) { return engine_->add(key); }

Added QueueCore::add_integer_after(std::uint64_t key, Duration delay) {
  return engine_->add_integer_after(key, delay.nanoseconds().count());
}

Added QueueCore::add_bytes_after(KeyRef key, Duration delay) {
  return engine_->add_bytes_after(key, delay.nanoseconds().count());
}

Added QueueCore::add_object_after(KeyRef key, Duration delay) {
  return engine_->add_after(key, delay.nanoseconds().count());
}

Added QueueCore::add_after(KeyRef key, Duration delay, const AddOptions& options) {
  return engine_->add_after(key, delay.nanoseconds().count(), options);
}

Added QueueCore::add_rate_limited(KeyRef key, const AddOptions& options) {
  return engine_->add_rate_limited(key, options);
}

void QueueCore::add_many(std::span<const KeyRef> keys, Added* results, const AddOptions& options) {
  engine_->add_many(keys, results, options);
}

void QueueCore::forget(KeyRef key) { engine_->forget(key); }

bool QueueCore::cancel(KeyRef key) { return engine_->cancel(key); }

std::uint32_t QueueCore::failures(KeyRef key) const { return engine_->failures(key); }

std::optional<KeyInfo> QueueCore::inspect(KeyRef key) const { return engine_->inspect(key); }

bool QueueCore::try_get(RunHandle& handle) { return engine_->try_get(handle, Consumer()); }

std::size_t QueueCore::try_get_many(std::span<RunHandle> handles) {
  return engine_->try_get_many(handles, Consumer());
}

std::size_t QueueCore::get(std::span<RunHandle> handles, Duration timeout,
                           const std::stop_token& stop) {
  return engine_->get(handles, Consumer(), timeout, stop);
}

std::size_t QueueCore::size() const noexcept { return engine_->totals().size(Gauge::ready); }

Stats QueueCore::stats() const noexcept {
  const Totals totals = engine_->totals();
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
          .timeouts = totals[Event::timeout]};
}

QueueReading QueueCore::read() const noexcept {
  const Timings* timings = engine_->timings();
  return {.stats = stats(),
          .readied = engine_->totals().entered(Gauge::ready),
          .bytes = engine_->bytes_held(),
          .times = timings == nullptr ? std::nullopt : std::optional(timings->read())};
}

void QueueCore::shutdown() { engine_->shutdown(); }

}  // namespace reconq::detail
