// The calls that name a key: the adds, forget, cancel and failures.
#include "queue/compaction.hpp"
#include "queue/engine.hpp"

namespace reconq::detail {
namespace {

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

[[gnu::noinline]] Added Engine::add(KeyRef key) {
  return with_probe(key, [this](auto& probe) {
    Call call = state_.call();
    if (const Added verdict = admit(call, probe); verdict != Added::queued) return verdict;
    const Change change = state_.index.upsert(call.guard, probe, add_step);
    if (change.before == KeyState()) {
      state_.record(call.seat, Step::added);
      state_.enlist(call, change.id, Arrival::fresh);
      return Added::queued;
    }
    state_.commit(call, change);
    return counted(call, change.before.owed());
  });
}

[[gnu::noinline]] Added Engine::add_after(KeyRef key, Nanos delay) {
  if (delay <= 0) return add(key);
  Call call = state_.call();
  return add_until(call, key, state_.clock.scale().deadline(state_.clock.now(), delay));
}

[[gnu::noinline]] Added Engine::add_until(Call& call, KeyRef key, Tick deadline) {
  return with_probe(key, [&](auto& probe) {
    if (const Added verdict = admit(call, probe); verdict != Added::queued) return verdict;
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
    state_.index.prefetch(probe.hash());  // The miss overlaps reading the clock.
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

[[gnu::noinline]] Added Engine::add_unpushed(Call& call, KeyRef key, std::uint32_t hash,
                                             KeyId*& listed) {
  const auto add_one = [&](auto&& probe) {
    if (const Added verdict = admit(call, probe); verdict != Added::queued) return verdict;
    const Change change = state_.index.upsert(call.guard, probe, add_step);
    if (change.before != change.after) state_.record(call, change);
    if (change.needs_entry()) *listed++ = change.id;
    return counted(call, change.before.owed());
  };
  return state_.keys.integers() ? add_one(IdProbe(state_.keys.id_of_integer(key.number)))
                                : add_one(KeyProbe(state_.keys, key, hash));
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
