// The calls that name a key: the adds, forget, cancel, failures and inspect.
#include <new>

#include "queue/compaction.hpp"
#include "queue/engine.hpp"

namespace reconq::detail {
namespace {

Added counted(Call& call, bool merged) noexcept {
  call.seat.counters.count(merged ? Event::merged : Event::queued);
  return merged ? Added::merged : Added::queued;
}

constexpr auto add_step = QueueState::unless_planned([](KeyState state) { return state.added(); });

KeyPhase phase_of(const KeyPlan& plan) noexcept {
  if (plan.state.running()) return KeyPhase::running;
  if (plan.state.ready()) return KeyPhase::ready;
  if (plan.debouncing()) return KeyPhase::debouncing;
  if (plan.state.backing_off()) return KeyPhase::backing_off;
  return plan.state.delayed() ? KeyPhase::delayed : KeyPhase::failed;
}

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
    if (state_.at_bound() && !state_.plan_of(call, probe).live()) {
      call.seat.counters.count(Event::refused);
      return Added::full;
    }
  }
  return Added::queued;
}

template <class Probe>
[[gnu::always_inline]] inline Added Engine::add_planned(Probe& probe, AddRequest& request,
                                                        std::stop_source& superseded) {
  state_.index.prefetch(probe.hash());
  const TenantName tenant = state_.plans.name(request.options.tenant);
  Call call = state_.call();
  if (const Added refusal = admit(call, probe); refusal != Added::queued) return refusal;
  scheduler_.expect(request.is_resync() ? Priority::low : request.options.priority,
                    !tenant.text.empty());

  // Read while pinned, so that ManualClock::advance waits for the timer.
  const bool timed = request.delay > 0 || request.rate_limited || rules_.debounces();
  const Nanos now = timed ? state_.clock.now() : 0;
  if (request.delay > 0) request.deadline = state_.clock.scale().deadline(now, request.delay);
  Limiter::Draw backoff(limiter_, now);
  AddVerdict verdict;
  bool moved = false;
  const auto step = [&](const KeyPlan& plan, KeyState word) {
    KeyPlan next = rules_.added(plan, request, now, backoff, verdict);
    moved = !plan.entries.empty() && !plan.live() && state_.plans.tenant(word).text != tenant.text;
    next.moved |= moved;
    return next;
  };
  const PlanChange change = state_.replan<QueueState::Replan::upsert>(call, probe, step, tenant);
  const KeyPlan& before = change.before;
  const KeyPlan& after = change.after;
  state_.commit(call, change);

  Counters& counters = call.seat.counters;
  if (verdict.failure) counters.count(Event::retry);
  if (after.superseded && !before.superseded) {
    counters.count(Event::superseded);
    if (before.signal != nullptr) superseded = before.signal->trip(StopCause::superseded);
  }
  if (moved) scheduler_.ask_for_sift();
  if (before.in_play() && !after.in_play()) note_withdrawal(change.id);
  if (before.state.ready() && after.priority != before.priority) {
    pay_for_stale_entry(state_, call, counters.count(Event::promotion));
  }
  return counted(call, verdict.merged);
}

[[gnu::noinline]] Added Engine::add_planned(KeyRef key, AddRequest request) {
  std::stop_source superseded(std::nostopstate);
  const Added added =
      with_probe(key, [&](auto& probe) { return add_planned(probe, request, superseded); });
  if (superseded.stop_possible()) [[unlikely]] {
    superseded.request_stop();
  }
  return added;
}

