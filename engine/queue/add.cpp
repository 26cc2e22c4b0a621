// The adds. All of them are Add::attempt(), which the compiler specializes for each kind of key, and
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
  /// If false, another call changed the key or the index first, and nothing has happened.
  bool done = false;
  Added added = Added::queued;
  /// The caller must wake a consumer.
  bool pushed = false;
  /// The caller must stop the run that this signal is for, once it has unpinned.
  Handle stop_signal = 0;
};

[[gnu::noinline]] void stop_superseded_run(Engine& engine, Handle stop_signal) noexcept {
  StopSignal::take_from_block(engine.slabs, stop_signal)
      ->trip(StopCause::superseded)
      .request_stop();
}

/// One add of one key. All that can throw comes before the swap or the insert at which it takes effect.
template <KeyKind Kind>
struct Add {
  Engine& engine;
  ThreadContext& thread;
  KeyRef key;
  std::uint32_t hash;
  AddRequest request;

  [[gnu::always_inline]] AddResult run() const {
    if (engine.phase() != Phase::open) [[unlikely]] {
      return refuse(Added::closed);
    }
    const AddResult result = attempt<true>();
    return result.done ? result : repeat(*this);
  }

 private:
  [[gnu::noinline]] static AddResult repeat(const Add add) {
    for (;;) {
      if (const AddResult result = add.attempt<false>(); result.done) return result;
    }
  }

  /// The first attempt of each add is inlined, and takes on only a key that is absent, idle or
  /// ready. That lets the compiler drop most of the code, which is otherwise the same.
  template <bool UsualOnly>
  [[gnu::always_inline]] AddResult attempt() const {
    using Usual = KeyState::Usual;
    const auto if_found = [this](Record record, KeyState state) RECONQ_INLINE {
      if constexpr (!UsualOnly) return change(record, state);
      if (state.is(Usual::idle)) return change(record, state.known_as(Usual::idle));
      return state.is(Usual::ready) ? change(record, state.known_as(Usual::ready)) : AddResult();
    };
    const auto if_absent = [this](Index::Vacancy vacancy) RECONQ_INLINE { return insert(vacancy); };
    return engine.index.search<Kind>(thread.keys, key, hash, if_found, if_absent);
  }

  [[gnu::always_inline]] AddResult change(Record record, KeyState before) const {
    if (!before.live()) {
      if (engine.is_full()) [[unlikely]] {
        return refuse(Added::full);
      }
      if (!has_my_tenant(record, before)) [[unlikely]] {
        static_cast<void>(record.replace(before, before.evicted()));
        return {};
      }
    }
    const Decision decision = engine.transitions.add(record, before, request);
    const KeyState after = engine.prepare(thread, record, before, decision.next);
    const bool only_merges = after == before && before.dirty();
    if (!(only_merges ? record.confirm(before) : record.replace(before, after))) [[unlikely]] {
      return {};
    }
    return complete({record, before, after}, decision);
  }

  [[gnu::always_inline]] AddResult insert(Index::Vacancy vacancy) const {
    if (engine.is_full()) [[unlikely]] {
      return refuse(Added::full);
    }
    const std::string_view tenant = request.options.tenant;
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
    const Decision decision = engine.transitions.add(record, before, request);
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
    if (before.in_play() && !after.in_play()) engine.note_withdrawal(record);
    return result;
  }
};

/// `rate_limited` is for add_rate_limited.
template <KeyKind Kind>
[[gnu::always_inline]] inline Added add_one(Engine& engine, KeyRef key, const AddOptions& options,
                                            Nanos delay, bool rate_limited) {
  const std::uint32_t hash = engine.index.records.hash<Kind>(key);
  AddResult result{};
  {
    const Guard guard(engine.threads);
    const bool timed = delay > 0 || rate_limited || engine.transitions.debounces();
    if (timed) engine.index.prefetch_line(hash);  // The miss overlaps reading the clock.
    // Read while pinned, so that ManualClock::advance waits for the timer.
    const Nanos now = timed ? engine.clock.now() : 0;
    Limiter::Draw backoff(engine.limiter, now);
    const AddRequest request{options, delay, rate_limited ? &backoff : nullptr, now};
    result = Add<Kind>{engine, guard.thread, key, hash, request}.run();
    if (result.pushed) engine.wakeup.consumers.notify();
  }
  if (result.stop_signal != 0) stop_superseded_run(engine, result.stop_signal);
  return result.added;
}

