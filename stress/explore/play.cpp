#include "play.hpp"

#include <algorithm>

#include "machine/atomics.hpp"
#include "machine/descriptors.hpp"
#include "machine/machine.hpp"
#include "machine/report.hpp"
#include "stage.hpp"

namespace reconq::explore {
namespace {

/// Long enough for a first backoff, and for several rounds of tidying.
constexpr Nanos kFrozenTime = 10'000'000;
/// Past every delay that a script can set.
constexpr int kLongTime = 100;
constexpr int kMaxRests = 200;

class Performance {
 public:
  Performance(const Script& script, KeyKind kind, HarmByCall& harm)
      : stage_(script, kind), harm_(harm) {}

  /// Returns whether a thread froze.
  bool run() {
    for (const Op& op : stage_.script.setup) {
      stage_.perform(stage_.main, op);
      if (!stage_.script.options.manual) stage_.rest();
    }
    for (std::size_t line = 0; line < stage_.actors.size(); ++line) {
      stage_.start(line);
      stage_.rest();
    }
    begin_exploring();
    settle();
    thaw();
    exploring = false;
    wind_up();

    if (stage_.script.options.hook) {
      check_hand_over(stage_.script, stage_.history, stage_.handed_over);
    } else if (stage_.script.uses(Verb::abort)) {
      check_accounts();
    } else {
      check_linearizable(stage_.script, stage_.history, stale_loads() != 0);
    }
    return froze_;
  }

 private:
  /// Lets time pass until nothing more can happen.
  void settle() {
    for (int rests = 0; rests < kMaxRests; ++rests) {
      stage_.rest();
      if (stage_.answer_descriptor()) continue;
      if (const std::optional<ThreadId> frozen = frozen_thread()) {
        watch_frozen(*frozen);
      } else {
        if (!stage_.destroyed) check_rest(stage_);
        if (!pass_time() && !stage_.release_latecomers()) return;
      }
    }
    fail("the queue never goes quiet");
  }

  void watch_frozen(ThreadId frozen) {
    Harm& harm = check_frozen_rest(stage_, frozen, harm_);
    if (!std::exchange(froze_, true)) {
      ++harm.freezes;
      thaw_at_ = now() + kFrozenTime;
    }
    if (!stage_.release_latecomers() && (now() >= thaw_at_ || !pass_time())) thaw();
  }

  static bool pass_time() {
    let_stores_settle();
    const Nanos next = std::min(next_deadline(), loop_deadline());
    if (next == kForever) return false;
    advance_time(next - now());
    return true;
  }

  /// Ends the claims of threads that have ended, or sleep.
  void end_claims() {
    while (!stage_.main.claims.empty()) stage_.perform(stage_.main, {Verb::finish});
    for (Actor& actor : stage_.actors) {
      Actor proxy{.holder = actor.holder, .claims = std::exchange(actor.claims, {})};
      while (!proxy.claims.empty()) stage_.perform(proxy, {Verb::finish});
    }
  }

  /// Every key that is owed a run must come out.
  void drain() {
    const ScriptOptions& options = stage_.script.options;
    for (;;) {
      const Stats before = stage_.stats();
      if (before.ready + before.running + before.delayed == 0) return;
      end_claims();
      if (options.manual &&
          (options.rate || options.batch || stage_.script.has_outages || before.delayed != 0)) {
        stage_.perform(stage_.main, {.verb = Verb::tick, .number = kLongTime});
      }
      if (!options.controller && !options.loop) stage_.perform(stage_.main, {Verb::sweep});
      settle();
      if (before.running == 0 && stage_.stats().runs == before.runs) {
        fail("lost key: at rest, no get finds " + std::to_string(before.ready) + " ready keys");
      }
    }
  }

  void wind_up() {
    if (!stage_.destroyed) {
      drain();
      if (!stage_.closed) {
        stage_.perform(stage_.main,
                       {stage_.script.options.controller ? Verb::drain : Verb::shutdown});
        settle();
        drain();
      }
    }
    for (const Actor& actor : stage_.actors) join(actor.thread);
    end_claims();
  }

  // The model has no shutdown that drops keys. Such scripts only add, so each `queued` is one run.
  void check_accounts() const {
    const Stats stats = stage_.stats();
    if (stats.queued != stats.runs + stage_.dropped)
      fail("lost key: it was neither run nor reported as dropped");
  }

  Stage stage_;
  HarmByCall& harm_;
  bool froze_ = false;
  Nanos thaw_at_ = 0;
};

}  // namespace

bool play(const Script& script, std::uint64_t variant, Chooser& chooser,
          std::optional<Freeze> freeze, Tally& tally) {
  bool froze = false;
  tally.steps += execute({chooser, variant, freeze}, [&] {
    froze = Performance(script, static_cast<KeyKind>(variant % kKeyKinds), tally.harm).run();
  });
  ++tally.schedules;
  tally.weak_schedules += stale_loads() == 0 ? 0U : 1U;
  return froze;
}

ThreadId thread_of(const Script& script, std::size_t line) {
  const unsigned own_threads = script.options.loop ? 0U
                                                   : (script.options.manual ? 0U : 1U) +
                                                         (script.options.controller ? 2U : 0U);
  return kMainThread + 1 + own_threads + static_cast<ThreadId>(line);
}

}  // namespace reconq::explore