template <class Probe>
[[gnu::always_inline]] inline std::optional<Change> Engine::ready_if_idle(
    Call& call, Probe& probe, Priority priority, const TenantName& tenant) {
  // Taken before it is known to be needed, while the slot is on its way.
  NameCache::Hold name(call.seat.names, call.guard, state_.memory, call.seat.dead_records, tenant);
  state_.doorbell.note_change();  // The cache may have grown, even if the add merges.
  if (name.record() == 0 && !tenant.text.empty()) [[unlikely]] {
    return std::nullopt;
  }
  const KeyState ready = PlanStore::ready_with(priority, name.record());
  const Change change = state_.index.upsert(
      call.guard, probe, [ready](KeyState word) { return word == KeyState() ? ready : word; });
  if (change.before == KeyState()) [[likely]] {
    name.keep();
  }
  return change;
}

template <class Probe>
[[gnu::noinline]] Change Engine::stamp_if_idle(Call& call, Probe& probe, Priority priority,
                                               const TenantName& tenant) {
  PlanStore::Draft draft(state_.plans, call.guard, tenant);
  const Change change = state_.index.upsert(call.guard, probe, [&](KeyState word) {
    if (word != KeyState()) return word;
    const KeyPlan ready{.state = kPlainlyReady.unlisted(),
                        .ready_stamp = state_.timings->stamp(),
                        .entries = PrioritySet().with(priority),
                        .priority = priority,
                        .tenancy = tenant.text.empty() ? Tenancy::none : Tenancy::given};
    if (!draft.write(word, KeyPlan(), ready)) throw std::bad_alloc();
    return word;
  });
  if (change.before == KeyState()) draft.publish(change, call.seat.dead_records);
  return change;
}

[[gnu::noinline]] Added Engine::add_labelled(KeyRef key, const AddOptions& options) {
  if (state_.bounded() || rules_.debounces() || options.deadline != Deadline::earliest ||
      options.supersede || (options.resync && options.priority != Priority::low)) {
    return add_planned(key, {options});
  }
  return with_probe(key, [&](auto& probe) {
    state_.index.prefetch(probe.hash());
    const TenantName tenant = state_.plans.name(options.tenant);
    const Priority priority = options.priority.value_or(Priority::normal);
    Call call = state_.call();
    if (const Added refusal = admit(call, probe); refusal != Added::queued) return refusal;
    scheduler_.expect(priority, !tenant.text.empty());

    const std::optional<Change> change = state_.timings
                                             ? stamp_if_idle(call, probe, priority, tenant)
                                             : ready_if_idle(call, probe, priority, tenant);
    if (!change) [[unlikely]] {
      return add_planned(key, {options});
    }
    if (change->before == KeyState()) [[likely]] {
      state_.record(call.seat, Step::added);
      state_.enlist(call, change->id, Arrival::fresh, priority);
      return Added::queued;
    }
    const bool raises = options.priority > PlanStore::priority_of(change->before);
    const bool merges = change->before.absorbs_add() && !raises && !options.reset_backoff;
    return merges ? counted(call, true) : add_planned(key, {options});
  });
}

Added Engine::add_shaped(KeyRef key) {
  return state_.timings ? add_labelled(key, kNoOptions) : add_planned(key, {kNoOptions});
}

