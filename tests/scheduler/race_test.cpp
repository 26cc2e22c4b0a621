// One scheduled call is held at each of its steps in turn, while others go on.
#include <gtest/gtest.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <reconq/queue.hpp>

#include "base/test_seam.hpp"
#include "support/helpers.hpp"
#include "support/hold.hpp"

namespace reconq::detail {
namespace {

using namespace std::chrono_literals;

/// Key 1 of tenant "a" runs, and key 2 of tenant "b" is ready and has a delay. Both are low.
struct TwoTenants {
  explicit TwoTenants(QueueOptions options) : queue((options.clock = &clock, options)) {
    queue.add_after(1, 1ms, {.priority = Priority::low, .tenant = "a"});
    clock.advance(1ms);
    claim = queue.try_get();
    queue.add_after(2, 1ms, {.priority = Priority::low, .tenant = "b"});
    clock.advance(1ms);
    queue.add_after(2, 50ms);
  }

  /// Ends all work, and returns how often each key ran.
  std::vector<int> finish() {
    std::vector<int> runs(3);
    if (claim) claim->finish(Result::done());
    for (int pass = 0; pass < 3; ++pass) {
      for (const int key : test::drain(queue)) ++runs.at(static_cast<std::size_t>(key));
      clock.advance(10s);
    }
    return runs;
  }

