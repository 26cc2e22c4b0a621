// Result::unavailable on a queue: one probe at a time, and no key starved or blamed.
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <thread>
#include <vector>

#include "support/backlog.hpp"
#include "support/captured_log.hpp"

namespace reconq::test {
namespace {

/// Moves the clock to `end`, and says unavailable for each key that starts. Returns when they did.
Times probes_until(Queue<int>& queue, ManualClock& clock, std::chrono::milliseconds end) {
  Times times;
  for (; clock.now() < moment(end); clock.advance(1ms)) {
    if (std::optional<Claim<int>> claim = queue.try_get()) {
      EXPECT_FALSE(queue.stats().in_outage && queue.try_get()) << "a run started beside a probe";
      times.push_back(millis(clock));
      claim->finish(Result::unavailable());
    }
  }
  return times;
}

class QueueOutage : public UnderPolicy {
 protected:
  Claim<int> next() { return take_in_time(queue_, clock_); }

  /// Runs keys for `span`. Those below `bad_keys` say unavailable. Returns how many others ran.
  int serve(std::chrono::milliseconds span, int bad_keys) {
    int served = 0;
    for (const auto end = clock_.now() + span; clock_.now() < end; clock_.advance(1ms)) {
      while (std::optional<Claim<int>> claim = queue_.try_get()) {
        const bool bad = claim->key() < bad_keys;
        ++(bad ? wasted_ : served);
        claim->finish(bad ? Result::unavailable() : Result::done());
        if (wasted_ > 10'000) throw std::logic_error("a key spins");
      }
    }
    return served;
  }

  Queue<int> queue_{options()};
  int wasted_ = 0;
};

INSTANTIATE_TEST_SUITE_P(, QueueOutage, every_policy(), testing::PrintToStringParamName());

TEST_P(QueueOutage, SixSecondsWasteAtMostThirtyCallsAndFullSpeedIsBackWithinOne) {
  constexpr int kKeys = rounds(200'000, 5'000);
  fill(queue_, kKeys);
  Held in_flight;
  queue_.try_get_many(in_flight, 8);
  for (Claim<int>& claim : in_flight) claim.finish(Result::unavailable());
  EXPECT_EQ(serve(6s, kKeys), 0);
  EXPECT_LE(wasted_, 30);
  EXPECT_EQ(queue_.size(), std::size_t{kKeys});

  EXPECT_EQ(serve(1s, 0), kKeys);
  const Stats stats = queue_.stats();
  EXPECT_FALSE(stats.in_outage);
  EXPECT_EQ(stats.retries, 0U);
  EXPECT_EQ(stats.unavailable, in_flight.size() + static_cast<std::size_t>(wasted_));
  EXPECT_EQ(gauges(queue_), Gauges{});
}

TEST_P(QueueOutage, ProbesAreSpacedByTheDefaultBackoff) {
  fill(queue_, 10);
  EXPECT_EQ(probes_until(queue_, clock_, 4s),
            (Times{2, 12, 32, 72, 152, 312, 632, 1272, 2272, 3272}));
}

TEST_P(QueueOutage, KeysKeepTheirPriorityTenantReasonsAndFailures) {
  for (int key = 0; key < 6; ++key) queue_.add_rate_limited(key, labels(key, 5));
  clock_.advance(5ms);
  const FieldsByKey before = backlog_of(queue_);
  probes_until(queue_, clock_, 5s);
  EXPECT_TRUE(queue_.stats().in_outage);
  EXPECT_EQ(backlog_of(queue_), before);
}

TEST_P(QueueOutage, RunsInFlightNeitherEndNorExtendIt) {
  fill(queue_, 10);
  Held in_flight;
  ASSERT_EQ(queue_.try_get_many(in_flight, 3), 3U);
  in_flight[0].finish(Result::unavailable());
  clock_.advance(5ms);
  in_flight[1].finish(Result::done());
  in_flight[2].finish(Result::unavailable());
  EXPECT_EQ(probes_until(queue_, clock_, 40ms), (Times{12, 32}));
}

TEST_P(QueueOutage, AProbeThatEndsInAnyOtherWayEndsIt) {
  const std::vector<std::function<void(Claim<int>)>> endings{
      [](Claim<int> probe) { probe.finish(Result::done()); },
      [](Claim<int> probe) { probe.finish(Result::retry()); },
      [](Claim<int> probe) { probe.finish(Result::after(1s)); },
      [](Claim<int> probe) { probe.finish(Result::give_up()); },
      [](Claim<int> probe) { probe.done(); },
      [&](Claim<int> probe) { queue_.cancel(probe.key()); },
      [&](Claim<int> probe) { queue_.add(probe.key(), kSupersede); },
      [&](Claim<int> probe) { queue_.forget(probe.key()); }};
  for (const auto& end : endings) {
    fill(queue_, 10);
    next().finish(Result::unavailable());
    Claim<int> probe = next();
    EXPECT_TRUE(queue_.stats().in_outage);
    end(std::move(probe));
    EXPECT_FALSE(queue_.stats().in_outage);
    EXPECT_GE(serve(2s, 0), 9);
  }
}

TEST_P(QueueOutage, AKeyThatAlwaysSaysUnavailableStarvesNoOther) {
  queue_.add(0, labels(0));
  serve(3s, 1);
  for (int key = 1; key <= 1000; ++key) queue_.add(key, labels(key));
  EXPECT_EQ(serve(2s, 1), 1000);

  // From now on, others do not wait for it at all, however often it is added.
  for (int key = 1; key <= 200; ++key) {
    queue_.add(0, labels(0));
    queue_.add(key, labels(key));
    ASSERT_EQ(serve(3ms, 1), 1) << key;
  }
  EXPECT_EQ(queue_.failures(0), 0U);
  serve(1100ms, 0);
  EXPECT_EQ(gauges(queue_), Gauges{}) << "the key did not run once it could succeed";
}

TEST_P(QueueOutage, SeveralSuchKeysStarveNoOtherAndDoNotSpin) {
  fill(queue_, 1000);
  EXPECT_EQ(serve(10s, 4), 996);
  EXPECT_FALSE(queue_.stats().in_outage);
  EXPECT_LE(wasted_, 60);
}

TEST_P(QueueOutage, TooManySuchKeysToWaitAloneStillStarveNoOther) {
  constexpr int kBadKeys = 12;
  fill(queue_, kBadKeys);
  int served = 0;
  for (int key = kBadKeys; key < kBadKeys + 20; ++key) {
    queue_.add(key, labels(key));
    served += serve(500ms, kBadKeys);
  }
  EXPECT_EQ(served + serve(40s, kBadKeys), 20);
}

TEST_P(QueueOutage, ASecondOutageStartsFromTheShortestBackoff) {
  fill(queue_, 10);
  serve(3s, 10);
  EXPECT_EQ(serve(997ms, 0), 10);
  fill(queue_, 10);
  EXPECT_EQ(probes_until(queue_, clock_, 4040ms), (Times{4001, 4011, 4031}));
}

TEST_P(QueueOutage, ABackendThatFailsAgainAfterOneSuccessIsHeldToProbesAgain) {
  fill(queue_, 1000);
  serve(3s, 1000);
  next().finish(Result::done());
  wasted_ = 0;
  serve(6s, 1000);
  EXPECT_TRUE(queue_.stats().in_outage);
  EXPECT_LE(wasted_, 30);
  EXPECT_EQ(serve(1100ms, 0), 999);
}

TEST_P(QueueOutage, RetryAllLetsOneProbeStartNow) {
  fill(queue_, 10);
  next().finish(Result::unavailable().not_before(1h));
  EXPECT_EQ(queue_.retry_all(), 0U);
  const Claim<int> probe = take(queue_);
  queue_.retry_all();
  EXPECT_FALSE(queue_.try_get());
}

TEST_P(QueueOutage, ItOutlastsTheCancellingOfEveryKey) {
  fill(queue_, 1);
  next().finish(Result::unavailable());
  queue_.cancel(0);
  clock_.advance(1h);
  EXPECT_FALSE(queue_.try_get());
  fill(queue_, 5);
  Claim<int> probe = take(queue_);
  EXPECT_FALSE(queue_.try_get());
  probe.finish(Result::done());
  EXPECT_EQ(drain(queue_).size(), 4U);
}

TEST_P(QueueOutage, AfterShutdownEachKeyGetsOneProbeAtTheSamePace) {
  fill(queue_, 3);
  next().finish(Result::unavailable());
  queue_.shutdown();
  EXPECT_EQ(probes_until(queue_, clock_, 1s), (Times{12, 32, 72}));
  EXPECT_FALSE(queue_.get());
}

class OutagePace : public testing::Test {
 protected:
  OutagePace() { queue_.add_many(keys_from(0, 5)); }

