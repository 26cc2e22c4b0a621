// The adds. All of them are add_key(), which the compiler specializes for each kind of key and for
// what each caller leaves constant.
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
  Added added;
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

[[gnu::always_inline]] inline bool has_tenant(Engine& engine, const Index::Lookup& key,
                                              std::string_view name) noexcept {
  if (!key.state.has_tenant() || name.empty()) return key.state.has_tenant() != name.empty();
  const std::string_view own =
      engine.scheduler.tenants.name_of(engine.index.records.tenant_of(key.record));
  return own.size() == name.size() && same_bytes(own.data(), name.data(), own.size());
}

template <KeyKind Kind>
[[gnu::always_inline]] inline void make_record(Engine& engine, ThreadContext& thread, KeyRef key,
                                               std::string_view tenant, NewRecord& fresh) {
  fresh.record = engine.index.records.make<Kind>(thread.slabs, key, !tenant.empty());
  if (tenant.empty()) return;
  engine.index.records.tenant_of(fresh.record) =
      engine.scheduler.tenants.acquire(thread.tenants, tenant, thread.tickets.next());
  fresh.has_tenant = true;
  engine.scheduler.expect_tenant(thread.scheduler);
}

/// Puts a new record in the index, in its first state. If this returns false, look the key up
/// again.
[[gnu::always_inline]] inline bool insert(Engine& engine, ThreadContext& thread,
                                          const Index::Lookup& absent, std::uint32_t hash,
                                          Record record, KeyState first) {
  const bool timed = first.deadline() != 0 || first.debouncing();
  record.store(timed ? first.as_unpublished() : first);
  if (!engine.index.insert(thread.keys, absent, hash, record)) [[unlikely]] {
    return false;
  }
  // If this fails, another call has changed the key, which also published it.
  if (timed) static_cast<void>(record.replace(first.as_unpublished(), first));
  return true;
}

[[gnu::always_inline]] inline AddResult refuse(ThreadContext& thread, Added reason) noexcept {
  thread.counters.count(Event::refused);
  return {reason};
}

/// Counts an add that has taken effect, and does what follows from it.
[[gnu::always_inline]] inline AddResult complete(Engine& engine, ThreadContext& thread,
                                                 const Change& change, const Decision& decision,
                                                 const AddRequest& request) noexcept {
  const auto [record, before, after] = change;
  AddResult result{decision.merged ? Added::merged : Added::queued};
  thread.counters.count(decision.merged ? Event::merged : Event::queued);
  if (decision.counted_failure) thread.counters.count(Event::retry);
  if (after != before) result.pushed = engine.commit(thread, change);

  if (request.options.supersede && after.run_superseded() && !before.run_superseded()) {
    thread.counters.count(Event::superseded);
    result.stop_signal = before.stop_signal();
  }
  const bool may_withdraw = request.options.supersede || request.backoff != nullptr;
  if (may_withdraw && before.in_play() && !after.in_play()) engine.note_withdrawal(record);
  return result;
}

/// All that can throw comes before the swap or the insert at which the add takes effect.
template <KeyKind Kind>
[[gnu::always_inline]] inline AddResult add_key(Engine& engine, ThreadContext& thread, KeyRef key,
                                                std::uint32_t hash, const AddRequest& request) {
  if (engine.phase() != Phase::open) [[unlikely]] {
    return refuse(thread, Added::closed);
  }
  const std::string_view tenant = request.options.tenant;
  NewRecord fresh(engine.index.records);

  for (;;) {  // Repeats when another call changed the key, or the index.
    const Index::Lookup found = engine.index.find<Kind>(thread.keys, key, hash);
    const auto decide = [&](Record record, KeyState before) __attribute__((always_inline)) {
      const Decision decision = engine.transitions.add(record, before, request);
      return std::pair(
          decision, Change{record, before, engine.prepare(thread, record, before, decision.next)});
    };
    if (!found.state.live() && engine.is_full()) [[unlikely]] {
      return refuse(thread, Added::full);
    }

    if (!found.record) {
      if (!fresh.record) make_record<Kind>(engine, thread, key, tenant, fresh);
      const auto [decision, change] = decide(fresh.record, KeyState::idle(!tenant.empty()));
      if (!insert(engine, thread, found, hash, fresh.record, change.after)) continue;
      fresh.record = {};
      return complete(engine, thread, change, decision, request);
    }

    if (!found.state.live() && !has_tenant(engine, found, tenant)) [[unlikely]] {
      static_cast<void>(found.record.replace(found.state, found.state.evicted()));
      continue;
    }
    const auto [decision, change] = decide(found.record, found.state);
    const bool only_merges = change.after == found.state && found.state.dirty();
    if (only_merges ? found.record.confirm(found.state)
                    : found.record.replace(found.state, change.after)) [[likely]] {
      return complete(engine, thread, change, decision, request);
    }
  }
}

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
    result = add_key<Kind>(engine, guard.thread, key, hash,
                           {options, delay, rate_limited ? &backoff : nullptr, now});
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
      const AddResult result = add_key<Kind>(engine, guard.thread, keys[i], hashes[i], request);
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
  template Added QueueCore::add_after<kind>(KeyRef, Duration, const AddOptions&); \
  template Added QueueCore::add_rate_limited<kind>(KeyRef, const AddOptions&);    \
  template void QueueCore::add_many<kind>(std::span<const KeyRef>, Added*, const AddOptions&)

RECONQ_INSTANTIATE_ADDS(KeyKind::integer);
RECONQ_INSTANTIATE_ADDS(KeyKind::bytes);
RECONQ_INSTANTIATE_ADDS(KeyKind::object);

}  // namespace reconq::detail
