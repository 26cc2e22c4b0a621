// The calls that name a key: the adds, forget, cancel and failures.
#include <array>

#include "queue/compaction.hpp"
#include "queue/engine.hpp"

namespace reconq::detail {
namespace {

constexpr KeyState kNewlyReady = KeyState().added();

Added counted(Call& call, bool merged) noexcept {
  call.seat.counters.count(merged ? Event::merged : Event::queued);
  return merged ? Added::merged : Added::queued;
}

constexpr auto add_step = [](KeyState state) { return state.added(); };

}  // namespace

template <class Action>
[[gnu::always_inline]] inline decltype(auto) Engine::with_probe(KeyRef key, Action action) {
  if (state_.keys.integers()) {
    IdProbe probe(state_.keys.id_of_integer(key.number));
    return action(probe);
  }
  KeyProbe probe(state_.keys, key, state_.keys.hash(key));
  return action(probe);
}

template <class Probe>
[[gnu::always_inline]] inline Added Engine::admit(Call& call, Probe& probe) {
  if (phase() != Phase::open) [[unlikely]] {
    call.seat.counters.count(Event::refused);
    return Added::closed;
  }
  if (state_.bounded()) [[unlikely]] {
    if (state_.at_bound() && !state_.index.read(call.guard, probe).live()) {
      call.seat.counters.count(Event::refused);
      return Added::full;
    }
  }
  return Added::queued;
}

template <class Probe>
[[gnu::noinline]] Added Engine::add_in_full(Probe& probe) {
  Call call = state_.call();
  if (const Added verdict = admit(call, probe); verdict != Added::queued) return verdict;
  const Change change = state_.index.upsert(call.guard, probe, add_step);
  if (change.before == KeyState()) {
    // The same as below, but with constants the compiler drops the checks.
    state_.commit(call, {change.id, KeyState(), kNewlyReady});
  } else {
    state_.commit(call, change);
  }
  return counted(call, change.before.owed());
}

// Goes on from add_quickly's glance, with its pin.
template <class Probe>
[[gnu::always_inline]] inline Added Engine::add_at(Seat& pinned, Slot* vacancy, Probe&& probe) {
  Call call(pinned, state_.memory);
  KeyId id = 0;
  if (vacancy == nullptr || state_.bounded() ||
      !Index::try_insert(call.guard, *vacancy, probe, kNewlyReady, id)) {
    return add_in_full(probe);
  }
  state_.commit(call, {id, KeyState(), kNewlyReady});
  return counted(call, false);
}

[[gnu::noinline]] Added Engine::add_id_at(Seat& pinned, Slot* vacancy, KeyId id) {
  return add_at(pinned, vacancy, IdProbe(id));
}

[[gnu::noinline]] Added Engine::add_bytes_at(Seat& pinned, Slot* vacancy, KeyRef key,
                                             std::uint32_t hash) {
  return add_at(pinned, vacancy, KeyProbe(state_.keys, key, hash));
}

// An add's time goes on cache misses. With few enough instructions around them, the processor
// overlaps those of one add with the next one's.
template <class Probe, class GoOn>
[[gnu::always_inline]] inline Added Engine::add_quickly(KeyRef key, const Probe& probe,
                                                        GoOn go_on) {
  const Index::Home home = state_.index.prefetch(probe.hash());
  Seat* seat = state_.seats.find_quickly();
  if (home.ref == 0 || seat == nullptr || seat->pinned()) [[unlikely]] {
    return add(key);
  }
  state_.memory.pin(*seat);
  const Index::Glance glance =
      phase() == Phase::open ? Index::try_merge(home, probe) : Index::Glance();
  if (!glance.merged) return go_on(*seat, glance.vacancy);
  seat->counters.count(Event::merged);
  Memory::unpin(*seat);
  return Added::merged;
}

[[gnu::flatten]] Added Engine::add_integer(std::uint64_t key) {
  const KeyId id = state_.keys.id_of_integer(key);
  return add_quickly({nullptr, key}, IdProbe(id),
                     [&](Seat& seat, Slot* vacancy) { return add_id_at(seat, vacancy, id); });
}

[[gnu::flatten]] Added Engine::add_bytes(KeyRef key) {
  if (key.number > KeyStore::kMaxQuick) [[unlikely]] {
    return add(key);
  }
  const std::uint32_t hash = state_.keys.hash_bytes(key);
  return add_quickly(key, BytesProbe{state_.keys, key, hash}, [&](Seat& seat, Slot* vacancy) {
    return add_bytes_at(seat, vacancy, key, hash);
  });
}

[[gnu::noinline]] Added Engine::add(KeyRef key) {
  return with_probe(key, [this](auto& probe) { return add_in_full(probe); });
}

Added Engine::add_after(KeyRef key, Nanos delay) {
  if (delay <= 0) return add(key);
  return with_probe(key, [&](auto& probe) {
    Call call = state_.call();
    if (const Added verdict = admit(call, probe); verdict != Added::queued) return verdict;
    state_.index.prefetch(probe.hash());  // The miss overlaps reading the clock.
    const Tick deadline = state_.clock.scale().deadline(state_.clock.now(), delay);
    const Change change = state_.index.upsert(
        call.guard, probe, [deadline](KeyState state) { return state.delayed_until(deadline); });
    state_.commit(call, change);
    return counted(call, change.before.delayed());
  });
}

Added Engine::add_rate_limited(KeyRef key) {
  return with_probe(key, [&](auto& probe) {
    Call call = state_.call();
    if (const Added verdict = admit(call, probe); verdict != Added::queued) return verdict;
    state_.index.prefetch(probe.hash());
    const Nanos now = state_.clock.now();
    Limiter::Draw backoff(limiter_, now);
    const Change change = state_.index.upsert(call.guard, probe, [&](KeyState state) {
      state = state.failed();
      return scheduled(state, now, backoff.delay(state.failures()));
    });
    state_.commit(call, change);
    call.seat.counters.count(Event::retry);
    const bool at_once = backoff.delay(change.after.failures()) <= 0;
    return counted(call, at_once ? change.before.owed() : change.before.delayed());
  });
}

void Engine::add_many(std::span<const KeyRef> keys, Added* results) {
  const bool integers = state_.keys.integers();
  Call call = state_.call();

  // For keys that are not integers, only the hash half is known yet.
  std::array<KeyId, kBatch> ids;
  for (std::size_t i = 0; i < keys.size(); ++i) {
    ids[i] = integers ? state_.keys.id_of_integer(keys[i].number)
                      : KeyId{state_.keys.hash(keys[i])} << 32U;
    state_.index.prefetch(hash_of(ids[i]));
  }

  std::size_t listed = 0;  // Their ids reuse the front of the array.
  const auto add_one = [&](auto&& probe) {
    if (const Added verdict = admit(call, probe); verdict != Added::queued) return verdict;
    const Change change = state_.index.upsert(call.guard, probe, add_step);
    if (change.before == KeyState()) {
      state_.record(call, {change.id, KeyState(), kNewlyReady});
    } else if (change.before != change.after) {
      state_.record(call, change);
    }
    if (change.needs_entry()) ids[listed++] = change.id;
    return counted(call, change.before.owed());
  };
  const auto enlist = [&] {
    if (listed != 0) state_.enlist(call, {ids.data(), listed}, Arrival::fresh);
  };
  try {
    for (std::size_t i = 0; i < keys.size(); ++i) {
      results[i] = integers ? add_one(IdProbe(ids[i]))
                            : add_one(KeyProbe(state_.keys, keys[i], hash_of(ids[i])));
    }
  } catch (...) {
    enlist();
    throw;
  }
  enlist();
}

void Engine::forget(KeyRef key) {
  with_probe(key, [this](auto& probe) {
    Call call = state_.call();
    state_.commit(call, state_.index.update(call.guard, probe,
                                            [](KeyState state) { return state.forgotten(); }));
  });
}

std::uint32_t Engine::failures(KeyRef key) {
  return with_probe(key, [this](auto& probe) {
    Call call = state_.call();
    return state_.index.read(call.guard, probe).failures();
  });
}

bool Engine::cancel(KeyRef key) {
  return with_probe(key, [this](auto& probe) {
    Call call = state_.call();
    const Change change =
        state_.index.update(call.guard, probe, [](KeyState state) { return state.cancelled(); });
    if (!change.before.live()) return false;
    state_.commit(call, change);
    quiescence_.recheck();
    compact_after_cancel(state_, call, call.seat.counters.count(Event::cancel));
    return true;
  });
}

}  // namespace reconq::detail
