// The adds. All of them go through Add, which the compiler specializes for each kind of key, and
// for what each caller leaves constant.
#include <array>
#include <optional>
#include <stop_token>
#include <utility>

#include "queue/check_options.hpp"
#include "queue/engine.hpp"
#include "queue/stop_signal.hpp"

namespace reconq::detail {
namespace {

constexpr AddOptions kNoOptions;

struct AddResult {
  /// If false, nothing has happened, and the caller must try again.
  bool done = false;
  Added added = Added::queued;
  /// The caller must wake a consumer.
  bool pushed = false;
  /// The caller must take this signal, and trip it once it has unpinned.
  Handle stop_signal = 0;
};

/// One add of one key. All that can throw comes before the swap or the insert at which it takes
/// effect.
template <KeyKind Kind, bool Restores = false>
struct Add {
  Engine& engine;
  ThreadContext& thread;
  KeyRef key;
  std::uint32_t hash;
  const AddRequest& request;

  [[gnu::always_inline]] AddResult run() const {
    if (engine.phase() != Phase::open) [[unlikely]] {
      return refuse(Added::closed);
    }
    const auto if_found = [this](Record record, KeyState state)
                              RECONQ_INLINE { return change(record, state); };
    const auto if_absent = [this](Index::Vacancy vacancy) RECONQ_INLINE { return insert(vacancy); };
    for (;;) {  // Repeats when another call changed the key or the index first.
      const AddResult result =
          engine.index.search<Kind>(thread.keys, key, hash, if_found, if_absent);
      if (result.done) return result;
    }
  }

  /// Fast path of run(), for a key that is absent, or is just idle or ready. The compiler knows the
  /// state, and so drops most of the code. If the result is not `done`, fall back to run().
  [[gnu::always_inline]] AddResult try_usual() const {
    using Usual = KeyState::Usual;
    const auto if_found = [this](Record record, KeyState state) RECONQ_INLINE {
      if (state.is(Usual::idle)) return change(record, state.known_as(Usual::idle));
      if (!state.is(Usual::ready_with_reasons)) return AddResult();
      return change(record, state.known_as(Usual::ready_with_reasons));
    };
    const auto if_absent = [this](Index::Vacancy vacancy) RECONQ_INLINE { return insert(vacancy); };
    if (engine.phase() != Phase::open) [[unlikely]] {
      return {};
    }
    return engine.index.glance<Kind>(thread.keys, key, hash, if_found, if_absent);
  }

  [[gnu::always_inline]] AddResult change(Record record, KeyState before) const {
    if (!before.live()) {
      if (engine.is_full()) [[unlikely]] {
        return refuse(Added::full);
      }
      if (!has_my_tenant(record, before)) [[unlikely]] {
        // A record keeps its tenant for life, so the next try makes a new one.
        static_cast<void>(record.replace(before, before.evicted()));
        return {};
      }
    }
    restore_error(record, before);
    const Decision decision = engine.transitions.add<Restores>(record, before, request);
    const KeyState after = engine.prepare(thread, record, before, decision.next);
    const bool only_merges = after == before && before.dirty();
    if (!(only_merges ? record.confirm(before) : record.replace(before, after))) [[unlikely]] {
      return {};
    }
    // A forget or a cancel may have taken the text away before the swap.
    if (Restores && engine.errors.get(thread.errors, record).empty()) restore_error(record, before);
    return complete({record, before, after}, decision);
  }

  [[gnu::always_inline]] AddResult insert(Index::Vacancy vacancy) const {
    if (engine.is_full()) [[unlikely]] {
      return refuse(Added::full);
    }
    const std::string_view tenant = request.options.tenant;
    thread.keys.recycle();
    NewRecord fresh(engine.index.records);
    const Record record = fresh.record =
        engine.index.records.make<Kind>(thread.slabs, key, !tenant.empty());
    if (!tenant.empty()) {
      engine.index.records.tenant_of(record) =
          engine.scheduler.tenants.acquire(thread.tenants, tenant, thread.tickets.next());
      fresh.has_tenant = true;
      engine.scheduler.expect_tenant(thread.scheduler);
    }

    const KeyState before = KeyState::idle(!tenant.empty());
    restore_error(record, before);
    const Decision decision = engine.transitions.add<Restores>(record, before, request);
    const KeyState after = engine.prepare(thread, record, before, decision.next);
    const bool timed = after.deadline() != 0 || after.debouncing();
    record.store(timed ? after.as_unpublished() : after);
    if (!engine.index.insert(thread.keys, vacancy, hash, record)) [[unlikely]] {
      return {};
    }
    fresh.record = {};
    // If this fails, another call has changed the key, which also published it.
    if (timed) static_cast<void>(record.replace(after.as_unpublished(), after));
    return complete({record, before, after}, decision);
  }