[[gnu::noinline]] Added Engine::add(KeyRef key) {
  if (rules_.shape_adds()) return add_shaped(key);
  return with_probe(key, [&](auto& probe) {
    Call call = state_.call();
    if (const Added verdict = admit(call, probe); verdict != Added::queued) return verdict;
    const Change change = state_.index.upsert(call.guard, probe, add_step);
    if (change.before == KeyState()) {
      state_.record(call.seat, Step::added);
      state_.enlist(call, change.id, Arrival::fresh);
      return Added::queued;
    }
    if (change.before.planned()) [[unlikely]] {
      return add_planned(key, {kNoOptions});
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

Added Engine::add_after(KeyRef key, Nanos delay, const AddOptions& options) {
  check(options);
  return delay <= 0 ? add_labelled(key, options)
                    : add_planned(key, {.options = options, .delay = delay});
}

[[gnu::noinline]] Added Engine::add_until(Call& call, KeyRef key, Tick deadline) {
  if (rules_.waits()) return add_planned(key, {kNoOptions, deadline});
  return with_probe(key, [&](auto& probe) {
    if (const Added verdict = admit(call, probe); verdict != Added::queued) return verdict;
    const auto step = [deadline](KeyState state) { return state.delayed_until(deadline); };
    const Change change = state_.index.upsert(call.guard, probe, QueueState::unless_planned(step));
    if (change.before.planned()) [[unlikely]] {
      return add_planned(key, {kNoOptions, deadline});
    }
    state_.commit(call, change);
    return counted(call, change.before.delayed());
  });
}

Added Engine::add_rate_limited(KeyRef key, const AddOptions& options) {
  if (!is_plain(options) || rules_.shape_adds() || rules_.shape_ends()) {
    check(options);
    return add_planned(key, {.options = options, .rate_limited = true});
  }
  return with_probe(key, [&](auto& probe) {
    Call call = state_.call();
    if (const Added verdict = admit(call, probe); verdict != Added::queued) return verdict;
    state_.index.prefetch(probe.hash());  // The miss overlaps reading the clock.
    const Nanos now = state_.clock.now();
    Limiter::Draw backoff(limiter_, now);
    const auto step = [&](KeyState state) {
      state = state.failed();
      const Nanos delay = backoff.delay(state.failures());
      if (delay <= 0) return state.added();
      return state.delayed_until(state_.clock.scale().deadline(now, delay)).as_backoff();
    };
    const Change change = state_.index.upsert(call.guard, probe, QueueState::unless_planned(step));
    if (change.before.planned()) [[unlikely]] {
      return add_planned(key, {.options = options, .rate_limited = true});
    }
    state_.commit(call, change);
    call.seat.counters.count(Event::retry);
    const bool at_once = backoff.delay(change.after.failures()) <= 0;
    return counted(call, at_once ? change.before.owed() : change.before.delayed());
  });
}

[[gnu::noinline]] std::optional<Added> Engine::add_unpushed(Call& call, KeyRef key,
                                                            std::uint32_t hash, KeyId*& listed) {
  if (rules_.shape_adds()) return std::nullopt;
  const auto add_one = [&](auto&& probe) -> std::optional<Added> {
    if (const Added verdict = admit(call, probe); verdict != Added::queued) return verdict;
    const Change change = state_.index.upsert(call.guard, probe, add_step);
    if (change.before.planned()) return std::nullopt;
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
    state_.update(call, probe, [](const auto& state) { return state.forgotten(); });
  });
}

bool Engine::cancel(KeyRef key) {
  return with_probe(key, [this](auto& probe) {
    Call call = state_.call();
    const auto step = [](const auto& state) { return state.cancelled(); };
    const auto change = state_.update(call, probe, step);
    if (!change.before.live()) return false;
    note_withdrawal(change.id);
    pay_for_stale_entry(state_, call, call.seat.counters.count(Event::cancel));
    return true;
  });
}

std::uint32_t Engine::failures(KeyRef key) {
  return with_probe(key, [this](auto& probe) {
    Call call = state_.call();
    return state_.plan_of(call, probe).state.failures();
  });
}

std::optional<KeyInfo> Engine::inspect(KeyRef key) {
  Call call = state_.call();
  const KeyState word =
      with_probe(key, [&](auto& probe) { return state_.index.read(call.guard, probe); });
  const KeyPlan plan = state_.plans.read(word);
  if (!plan.live()) return std::nullopt;

  KeyInfo info{.state = phase_of(plan),
               .run_again = plan.state.running() && plan.state.owed(),
               .failures = plan.state.failures(),
               .priority = plan.lifted().priority,
               .tenant = std::string(state_.plans.tenant(word).text)};
  if (const KeyState summary = plan.summary(); summary.delayed()) {
    info.due.emplace(std::chrono::nanoseconds(state_.clock.scale().start_of(summary.deadline())));
  }
  return info;
}

}  // namespace reconq::detail
