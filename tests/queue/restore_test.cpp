// Queue::restore takes a key back as it was described.
#include <chrono>
#include <cstddef>
#include <string>
#include <thread>
#include <vector>

#include "support/backlog.hpp"
#include "support/keys.hpp"

namespace reconq::test {
namespace {

KeyInfo saved_as(KeyPhase state, std::optional<ManualClock::time_point> due = {}) {
  return {.state = state,
          .due = due,
          .failures = 3,
          .priority = Priority::low,
          .tenant = "shop",
          .reasons = 0x8001,
          .last_error = "refused"};
}

class Restore : public UnderPolicy {
 protected:
  Queue<int> queue_{options()};
};

INSTANTIATE_TEST_SUITE_P(, Restore, every_policy(), testing::PrintToStringParamName());

TEST_P(Restore, EachStateComesBackWholeAndCountsNoRetry) {
  const std::vector<KeyInfo> saved{saved_as(KeyPhase::ready),
                                   saved_as(KeyPhase::ready, moment(1h)),
                                   saved_as(KeyPhase::backing_off, moment(1h)),
                                   saved_as(KeyPhase::delayed, moment(1h)),
                                   saved_as(KeyPhase::delayed, ManualClock::time_point::max()),
                                   saved_as(KeyPhase::failed),
                                   KeyInfo{}};
  int key = 0;
  for (const KeyInfo& each : saved) {
    EXPECT_EQ(queue_.restore(++key, each), Added::queued);
    EXPECT_EQ(fields(queue_.inspect(key)), fields(each));
  }
  EXPECT_EQ(gauges(queue_), (Gauges{.ready = 3, .delayed = 4, .tracked = 7}));
  EXPECT_EQ(queue_.stats().retries, 0U);
}

TEST_P(Restore, ABackoffFiresOnTimeAndTheNextGoesOnFromItsCount) {
  clock_.advance(1s);
  queue_.restore(1, saved_as(KeyPhase::backing_off, moment(3s)));
  EXPECT_TRUE(fires_after(queue_, clock_, 2s));
  Claim<int> claim = take(queue_);
  EXPECT_EQ(claim.reasons(), 0x8001);
  claim.finish(Result::retry());
  EXPECT_TRUE(fires_after(queue_, clock_, 40ms));
}

TEST_P(Restore, ADueTimeThatIsPastOrMissingMeansReadyNow) {
  clock_.advance(1s);
  int key = 0;
  for (const KeyPhase state : {KeyPhase::running, KeyPhase::ready, KeyPhase::debouncing,
                               KeyPhase::backing_off, KeyPhase::delayed}) {
    for (const KeyInfo& saved : {saved_as(state), saved_as(state, moment(1s)),
                                 saved_as(state, ManualClock::time_point::min())}) {
      queue_.restore(++key, saved);
      EXPECT_EQ(fields(queue_.inspect(key)), fields(saved_as(KeyPhase::ready)));
    }
  }
}

TEST_P(Restore, ARunningKeyRunsOnceAndADebouncingOneWaitsUntilItIsDue) {
  KeyInfo running = saved_as(KeyPhase::running);
  running.run_again = true;
  queue_.restore(1, running);
  queue_.restore(2, saved_as(KeyPhase::debouncing, moment(7ms)));
  EXPECT_EQ(runs_until(queue_, clock_, 100ms), (Times{0, 7}));
}

TEST_P(Restore, RetryAllEndsARestoredBackoffAndAResyncDoesNot) {
  queue_.restore(1, saved_as(KeyPhase::backing_off, moment(1h)));
  queue_.restore(2, saved_as(KeyPhase::delayed, moment(1h)));
  EXPECT_EQ(queue_.add(1, {.resync = true}), Added::merged);
  EXPECT_EQ(queue_.retry_all(), 1U);
  EXPECT_EQ(drain(queue_), Ints{1});
}

TEST_P(Restore, AFailureCountAloneStillExpires) {
  queue_.restore(1, saved_as(KeyPhase::failed));
  clock_.advance(1h);
  EXPECT_EQ(gauges(queue_), Gauges{});
  EXPECT_EQ(queue_.stats().runs, 0U);
}

TEST_P(Restore, ItMergesWithALiveKeyAsAnAddDoes) {
  queue_.restore(1, {.state = KeyPhase::backing_off,
                     .due = moment(2h),
                     .failures = 5,
                     .tenant = "first",
                     .reasons = 2,
                     .last_error = "newer"});
  EXPECT_EQ(queue_.restore(1, saved_as(KeyPhase::backing_off, moment(1h))), Added::merged);
  EXPECT_EQ(queue_.restore(1, saved_as(KeyPhase::backing_off, moment(3h))), Added::merged);
  EXPECT_EQ(fields(queue_.inspect(1)), fields({.state = KeyPhase::backing_off,
                                               .due = moment(1h),
                                               .failures = 5,
                                               .tenant = "first",
                                               .reasons = 0x8003,
                                               .last_error = "newer"}));
  EXPECT_EQ(queue_.restore(1, {.failures = 9, .priority = Priority::high}), Added::queued);
  EXPECT_EQ(info(queue_, 1).state, KeyPhase::ready);
  EXPECT_EQ(info(queue_, 1).failures, 9U);
  EXPECT_EQ(info(queue_, 1).priority, Priority::high);
  EXPECT_EQ(info(queue_, 1).last_error, "newer");
}

TEST_P(Restore, ItWithdrawsNoRunThatAnAddAskedFor) {
  queue_.add(1);
  queue_.restore(1, saved_as(KeyPhase::backing_off, moment(1h)));
  EXPECT_EQ(info(queue_, 1).last_error, "refused");
  EXPECT_EQ(runs_until(queue_, clock_, 100ms).size(), 1U);
}

TEST_P(Restore, ALiveKeyThatIsRunningStaysExclusive) {
  queue_.add(1);
  Claim<int> claim = take_in_time(queue_, clock_);
  EXPECT_EQ(queue_.restore(1, saved_as(KeyPhase::ready)), Added::queued);
  EXPECT_FALSE(queue_.try_get());
  claim.finish(Result::done());
  EXPECT_EQ(drain(queue_), Ints{1});
}

TEST_P(Restore, RacingRestoresAndAddsGiveEachKeyOneRunWithAllReasons) {
  constexpr int kKeys = rounds(3000, 500);
  {
    const auto restore_all = [&] {
      for (int key = 0; key < kKeys; ++key) queue_.restore(key, saved_as(KeyPhase::ready));
    };
    const std::jthread first(restore_all);
    const std::jthread second(restore_all);
    for (int key = 0; key < kKeys; ++key) queue_.add(key, labels(key, 2));
  }
  for (int key = 0; key < kKeys; ++key) {
    Claim<int> claim = take_in_time(queue_, clock_);
    ASSERT_EQ(claim.reasons(), 0x8003);
    ASSERT_EQ(info(queue_, claim.key()).failures, 3U);
    ASSERT_EQ(info(queue_, claim.key()).last_error, "refused");
    claim.finish(Result::done());
  }
  EXPECT_EQ(gauges(queue_), Gauges{});
}

TEST(RestoredKey, UnderDuringBackoffWaitAnAddMergesIntoItsBackoff) {
  ManualClock clock;
  Queue<int> queue({.clock = &clock, .during_backoff = DuringBackoff::wait});
  queue.restore(1, saved_as(KeyPhase::backing_off, moment(1s)));
  EXPECT_EQ(queue.add(1), Added::merged);
  EXPECT_TRUE(fires_after(queue, clock, 1s));
}

TEST(RestoredKey, ItIsRefusedAsAnAddIsAndThenLeavesNothing) {
  Queue<int> queue({.max_keys = 1});
  queue.add(1);
  EXPECT_EQ(queue.restore(2, saved_as(KeyPhase::ready)), Added::full);
  EXPECT_EQ(queue.restore(2, saved_as(KeyPhase::failed)), Added::full);
  EXPECT_EQ(queue.restore(1, {}), Added::merged);
  queue.shutdown();
  EXPECT_EQ(queue.restore(1, saved_as(KeyPhase::ready)), Added::closed);
  EXPECT_EQ(backlog_of(queue), (FieldsByKey{{1, fields(KeyInfo{})}}));
  EXPECT_EQ(queue.stats().refused, 3U);
}

TEST(RestoredKey, ABadFieldIsNamedAndALongErrorIsCut) {
  Queue<int> queue;
  const auto restoring = [&](const KeyInfo& saved) {
    return [&, saved] { queue.restore(1, saved); };
  };
  // As if read from a damaged file.
  EXPECT_TRUE(rejects("state", restoring({.state = static_cast<KeyPhase>(6)})));
  EXPECT_TRUE(rejects("priority", restoring({.priority = static_cast<Priority>(3)})));
  EXPECT_TRUE(rejects("failures", restoring({.failures = max_failures + 1})));
  EXPECT_TRUE(rejects("failures", restoring({.state = KeyPhase::failed})));
  EXPECT_TRUE(rejects("tenant", restoring({.tenant = std::string(max_tenant_size + 1, 't')})));
  EXPECT_EQ(gauges(queue), Gauges{});

  queue.restore(1, {.failures = max_failures, .last_error = std::string(10'000, 'e')});
  EXPECT_EQ(fields(queue.inspect(1)),
            fields({.failures = max_failures, .last_error = std::string(max_error_size, 'e')}));
}

TEST(RestoredKey, AKeyWhoseCopyThrowsIsNotRestored) {
  Queue<TrackedKey> queue;
  TrackedKey::arm(TrackedKey::Fault::copy);
  EXPECT_THROW(queue.restore(TrackedKey(1), saved_as(KeyPhase::ready)), TrackedKey::Error);
  TrackedKey::arm(TrackedKey::Fault::none);
  EXPECT_EQ(gauges(queue), Gauges{});
}

TEST(RestoredKey, OnTheSteadyClockItsTimerWakesAConsumerNoSoonerThanDue) {
  Queue<int> queue;
  const auto due = std::chrono::steady_clock::now() + 5ms;
  queue.restore(1, saved_as(KeyPhase::backing_off, due));
  EXPECT_TRUE(queue.get_for(kPatience));
  EXPECT_GE(std::chrono::steady_clock::now(), due);
}

}  // namespace
}  // namespace reconq::test
