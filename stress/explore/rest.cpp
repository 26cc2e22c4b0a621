#include "rest.hpp"

#include <algorithm>

#include "machine/report.hpp"

namespace reconq::explore {
namespace {

bool sleeps_in_get(const Actor& actor) {
  return actor.call && is_blocking_get(actor.call->verb) && waits_for(actor.thread) == Wait::futex;
}

/// Whether a cap or the rate may be why a ready key has not started.
bool held_back(const Stage& stage) {
  const std::uint32_t cap = stage.script.options.cap();
  return (cap != 0 && stage.open_claims() >= cap) ||
         (stage.script.options.rate &&
          (next_deadline() != kForever || stage.script.options.manual));
}

void expect_equal(std::uint64_t found, std::uint64_t wanted, const char* what) {
  if (found == wanted) return;
  fail(std::string("at rest, stats() has ") + std::to_string(found) + ' ' + what + ", not " +
       std::to_string(wanted));
}

void check_counts(const Stage& stage, const Stats& stats, Stats wanted) {
  for (const Event& event : stage.history) {
    if (is_add(event.op.verb)) {
      ++(event.added == Added::queued   ? wanted.queued
         : event.added == Added::merged ? wanted.merged
                                        : wanted.refused);
    }
    wanted.runs += is_get(event.op.verb) ? 1U : 0U;
    wanted.cancelled += event.was_live ? 1U : 0U;
  }
  expect_equal(stats.ready, wanted.ready, "ready");
  expect_equal(stats.delayed, wanted.delayed, "delayed");
  expect_equal(stats.running, stage.open_claims(), "running");
  expect_equal(stats.tracked_keys, wanted.tracked_keys, "tracked keys");
  expect_equal(stats.queued, wanted.queued, "queued");
  expect_equal(stats.merged, wanted.merged, "merged");
  expect_equal(stats.refused, wanted.refused, "refused");
  expect_equal(stats.runs, wanted.runs, "runs");
  expect_equal(stats.cancelled, wanted.cancelled, "cancelled");
}

bool may_wait(const Stage& stage, const Actor& actor, const Stats& stats) {
  const Verb verb = actor.call->verb;
  if (is_get(verb)) {
    if (!sleeps_in_get(actor) || (verb == Verb::get && stage.stopped)) return false;
    return stats.ready == 0 ? !stage.closed : held_back(stage);
  }
  const bool waits_for_runs = verb == Verb::wait_settled || verb == Verb::drain;
  const bool waits_for_delays = verb == Verb::wait_idle || verb == Verb::barrier;
  return ((waits_for_runs || waits_for_delays) && stats.ready + stats.running != 0) ||
         (waits_for_delays && stats.delayed != 0);
}

/// What a frozen thread may do to the others.
struct Licence {
  std::string call = "housekeeping";
  std::size_t ready_keys = 0;
  bool timers = true;  ///< And so the keys that they are making ready.
  bool gets_lock = false;
};

Licence licence_of(const Op& op) {
  Licence licence{std::string(name_of(op.verb)), 0, false, false};
  if (op.verb == Verb::tick) return {.call = "advance"};
  if (op.verb == Verb::shutdown) licence.ready_keys = 1;
  // A get holds no key, but it may have been woken for one.
  if (is_blocking_get(op.verb)) licence.ready_keys = 1;
  licence.gets_lock = is_get(op.verb);
  if (op.options.priority) licence.call += " with a priority";
  return licence;
}

bool has_had_timer(const Stage& stage, int key) {
  return stage.script.options.debounce ||
         std::ranges::any_of(stage.history, [&](const Event& event) {
           return event.op.names(key) && sets_timer(event.op.verb);
         });
}

bool may_be_held_up(Verb verb, Verb frozen, const Licence& licence) {
  // A std::stop_token has a lock of its own.
  const auto uses_token = [](Verb call) { return call == Verb::get || call == Verb::stop; };
  if (uses_token(verb) && uses_token(frozen)) return true;
  return is_get(verb) ? licence.gets_lock : verb >= Verb::shutdown;
}

}  // namespace

void check_rest(Stage& stage) {
  // What a starved call left undone may wait for the next repair. A ManualClock's is in advance.
  const bool repairing = stage.script.uses(Verb::starve) && next_deadline() != kForever;
  Stats wanted;
  for (const int key : stage.script.keys) {
    const auto info = stage.inspect(key);
    if (!info) continue;
    if (info->due <= stage.time() && !repairing)
      fail("the timer of key " + std::to_string(key) + " is overdue");
    wanted.ready += info->state == KeyPhase::ready ? 1U : 0U;
    wanted.delayed += info->due != ReferenceQueue::kNever ? 1U : 0U;
    ++wanted.tracked_keys;
  }
  const Stats stats = stage.stats();
  check_counts(stage, stats, wanted);
  // Each add that runs beside another may overshoot.
  if (stage.script.options.bounded &&
      stats.tracked_keys >= ScriptOptions::kBound + stage.actors.size()) {
    fail("more keys are live than max_keys allows");
  }
  if (repairing) return;

  for (const Actor& actor : stage.actors) {
    if (!actor.call || may_wait(stage, actor, stats)) continue;
    fail("lost wake-up: T" + std::to_string(actor.thread) + " waits in " +
         std::string(name_of(actor.call->verb)) + " with " + std::to_string(stats.ready) +
         " keys ready");
  }
  if (stage.script.options.controller && stats.ready != 0 && !stage.runs_at_pause &&
      !held_back(stage)) {
    fail("lost wake-up: the workers sleep with keys ready");
  }
}

Harm& check_frozen_rest(Stage& stage, ThreadId frozen, HarmByCall& table) {
  const auto victim = std::ranges::find(stage.actors, frozen, &Actor::thread);
  const bool housekeeper = !stage.script.options.manual && frozen == kMainThread + 1;
  const Op op = victim != stage.actors.end() && victim->call ? *victim->call : Op();
  Licence licence = housekeeper ? Licence() : licence_of(op);
  if (!housekeeper && (victim == stage.actors.end() || !victim->call)) licence.call = "no call";
  licence.gets_lock &= stage.script.by_tenant;
  if (licence.gets_lock) licence.call += " with the gets' lock";
  Harm& harm = table[licence.call];
  const auto blame = [&](const std::string& what) {
    fail("not lock-free: a thread frozen in " + licence.call + " holds up " + what);
  };

  bool blocked = false;
  for (const Actor& actor : stage.actors) {
    if (!actor.call || actor.thread == frozen || sleeps_in_get(actor)) continue;
    const Verb verb = actor.call->verb;
    if (!may_be_held_up(verb, op.verb, licence)) blame(std::string(name_of(verb)));
    harm.calls.insert(verb);
    blocked = true;
    licence.timers |= verb == Verb::tick;
  }

  std::size_t ready = 0;
  for (const int key : stage.script.keys) {
    const auto info = op.names(key) ? std::nullopt : stage.inspect(key);
    if (info && info->state == KeyPhase::ready) {
      ++ready;
      if (licence.timers && has_had_timer(stage, key)) ++licence.ready_keys;
    }
    if (!info || info->due > stage.settled_time()) continue;
    if (!licence.timers) blame("the timer of key " + std::to_string(key));
    harm.timers = true;
  }
  // The frozen call may hold one place under a cap.
  const std::uint32_t cap = stage.script.options.cap();
  const bool limited = (cap != 0 && stage.open_claims() + 1 >= cap) || stage.script.options.rate;
  if (!limited && !blocked && std::ranges::any_of(stage.actors, sleeps_in_get)) {
    if (ready > licence.ready_keys) blame(std::to_string(ready) + " ready keys");
    harm.ready_keys = std::max(harm.ready_keys, ready);
    ++harm.counts;
  }
  return harm;
}

}  // namespace reconq::explore