  [[gnu::always_inline]] void restore_error(Record record, KeyState before) const noexcept {
    // If the key already has an error, that one is newer than the restored one.
    if (!Restores || before.has_error() || request.restored->last_error.empty()) return;
    engine.set_error(thread, record, shortened(request.restored->last_error));
  }

  [[gnu::always_inline]] bool has_my_tenant(Record record, KeyState state) const noexcept {
    const std::string_view name = request.options.tenant;
    if (!state.has_tenant() || name.empty()) return state.has_tenant() != name.empty();
    const std::string_view own =
        engine.scheduler.tenants.name_of(engine.index.records.tenant_of(record));
    return own.size() == name.size() && same_bytes(own.data(), name.data(), own.size());
  }

  [[gnu::always_inline]] AddResult refuse(Added reason) const noexcept {
    thread.counters.count(Event::refused);
    return {true, reason};
  }

  /// Counts an add that has taken effect, and does what follows from it.
  [[gnu::always_inline]] AddResult complete(Change change, Decision decision) const noexcept {
    const auto [record, before, after] = change;
    AddResult result{true, decision.merged ? Added::merged : Added::queued};
    thread.counters.count(decision.merged ? Event::merged : Event::queued);
    if (decision.counted_failure) thread.counters.count(Event::retry);
    if (after != before) result.pushed = engine.commit(thread, change);

    if (after.run_superseded() && !before.run_superseded()) {
      thread.counters.count(Event::superseded);
      result.stop_signal = before.stop_signal();
    }
    if (before.running() && after.dirty() && after.priority() == Priority::high) {
      engine.wakeup.note_urgent_add();
    }
    if (before.in_play() && !after.in_play()) engine.note_withdrawal(record);
    return result;
  }
};

template <KeyKind Kind>
[[gnu::noinline, gnu::flatten]] AddResult run_add(Engine& engine, ThreadContext& thread, KeyRef key,
                                                  std::uint32_t hash, const AddRequest& request) {
  return Add<Kind>{engine, thread, key, hash, request}.run();
}

/// Adds a key with no delay and no debounce. `known` equals `options`, but its unused fields are
/// constants that the compiler can see.
template <KeyKind Kind>
[[gnu::always_inline]] inline AddResult add_now(Engine& engine, ThreadContext& thread, KeyRef key,
                                                std::uint32_t hash, const AddOptions& options,
                                                const AddOptions& known) {
  const AddResult result = Add<Kind>{engine, thread, key, hash, {known}}.try_usual();
  return result.done ? result : run_add<Kind>(engine, thread, key, hash, {options});
}

template <KeyKind Kind>
[[gnu::always_inline]] inline Added add_one_now(Engine& engine, KeyRef key,
                                                const AddOptions& options,
                                                const AddOptions& known) {
  const std::uint32_t hash = engine.index.records.hash<Kind>(key);
  const Guard guard(engine.threads);
  const AddResult result = add_now<Kind>(engine, guard.thread, key, hash, options, known);
  if (result.pushed) engine.wakeup.consumers.notify();
  return result.added;
}

/// The general path, which handles every option.
template <KeyKind Kind>
[[gnu::noinline]] Added add_any(Engine& engine, KeyRef key, const AddOptions& options, Nanos delay,
                                bool rate_limited) {
  check(options);
  const std::uint32_t hash = engine.index.records.hash<Kind>(key);
  engine.index.prefetch_line(hash);  // Overlaps the cache miss with reading the clock.
  AddRequest request{options, delay, engine.transitions.debounces()};
  AddResult result;
  StopSignal::Shared superseded;
  {
    const Guard guard(engine.threads);
    // Read while pinned, so that ManualClock::advance waits for the timer.
    if (delay > 0 || rate_limited || request.debounced) request.now = engine.clock.now();
    Limiter::Draw backoff(engine.limiter, request.now);
    if (rate_limited) request.backoff = &backoff;
    result = run_add<Kind>(engine, guard.thread, key, hash, request);
    if (result.pushed) engine.wakeup.consumers.notify();
    if (result.stop_signal != 0) {
      superseded = StopSignal::take_from_block(engine.slabs, result.stop_signal);
    }
  }
  if (superseded) superseded->trip(StopCause::superseded).request_stop();
  return result.added;
}

template <KeyKind Kind>
[[gnu::flatten]] Added add_plain(Engine& engine, KeyRef key) {
  if (engine.transitions.debounces()) return add_any<Kind>(engine, key, kNoOptions, 0, false);
  return add_one_now<Kind>(engine, key, kNoOptions, kNoOptions);
}

template <KeyKind Kind>
[[gnu::flatten]] Added add_with_options(Engine& engine, KeyRef key, const AddOptions& options) {
  if (engine.transitions.debounces() || !only_labels(options)) {
    return add_any<Kind>(engine, key, options, 0, false);
  }
  check(options);
  // Copy field by field: one wide load of the caller's recent narrow stores would stall the
  // processor.
  const std::string_view tenant(options.tenant.data(), options.tenant.size());
  const Priority priority = options.priority.value_or(Priority::normal);
  if (options.reasons != 0) {
    const std::optional<Priority> asked = options.priority ? std::optional(priority) : std::nullopt;
    return add_one_now<Kind>(engine, key, options,
                             {.priority = asked, .tenant = tenant, .reasons = options.reasons});
  }
  if (!options.priority) return add_one_now<Kind>(engine, key, options, {.tenant = tenant});
  return add_one_now<Kind>(engine, key, options, {.priority = priority, .tenant = tenant});
}

/// Overlaps the cache misses of up to kBatch keys, and wakes consumers once.
template <KeyKind Kind, bool Plain>
[[gnu::flatten]] void add_batch(Engine& engine, std::span<const KeyRef> keys, Added* results,
                                const AddOptions& options) {
  std::array<std::uint32_t, kBatch> hashes;
  for (std::size_t i = 0; i < keys.size(); ++i) {
    hashes[i] = engine.index.records.hash<Kind>(keys[i]);
    engine.index.prefetch_line(hashes[i]);
  }
  const Guard guard(engine.threads);
  for (std::size_t i = 0; i < keys.size(); ++i) {
    engine.index.prefetch_record(guard.thread.keys, hashes[i]);
  }

  std::size_t pushed = 0;
  try {
    for (std::size_t i = 0; i < keys.size(); ++i) {
      const AddResult result = add_now<Kind>(engine, guard.thread, keys[i], hashes[i], options,
                                             Plain ? kNoOptions : options);
      results[i] = result.added;
      pushed += result.pushed ? 1 : 0;
    }
  } catch (...) {
    engine.wakeup.consumers.notify(pushed);
    throw;
  }
  engine.wakeup.consumers.notify(pushed);
}

}  // namespace

template <KeyKind Kind>
Added QueueCore::add(KeyRef key) {
  return add_plain<Kind>(*engine_, key);
}

template <KeyKind Kind>
Added QueueCore::add(KeyRef key, const AddOptions& options) {
  return add_with_options<Kind>(*engine_, key, options);
}

template <KeyKind Kind>
Added QueueCore::add_after(KeyRef key, Duration delay, const AddOptions& options) {
  return add_any<Kind>(*engine_, key, options, delay.nanoseconds().count(), false);
}

template <KeyKind Kind>
Added QueueCore::add_rate_limited(KeyRef key, const AddOptions& options) {
  return add_any<Kind>(*engine_, key, options, 0, true);
}

template <KeyKind Kind>
Added QueueCore::restore(KeyRef key, const KeyInfo& info) {
  check(info);
  Engine& engine = *engine_;
  const AddOptions labels{
      .priority = info.priority, .tenant = info.tenant, .reasons = info.reasons};
  const std::uint32_t hash = engine.index.records.hash<Kind>(key);
  engine.index.prefetch_line(hash);
  const Guard guard(engine.threads);
  const AddRequest request{.options = labels, .now = engine.clock.now(), .restored = &info};
  const AddResult result = Add<Kind, true>{engine, guard.thread, key, hash, request}.run();
  if (result.pushed) engine.wakeup.consumers.notify();
  return result.added;
}

template <KeyKind Kind>
void QueueCore::add_many(std::span<const KeyRef> keys, Added* results, const AddOptions& options) {
  check(options);
  if (!options.supersede && !engine_->transitions.debounces()) {
    return is_plain(options) ? add_batch<Kind, true>(*engine_, keys, results, options)
                             : add_batch<Kind, false>(*engine_, keys, results, options);
  }
  // Add one at a time: a debounce reads the clock for each key, and a supersede runs callbacks,
  // which must not run while pinned.
  for (const KeyRef key : keys) *results++ = add_any<Kind>(*engine_, key, options, 0, false);
}

#define RECONQ_INSTANTIATE_ADDS(kind)                                             \
  template Added QueueCore::add<kind>(KeyRef);                                    \
  template Added QueueCore::add<kind>(KeyRef, const AddOptions&);                 \
  template Added QueueCore::add_after<kind>(KeyRef, Duration, const AddOptions&); \
  template Added QueueCore::add_rate_limited<kind>(KeyRef, const AddOptions&);    \
  template Added QueueCore::restore<kind>(KeyRef, const KeyInfo&);                \
  template void QueueCore::add_many<kind>(std::span<const KeyRef>, Added*, const AddOptions&)

RECONQ_INSTANTIATE_ADDS(KeyKind::integer);
RECONQ_INSTANTIATE_ADDS(KeyKind::bytes);
RECONQ_INSTANTIATE_ADDS(KeyKind::object);

}  // namespace reconq::detail