  ManualClock clock;
  Queue<int> queue;
  std::optional<Claim<int>> claim;
};

struct ScheduledCall {
  const char* name;
  int key;
  enum class Effect : std::uint8_t { none, adds, cancels, ends } effect;
  void (*make)(TwoTenants&);
};

const std::vector<ScheduledCall>& scheduled_calls() {
  using Effect = ScheduledCall::Effect;
  static const std::vector<ScheduledCall> calls{
      {"new", 0, Effect::adds, [](TwoTenants& s) { s.queue.add(0, {.tenant = "c"}); }},
      {"new plain", 0, Effect::adds, [](TwoTenants& s) { s.queue.add(0); }},
      {"plain", 1, Effect::adds, [](TwoTenants& s) { s.queue.add(1); }},
      {"supersede", 1, Effect::adds, [](TwoTenants& s) { s.queue.add(1, {.supersede = true}); }},
      {"limited", 1, Effect::adds, [](TwoTenants& s) { s.queue.add_rate_limited(1); }},
      {"done", 1, Effect::ends, [](TwoTenants& s) { s.claim->finish(Result::done()); }},
      {"retry", 1, Effect::ends,
       [](TwoTenants& s) { s.claim->finish(Result::retry().with_priority(Priority::high)); }},
      {"raise", 2, Effect::adds, [](TwoTenants& s) { s.queue.add(2, {Priority::high}); }},
      {"replace", 2, Effect::adds,
       [](TwoTenants& s) { s.queue.add_after(2, 70ms, {.deadline = Deadline::replace}); }},
      {"cancel", 2, Effect::cancels, [](TwoTenants& s) { s.queue.cancel(2); }},
      {"move", 2, Effect::adds,
       [](TwoTenants& s) {
         s.queue.cancel(2);
         s.queue.add(2, {.priority = Priority::low, .tenant = "a"});
       }},
      {"forget", 1, Effect::none, [](TwoTenants& s) { s.queue.forget(1); }}};
  return calls;
}

/// If a call waited for the held one, this would hang.
void race_each_pair(const QueueOptions& options) {
  using Effect = ScheduledCall::Effect;
  for (const ScheduledCall& held : scheduled_calls()) {
    for (const ScheduledCall& other : scheduled_calls()) {
      if (held.key != other.key || (held.effect == Effect::ends && other.effect == Effect::ends)) {
        continue;
      }
      bool more = true;
      for (std::uint64_t step = 0; more; step += test::rounds(1, 7)) {
        TwoTenants stage(options);
        more = hold_at(
            step, [&] { held.make(stage); }, [&] { other.make(stage); },
            [&] { (void)stage.queue.failures(0); });
        const std::vector<int> runs = stage.finish();
        const std::string where =
            std::string(held.name) + " at step " + std::to_string(step) + ", " + other.name;
        const auto either = [&](Effect effect) {
          return held.effect == effect || other.effect == effect;
        };
        if (either(Effect::adds) && !either(Effect::cancels)) {
          ASSERT_GE(runs.at(static_cast<std::size_t>(held.key)), 1) << where;
        }
        ASSERT_LE(runs[0], 1) << where;
        ASSERT_EQ(test::gauges(stage.queue), test::Gauges{}) << where;
      }
    }
  }
}

TEST(ScheduleRace, TwoCallsOnOneKeyLoseNothingUnderACap) {
  race_each_pair({.max_running = {.tenant = 1}});
}

TEST(ScheduleRace, TwoCallsOnOneKeyLoseNothingUnderDebounceAndWait) {
  race_each_pair({.during_backoff = DuringBackoff::wait, .debounce = {.quiet = 20ms}});
}

TEST(ScheduleRace, NoAddCancelOrEndWaitsForAGetThatHoldsTheLock) {
  for (const ScheduledCall& other : scheduled_calls()) {
    bool more = true;
    for (std::uint64_t step = 0; more; step += test::rounds(3, 23)) {
      TwoTenants stage({.max_running = {.tenant = 1}});
      more = hold_at(step, [&] { test::drain(stage.queue); }, [&] { other.make(stage); });
      stage.finish();
      ASSERT_EQ(test::gauges(stage.queue), test::Gauges{}) << other.name << " at step " << step;
    }
  }
}

TEST(ScheduleRace, WithPrioritiesAloneNoGetWaitsForAnother) {
  bool more = true;
  for (std::uint64_t step = 0; more; ++step) {
    ManualClock clock;
    Queue<int> queue({.clock = &clock});
    for (int key = 0; key < 9; ++key) queue.add(key, {static_cast<Priority>(key % 3)});
    std::optional<Claim<int>> held;
    std::size_t others = 0;
    more =
        hold_at(step, [&] { held = queue.try_get(); }, [&] { others = test::drain(queue).size(); });
    EXPECT_GE(others, 8U) << step;
    EXPECT_EQ(others + (held ? 1 : 0), 9U) << step;
  }
}

TEST(ScheduleRace, AHeldEndKeepsOnlyItsOwnPlaceUnderACap) {
  for (const RunCaps& caps : {RunCaps{.normal = 4}, RunCaps{.tenant = 4}}) {
    bool more = true;
    for (std::uint64_t step = 0; more; ++step) {
      ManualClock clock;
      Queue<int> queue({.clock = &clock, .max_running = caps});
      for (int key = 0; key < 9; ++key) queue.add(key, {.tenant = "a"});
      Claim<int> held = test::take(queue);
      std::vector<Claim<int>> claims;
      ASSERT_EQ(queue.try_get_many(claims, 9), 3U);
      more = hold_at(
          step, [&] { held.done(); },
          [&] {
            for (Claim<int>& claim : claims) claim.done();
            EXPECT_GE(queue.try_get_many(claims, 9), 3U) << step;
          });
    }
  }
}

TEST(ScheduleRace, AKeyThatMovesDuringItsStartCountsForItsNewTenant) {
  bool more = true;
  for (std::uint64_t step = 0; more; ++step) {
    ManualClock clock;
    Queue<int> queue({.clock = &clock, .max_running = {.tenant = 1}});
    queue.add(1, {.tenant = "full"});
    const Claim<int> running = test::take(queue);
    const auto move_to = [&](const char* tenant) {
      queue.cancel(2);
      queue.add(2, {.tenant = tenant});
    };
    move_to("first");
    move_to("second");
    std::optional<Claim<int>> claim;
    more = hold_at(step, [&] { claim = queue.try_get(); }, [&] { move_to("full"); });
    EXPECT_EQ(queue.inspect(2)->tenant, claim ? "second" : "full") << step;
  }
}

TEST(ScheduleRace, AKeyThatLeavesAFullTenantStartsWithNoSearch) {
  const auto accesses_to_start = [](int keys) {
    ManualClock clock;
    Queue<int> queue({.clock = &clock, .max_running = {.tenant = 1}});
    for (int key = 0; key <= keys; ++key) queue.add(key, {.tenant = "full"});
    const Claim<int> running = test::take(queue);
    queue.cancel(keys);
    queue.add(keys, {.tenant = "other"});
    const std::uint64_t before = seam::atomic_accesses();
    EXPECT_EQ(test::take(queue).key(), keys);
    return seam::atomic_accesses() - before;
  };
  EXPECT_LT(accesses_to_start(5'000), 2 * accesses_to_start(5));
}

}  // namespace
}  // namespace reconq::detail