/// Overlaps the cache misses of up to kBatch keys, and wakes consumers once.
template <KeyKind Kind>
[[gnu::always_inline]] inline void add_batch(Engine& engine, std::span<const KeyRef> keys,
                                             Added* results, const AddOptions& options) {
  std::array<std::uint32_t, kBatch> hashes;
  for (std::size_t i = 0; i < keys.size(); ++i) {
    hashes[i] = engine.index.records.hash<Kind>(keys[i]);
    engine.index.prefetch_line(hashes[i]);
  }
  const Guard guard(engine.threads);
  for (std::size_t i = 0; i < keys.size(); ++i) {
    engine.index.prefetch_record(guard.thread.keys, hashes[i]);
  }

  const AddRequest request{.options = options,
                           .now = engine.transitions.debounces() ? engine.clock.now() : 0};
  std::size_t pushed = 0;
  try {
    for (std::size_t i = 0; i < keys.size(); ++i) {
      const AddResult result = Add<Kind>{engine, guard.thread, keys[i], hashes[i], request}.run();
      results[i] = result.added;
      pushed += result.pushed ? 1 : 0;
    }
  } catch (...) {
    engine.wakeup.consumers.notify(pushed);
    throw;
  }
  engine.wakeup.consumers.notify(pushed);
}

template <KeyKind Kind>
[[gnu::noinline]] Added add_with(Engine& engine, KeyRef key, const AddOptions& options, Nanos delay,
                                 bool rate_limited) {
  check(options);
  return add_one<Kind>(engine, key, options, delay, rate_limited);
}

}  // namespace

template <KeyKind Kind>
Added QueueCore::add(KeyRef key) {
  return add_one<Kind>(*engine_, key, kNoOptions, 0, false);
}

template <KeyKind Kind>
Added QueueCore::add(KeyRef key, const AddOptions& options) {
  check(options);
  return add_one<Kind>(*engine_, key, options, 0, false);
}

template <KeyKind Kind>
Added QueueCore::add_after(KeyRef key, Duration delay, const AddOptions& options) {
  return add_with<Kind>(*engine_, key, options, delay.nanoseconds().count(), false);
}

template <KeyKind Kind>
Added QueueCore::add_rate_limited(KeyRef key, const AddOptions& options) {
  return add_with<Kind>(*engine_, key, options, 0, true);
}

template <KeyKind Kind>
void QueueCore::add_many(std::span<const KeyRef> keys, Added* results, const AddOptions& options) {
  check(options);
  if (is_plain(options)) return add_batch<Kind>(*engine_, keys, results, kNoOptions);
  if (!options.supersede) return add_batch<Kind>(*engine_, keys, results, options);
  // The callbacks of a superseded run must run outside the call, and in their key's turn.
  for (const KeyRef key : keys) *results++ = add_with<Kind>(*engine_, key, options, 0, false);
}

#define RECONQ_INSTANTIATE_ADDS(kind)                                             \
  template Added QueueCore::add<kind>(KeyRef);                                    \
  template Added QueueCore::add<kind>(KeyRef, const AddOptions&); \
  template Added QueueCore::add_after<kind>(KeyRef, Duration, const AddOptions&); \
  template Added QueueCore::add_rate_limited<kind>(KeyRef, const AddOptions&);    \
  template void QueueCore::add_many<kind>(std::span<const KeyRef>, Added*, const AddOptions&)

RECONQ_INSTANTIATE_ADDS(KeyKind::integer);
RECONQ_INSTANTIATE_ADDS(KeyKind::bytes);
RECONQ_INSTANTIATE_ADDS(KeyKind::object);

}  // namespace reconq::detail
