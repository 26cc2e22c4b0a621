#include "rest.hpp"

#include <algorithm>

#include "machine/descriptors.hpp"
#include "machine/report.hpp"

namespace reconq::explore {
namespace {

bool sleeps_in_get(const Actor& actor) {
  return actor.call && is_blocking_get(actor.call->verb) && waits_for(actor.thread) == Wait::futex;
}

bool has_deadline() { return std::min(next_deadline(), loop_deadline()) != kForever; }

bool awaits_probe(const Stage& stage) {
  return stage.open_claims() != 0 || std::ranges::any_of(stage.history, [&](const Event& event) {
           return event.op.verb == Verb::unavailable &&
                  stage.time() < event.end.time + ScriptOptions::kOutageBackoff;
         });
}

/// Whether a cap, the rate or an outage may be why a ready key has not started.
bool held_back(const Stage& stage, const Stats& stats) {
  const std::uint32_t cap = stage.script.options.cap();
  return (cap != 0 && stage.open_claims() >= cap) ||
         (stage.script.options.rate && (has_deadline() || stage.script.options.manual)) ||
         (stats.in_outage && awaits_probe(stage));
}

void check_loop_timer(const Stage& stage, int key, Millis due) {
  const ScriptOptions& options = stage.script.options;
  if (options.loop && !options.manual && loop_deadline() > kOrigin + due * kMillisecond) {
    fail("the descriptor stays quiet past the timer of key " + std::to_string(key));
  }
}

/// `size` keys are running, and the reconciler has yet to see them.
void check_linger(Stage& stage, std::size_t size) {
  if (size == 0) return;
  if (size >= ScriptOptions::kBatchSize) fail("a full batch lingers");
  if (stage.closed) fail("a batch lingers after shutdown");
  if (!stage.lingering || stage.lingering->first != stage.runs_seen()) {
    stage.lingering = {stage.runs_seen(), stage.time()};
  }
  if (stage.time() >= stage.lingering->second + ScriptOptions::kLinger ||
      (!stage.script.options.manual && !has_deadline())) {
    fail("lost wake-up: a batch lingers past its time");
  }
}

void expect_equal(std::uint64_t found, std::uint64_t wanted, const char* what) {
  if (found == wanted) return;
  fail(std::string("at rest, stats() has ") + std::to_string(found) + ' ' + what + ", not " +
       std::to_string(wanted));
}

/// `wanted.running` is the size of the batch that lingers.
void check_counts(const Stage& stage, const Stats& stats, Stats wanted) {
  for (const Event& event : stage.history) {
    if (is_add(event.op.verb)) {
      ++(event.added == Added::queued   ? wanted.queued
         : event.added == Added::merged ? wanted.merged
                                        : wanted.refused);
    }
    wanted.unavailable += event.op.verb == Verb::unavailable ? 1U : 0U;
    wanted.cancelled += event.was_live ? 1U : 0U;
  }
  expect_equal(stats.ready, wanted.ready, "ready");
  expect_equal(stats.delayed, wanted.delayed, "delayed");
  expect_equal(stats.running, stage.open_claims() + wanted.running, "running");
  expect_equal(stats.tracked_keys, wanted.tracked_keys, "tracked keys");
  expect_equal(stats.queued, wanted.queued, "queued");
  expect_equal(stats.merged, wanted.merged, "merged");
  expect_equal(stats.refused, wanted.refused, "refused");
  expect_equal(stats.runs, stage.runs_seen() + wanted.running, "runs");
  expect_equal(stats.unavailable, wanted.unavailable, "unavailable");
  expect_equal(stats.cancelled, wanted.cancelled, "cancelled");
}

bool may_wait(const Stage& stage, const Actor& actor, const Stats& stats) {
  const Verb verb = actor.call->verb;
  if (is_get(verb)) {
    if (!sleeps_in_get(actor) || (verb == Verb::get && stage.stopped)) return false;
    return stats.ready == 0 ? !stage.closed : held_back(stage, stats);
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
  if (op.verb == Verb::shutdown || op.verb == Verb::retry_all) licence.ready_keys = 1;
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
  const bool repairing = stage.script.uses(Verb::starve) && has_deadline();
  const bool holds_delays = stage.script.options.hook && stage.closing();
  Stats wanted;
  for (const int key : stage.script.keys) {
    const auto info = stage.inspect(key);
    if (!info) continue;
    if (info->due <= stage.time() && !repairing && !holds_delays)
      fail("the timer of key " + std::to_string(key) + " is overdue");
    if (info->due != ReferenceQueue::kNever && !holds_delays)
      check_loop_timer(stage, key, info->due);
    wanted.ready += info->state == KeyPhase::ready ? 1U : 0U;
    wanted.delayed += info->due != ReferenceQueue::kNever ? 1U : 0U;
    ++wanted.tracked_keys;
    if (stage.script.options.batch && info->state == KeyPhase::running) {
      ++wanted.running;
      // No script raises a key that is running.
      if (info->priority == Priority::high) fail("a high key waits out a linger");
    }
  }
  check_linger(stage, wanted.running);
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
  if (stats.ready == 0 || stage.runs_at_pause || held_back(stage, stats)) return;
  if (stage.script.options.loop) fail("lost wake-up: the descriptor is quiet with keys ready");
  if (stage.script.options.controller) fail("lost wake-up: the workers sleep with keys ready");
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
  const bool sleeps = stage.script.options.loop || std::ranges::any_of(stage.actors, sleeps_in_get);
  if (!limited && !blocked && sleeps) {
    if (ready > licence.ready_keys) blame(std::to_string(ready) + " ready keys");
    harm.ready_keys = std::max(harm.ready_keys, ready);
    ++harm.counts;
  }
  return harm;
}

}  // namespace reconq::explore
