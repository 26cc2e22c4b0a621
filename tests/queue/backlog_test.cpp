// for_each and retry_all: the calls that walk the live keys.
#include <array>
#include <atomic>
#include <cstddef>
#include <stdexcept>
#include <thread>
#include <vector>

#include "support/backlog.hpp"
#include "support/keys.hpp"

namespace reconq::test {
namespace {

class Backlog : public UnderPolicy {
 protected:
  Claim<int> start(int key) {
    queue_.add(key, labels(key, 1));
    return take_in_time(queue_, clock_);
  }

  Queue<int> queue_{options({.backoff = Backoff::exponential(1h, 10h)})};
};

INSTANTIATE_TEST_SUITE_P(, Backlog, every_policy(), testing::PrintToStringParamName());

TEST_P(Backlog, ForEachSaysWhatInspectSaysOfEachLiveKey) {
  EXPECT_EQ(backlog_of(queue_), FieldsByKey{});
  start(10).finish(Result::done());
  start(0).finish(Result::retry().because("refused"));
  queue_.add_rate_limited(1, labels(1));
  queue_.add(1, {.deadline = Deadline::replace, .reset_backoff = true});
  take_in_time(queue_, clock_).finish(Result::after(1h));
  const Claim<int> running = start(2);
  queue_.add(2, labels(2, 8));
  queue_.add(3, labels(3, 4));
  queue_.restore(4, {.state = KeyPhase::failed, .failures = 2});
  queue_.add(11, labels(11));
  queue_.cancel(11);

  FieldsByKey expected;
  for (int key = 0; key < 5; ++key) expected[key] = fields(info(queue_, key));
  EXPECT_EQ(backlog_of(queue_), expected);
}

TEST_P(Backlog, RetryAllEndsEachBackoffAndNoOtherDelay) {
  for (int key = 0; key < 300; ++key) {
    if (key % 3 == 0) start(key).finish(Result::retry().not_before(5h).because("refused"));
    if (key % 3 == 1) queue_.add_rate_limited(key, labels(key));
    if (key % 3 == 2) queue_.add_after(key, 1h, labels(key));
  }
  KeyInfo expected = info(queue_, 0);
  const Stats before = queue_.stats();
  EXPECT_EQ(queue_.retry_all(), 200U);
  EXPECT_EQ(queue_.retry_all(), 0U);
  EXPECT_EQ(gauges(queue_), (Gauges{.ready = 200, .delayed = 100, .tracked = 300}));
  EXPECT_EQ(queue_.stats().retries, before.retries);
  expected.state = KeyPhase::ready;
  expected.due.reset();
  EXPECT_EQ(fields(queue_.inspect(0)), fields(expected));

  EXPECT_EQ(drain(queue_).size(), 200U);
  clock_.advance(10h);
  EXPECT_EQ(drain(queue_).size(), 100U) << "a backoff that was ended still fired";
}

TEST_P(Backlog, AFailureAfterRetryAllBacksOffForLonger) {
  start(0).finish(Result::retry());
  queue_.retry_all();
  take(queue_).finish(Result::retry());
  EXPECT_EQ(info(queue_, 0).due, clock_.now() + 2h);
}

TEST_P(Backlog, RetryAllOwesARunningKeyOneMoreRun) {
  Claim<int> claim = start(0);
  queue_.add_rate_limited(0);
  EXPECT_EQ(queue_.retry_all(), 1U);
  EXPECT_FALSE(queue_.try_get());
  claim.finish(Result::done());
  EXPECT_EQ(drain(queue_), Ints{0});
  EXPECT_EQ(gauges(queue_), Gauges{});
}

TEST_P(Backlog, AfterShutdownRetryAllDoesNothingAndForEachStillLists) {
  start(0).finish(Result::retry());
  queue_.add(1, labels(1));
  queue_.shutdown();
  EXPECT_EQ(queue_.retry_all(), 0U);
  EXPECT_EQ(backlog_of(queue_).at(1), fields(queue_.inspect(1)));
  EXPECT_EQ(drain(queue_), Ints{1});
}

TEST(RetryAll, ItWakesAsManyConsumersAsItHasKeysFor) {
  Queue<int> queue({.backoff = Backoff::exponential(1h, 1h)});
  std::array<std::optional<Claim<int>>, 3> claims;
  {
    std::vector<std::jthread> consumers;
    for (std::optional<Claim<int>>& claim : claims) {
      queue.add_rate_limited(static_cast<int>(consumers.size()));
      consumers.emplace_back([&] { claim = queue.get_for(kPatience); });
    }
    EXPECT_EQ(queue.retry_all(), 3U);
  }
  EXPECT_EQ(queue.stats().running, 3U);
}

TEST(RetryAll, RacingCallsEndEachBackoffOnce) {
  constexpr int kKeys = rounds(20'000, 2'000);
  Queue<int> queue({.backoff = Backoff::exponential(1h, 1h)});
  for (int key = 0; key < kKeys; ++key) queue.add_rate_limited(key);
  std::atomic<std::size_t> ended{0};
  {
    const std::jthread first([&] { ended += queue.retry_all(); });
    const std::jthread second([&] { ended += queue.retry_all(); });
  }
  EXPECT_EQ(ended, std::size_t{kKeys});
  EXPECT_EQ(drain(queue).size(), std::size_t{kKeys});
}

TEST(ForEach, TheVisitorMayMakeAnyCall) {
  constexpr int kKeys = 2000;
  ManualClock clock;
  Queue<int> queue({.clock = &clock});
  for (int key = 0; key < kKeys; ++key) queue.add_after(key, 10h);
  Ints visits(kKeys);
  queue.for_each([&](int key, const KeyInfo&) {
    if (key >= kKeys) return;
    ++visits.at(static_cast<std::size_t>(key));
    if (key % 16 != 0) queue.cancel(key);
    for (int more = 1; more <= 5; ++more) queue.add(key + more * kKeys);
    if (key % 500 != 0) return;
    drain(queue);
    clock.advance(1s);
    queue.retry_all();
    EXPECT_TRUE(backlog_of(queue).contains(0));
  });
  EXPECT_EQ(visits, Ints(kKeys, 1));
}

TEST(ForEach, AnExceptionFromTheVisitorOrFromAKeysCopyEndsOnlyTheWalk) {
  const long alive = TrackedKey::alive();
  {
    Queue<TrackedKey> queue;
    for (int id = 0; id < 100; ++id) queue.add(TrackedKey(id));
    const auto refuse = [](const TrackedKey&, const KeyInfo&) { throw std::domain_error("stop"); };
    EXPECT_THROW(queue.for_each(refuse), std::domain_error);
    TrackedKey::arm(TrackedKey::Fault::copy, 10);
    EXPECT_THROW(queue.for_each([](const TrackedKey&, const KeyInfo&) {}), TrackedKey::Error);
    TrackedKey::arm(TrackedKey::Fault::none);
    EXPECT_EQ(drain(queue).size(), 100U);
  }
  EXPECT_EQ(TrackedKey::alive(), alive);
}

TEST(ForEach, AVisitorThatBlocksStopsNoOtherThread) {
  Queue<int> queue;
  queue.add(-1);
  bool first = true;
  queue.for_each([&](int, const KeyInfo&) {
    if (!std::exchange(first, false)) return;
    std::jthread([&] {
      queue.add_many(keys_from(0, 5000));
      EXPECT_EQ(drain(queue).size(), 5001U);
      queue.add_after(1, 1ms);
      EXPECT_TRUE(queue.get_for(kPatience));
    }).join();
  });
  EXPECT_FALSE(first);
}

// Bursts of other keys make the index grow and shrink, and housekeeping move the keys that stay.
TEST(ForEach, ItMissesNoKeyAndNoErrorWhileOthersComeAndGo) {
  constexpr int kStaying = 200;
  constexpr int kSpacing = 16;
  ManualClock clock;
  Queue<int> queue({.clock = &clock});
  std::atomic<int> staying{0};
  std::atomic<bool> over{false};
  const std::jthread churn([&] {
    for (int burst = 0; burst < rounds(20, 4); ++burst) {
      const int first = burst * kStaying * kSpacing;
      const Ints keys = keys_from(first, kStaying * kSpacing);
      for (const int key : keys) {
        queue.restore(key, {.state = KeyPhase::backing_off,
                            .due = moment(10h),
                            .last_error = std::to_string(key)});
      }
      staying += kStaying;
      for (const int key : keys) {
        if (key % kSpacing != 0) queue.cancel(key);
      }
      for (int step = 0; step < 3; ++step) clock.advance(1s);
    }
    over = true;
  });
  for (bool last = false; !last;) {
    last = over;
    Ints visits(static_cast<std::size_t>(staying));
    queue.for_each([&](int key, const KeyInfo& found) {
      const auto place = static_cast<std::size_t>(key / kSpacing);
      if (key % kSpacing != 0 || place >= visits.size()) return;
      ++visits[place];
      EXPECT_EQ(found.last_error, std::to_string(key));
    });
    ASSERT_EQ(visits, Ints(visits.size(), 1));
  }
}

}  // namespace
}  // namespace reconq::test