  ManualClock clock_;
  Queue<int> queue_{{.clock = &clock_}};
};

TEST_F(OutagePace, ProbesAreSpacedFromTheStartOfTheLast) {
  take(queue_).finish(Result::unavailable());
  Claim<int> probe = take_in_time(queue_, clock_);
  clock_.advance(15ms);
  probe.finish(Result::unavailable());
  probe = take_in_time(queue_, clock_);
  EXPECT_EQ(millis(clock_), 30);
  clock_.advance(1h);
  EXPECT_FALSE(queue_.try_get());
  probe.finish(Result::unavailable());
  EXPECT_TRUE(queue_.try_get());
}

TEST_F(OutagePace, NotBeforeIsAFloorForTheNextProbe) {
  take(queue_).finish(Result::unavailable().not_before(500ms));
  take_in_time(queue_, clock_).finish(Result::unavailable().not_before(-1s));
  EXPECT_EQ(millis(clock_), 500);
  take_in_time(queue_, clock_).finish(Result::unavailable().not_before(std::chrono::hours::max()));
  EXPECT_EQ(millis(clock_), 520);
  clock_.advance(10'000h);
  EXPECT_FALSE(queue_.try_get());
  queue_.retry_all();
  EXPECT_EQ(drain(queue_).size(), 5U);
}

TEST_F(OutagePace, AKeyThatSaysItAgainAfterTheOutageIsDelayedAlone) {
  take(queue_).finish(Result::unavailable());
  take_in_time(queue_, clock_).finish(Result::done());
  run_next(queue_, 3);
  for (const auto delay : {10ms, 20ms, 40ms}) {
    take(queue_).finish(Result::unavailable().because("no route"));
    EXPECT_FALSE(queue_.stats().in_outage);
    EXPECT_EQ(fields(queue_.inspect(0)), fields({.state = KeyPhase::delayed,
                                                 .due = clock_.now() + delay,
                                                 .last_error = "no route"}));
    EXPECT_TRUE(fires_after(queue_, clock_, delay));
  }
}

TEST_F(OutagePace, RetryAllEndsTheDelayOfAKeyThatWaitsAlone) {
  take(queue_).finish(Result::unavailable());
  take_in_time(queue_, clock_).finish(Result::done());
  run_next(queue_, 3);
  take(queue_).finish(Result::unavailable().not_before(1h));
  EXPECT_EQ(info(queue_, 0).due, clock_.now() + 1h);
  EXPECT_EQ(queue_.retry_all(), 1U);
  EXPECT_EQ(drain(queue_), Ints{0});
}

TEST_F(OutagePace, TheFirstProbeIsTheNextKeyAndThenPrioritiesTakeTurns) {
  take(queue_).finish(Result::unavailable());
  queue_.add(10, kLow);
  queue_.add(20, kHigh);
  Ints probes;
  for (int probe = 0; probe < 3; ++probe) {
    Claim<int> claim = take_in_time(queue_, clock_);
    probes.push_back(claim.key());
    claim.finish(Result::unavailable());
  }
  EXPECT_EQ(probes, (Ints{20, 1, 10}));
}

TEST_F(OutagePace, WithPriorityAppliesAndAnAddDuringTheRunGivesNoSecondRun) {
  Claim<int> claim = take(queue_);
  queue_.add(0);
  claim.finish(Result::unavailable().with_priority(Priority::high));
  clock_.advance(10ms);
  EXPECT_EQ(drain(queue_), keys_from(0, 5));
}

TEST(FlappingBackend, KeysThatWereAllInFlightAreHeldToProbesAgain) {
  ManualClock clock;
  Queue<int> queue({.clock = &clock});
  queue.add_many(keys_from(0, 1000));
  for (Claim<int>& claim : hold_all(queue)) claim.finish(Result::unavailable());
  take_in_time(queue, clock).finish(Result::done());
  EXPECT_LE(probes_until(queue, clock, 6s).size(), 30U);
  EXPECT_TRUE(queue.stats().in_outage);
}

TEST(OutageOptions, TheBackoffIsTheUsersToChoose) {
  ManualClock clock;
  Queue<int> queue({.clock = &clock, .outage_backoff = Backoff::fast_slow(3ms, 50ms, 2)});
  queue.add(1);
  EXPECT_EQ(probes_until(queue, clock, 110ms), (Times{0, 3, 6, 56, 106}));
}

TEST(OutageOptions, ABackoffThatThrowsIsLoggedAndProbesGoOn) {
  const CapturedLog log;
  ManualClock clock;
  const auto broken = [](std::uint32_t) -> std::chrono::nanoseconds {
    throw std::runtime_error("broken");
  };
  Queue<int> queue({.clock = &clock, .outage_backoff = Backoff::custom(broken)});
  queue.add(1);
  EXPECT_EQ(probes_until(queue, clock, 20ms), (Times{0, 5, 15}));
  EXPECT_EQ(log.records().size(), 3U);
}

TEST(OutageOptions, AProbeObeysTheRateAndTheCaps) {
  ManualClock clock;
  Queue<int> slow({.clock = &clock, .dispatch_rate = {.per_second = 10}});
  slow.add(1);
  EXPECT_EQ(probes_until(slow, clock, 250ms), (Times{0, 100, 200}));

  Queue<int> capped({.clock = &clock, .max_running = {.tenant = 1}});
  capped.add_many(Ints{1, 2}, {.tenant = "a"});
  Claim<int> in_flight = take(capped);
  capped.add(3, {.tenant = "b"});
  take(capped).finish(Result::unavailable());
  capped.cancel(3);
  clock.advance(1s);
  EXPECT_FALSE(capped.try_get());
  in_flight.finish(Result::done());
  EXPECT_EQ(drain(capped), Ints{2});
}

TEST(OutageOptions, AHighKeyIsNotEveryProbeUnderStrictPriorityAndASlowRate) {
  ManualClock clock;
  Queue<int> queue(
      {.clock = &clock, .strict_priority = true, .dispatch_rate = {.per_second = 0.5}});
  queue.add(0, kHigh);
  queue.add(1, kLow);
  for (int run = 0; run < 2; ++run) take_in_time(queue, clock).finish(Result::unavailable());
  EXPECT_EQ(take_in_time(queue, clock).key(), 1);
}

TEST(OutageOptions, TheKeyKeepsItsPlaceUnderMaxKeys) {
  Queue<int> queue({.max_keys = 1});
  queue.add(1);
  take(queue).finish(Result::unavailable());
  EXPECT_EQ(queue.add(2), Added::full);
  EXPECT_EQ(must(queue.get_for(kPatience)).key(), 1);
}

// Nothing but the queue's own timers and wake-ups moves these consumers, so a lost one hangs.
TEST_P(QueueOutage, BlockedConsumersServeEveryKeyThroughManyOutages) {
  constexpr int kKeys = rounds(2000, 400);
  QueueOptions real_time = options({.outage_backoff = Backoff::exponential(100us, 1ms)});
  real_time.clock = nullptr;
  Queue<int> queue(real_time);
  std::vector<int> successes(kKeys);
  std::atomic<int> calls{0};
  std::atomic<int> left{kKeys};
  const auto consume = [&] {
    while (std::optional<Claim<int>> claim = queue.get()) {
      const bool down = calls++ % 50 < 6;
      if (!down) ++successes.at(static_cast<std::size_t>(claim->key()));
      claim->finish(down ? Result::unavailable() : Result::done());
      if (!down && --left == 0) queue.shutdown();
    }
  };
  {
    const std::array consumers{std::jthread(consume), std::jthread(consume), std::jthread(consume)};
    for (int key = 0; key < kKeys; ++key) queue.add(key, labels(key));
  }
  EXPECT_EQ(successes, std::vector<int>(kKeys, 1));
  EXPECT_EQ(queue.stats().unavailable, static_cast<std::uint64_t>(calls - kKeys));
  EXPECT_EQ(queue.stats().retries, 0U);
}

}  // namespace
}  // namespace reconq::test
