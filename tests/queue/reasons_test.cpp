// AddOptions::reasons: each run gets those of the adds that it serves.
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <thread>
#include <vector>

#include "support/backlog.hpp"

namespace reconq::test {
namespace {

class Reasons : public UnderPolicy {
 protected:
  Claim<int> next() { return take_in_time(queue_, clock_); }

  /// The reasons of the run after one with reason 1 that ends with `result`, and an add with 2.
  int reasons_after(const Result& result) {
    queue_.add(0, labels(0, 1));
    next().finish(result);
    queue_.add(0, labels(0, 2));
    Claim<int> claim = next();
    const int reasons = claim.reasons();
    claim.finish(Result::done());
    queue_.cancel(0);
    return reasons;
  }

  Queue<int> queue_{options()};
};

INSTANTIATE_TEST_SUITE_P(, Reasons, every_policy(), testing::PrintToStringParamName());

TEST_P(Reasons, MergedAddsCombineAllSixteenBits) {
  for (unsigned bit = 0; bit < 16; ++bit) {
    queue_.add(0, labels(0, static_cast<std::uint16_t>(1U << bit)));
    EXPECT_EQ(info(queue_, 0).reasons, (2U << bit) - 1);
  }
  queue_.add(0);
  const Claim<int> claim = next();
  EXPECT_EQ(claim.reasons(), 0xFFFF);
  EXPECT_EQ(fields(queue_.inspect(0)),
            fields({.state = KeyPhase::running,
                    .priority = labels(0).priority.value_or(Priority::normal),
                    .tenant = std::string(labels(0).tenant)}));
}

TEST_P(Reasons, EveryKindOfAddContributes) {
  queue_.add(0, labels(0, 1));
  queue_.add_after(0, 1h, {.reasons = 2});
  queue_.add_rate_limited(0, {.reasons = 4});
  queue_.add_many(Ints{0}, {.reasons = 8});
  queue_.add(0, {.resync = true, .reasons = 16});
  queue_.add(0, {.deadline = Deadline::latest, .reasons = 32});
  queue_.add(0, {.priority = Priority::high, .reset_backoff = true, .reasons = 64});
  EXPECT_EQ(next().reasons(), 127);
}

TEST_P(Reasons, AddsDuringARunGoToTheNextRun) {
  queue_.add(0, labels(0, 1));
  Claim<int> first = next();
  queue_.add(0, labels(0, 2));
  queue_.add(0, labels(0, 4));
  EXPECT_EQ(first.reasons(), 1);
  EXPECT_EQ(info(queue_, 0).reasons, 6);
  first.finish(Result::done());
  EXPECT_EQ(next().reasons(), 6);
}

TEST_P(Reasons, ARunThatLeavesItsWorkUndonePassesItsOwnOn) {
  EXPECT_EQ(reasons_after(Result::retry()), 3);
  EXPECT_EQ(reasons_after(Result::unavailable()), 3);
  EXPECT_EQ(reasons_after(Result::after(5ms).keeping_failures()), 3);
  EXPECT_EQ(reasons_after(Result::after(0ms).keeping_failures()), 3);
}

TEST_P(Reasons, AnyOtherRunUsesThemUp) {
  EXPECT_EQ(reasons_after(Result::done()), 2);
  EXPECT_EQ(reasons_after(Result::done().keeping_failures()), 2);
  EXPECT_EQ(reasons_after(Result::after(5ms)), 2);
  EXPECT_EQ(reasons_after(Result::after(0ms)), 2);
  EXPECT_EQ(reasons_after(Result::give_up()), 2);
}

TEST_P(Reasons, TheyLastThroughSeveralFailuresAndForget) {
  queue_.add(0, labels(0, 0x8001));
  for (int run = 0; run < 4; ++run) EXPECT_EQ(next().reasons(), 0x8001);  // Dropped, so a retry.
  queue_.forget(0);
  EXPECT_EQ(next().reasons(), 0x8001);
}

TEST_P(Reasons, ASupersededRunPassesItsOwnOn) {
  queue_.add(0, labels(0, 1));
  Claim<int> first = next();
  queue_.add(0, {.supersede = true, .reasons = 2});
  first.finish(Result::done());
  EXPECT_EQ(next().reasons(), 3);
}

TEST_P(Reasons, CancelClearsThoseOfTheKeyAndOfItsRun) {
  queue_.add(0, labels(0, 1));
  Claim<int> first = next();
  queue_.add(0, labels(0, 2));
  queue_.cancel(0);
  queue_.add(0, labels(0, 4));
  first.finish(Result::retry());
  EXPECT_EQ(next().reasons(), 4);
}

TEST_P(Reasons, CancelClearsThoseOfASupersededRun) {
  queue_.add(0, labels(0, 1));
  Claim<int> first = next();
  queue_.add(0, {.supersede = true, .reasons = 2});
  queue_.cancel(0);
  queue_.add(0, labels(0, 4));
  first.finish(Result::retry());
  EXPECT_EQ(next().reasons(), 4);
}

TEST_P(Reasons, AResyncThatMergesIntoABackoffContributes) {
  queue_.add_rate_limited(0, labels(0, 1));
  EXPECT_EQ(queue_.add(0, {.resync = true, .reasons = 2}), Added::merged);
  EXPECT_EQ(next().reasons(), 3);
}

TEST(ReasonsOfAQueue, ARefusedAddLeavesNone) {
  Queue<int> queue({.max_keys = 1});
  queue.add(1);
  EXPECT_EQ(queue.add(2, {.reasons = 1}), Added::full);
  drain(queue);
  queue.add(2, {.reasons = 2});
  queue.shutdown();
  EXPECT_EQ(queue.add(2, {.reasons = 4}), Added::closed);
  EXPECT_EQ(take(queue).reasons(), 2);
}

TEST(ReasonsOfAQueue, AnEarlierRunTakesThoseOfADelayedAdd) {
  ManualClock clock;
  Queue<int> queue({.clock = &clock});
  queue.add_after(1, 1s, {.reasons = 1});
  queue.add(1, {.reasons = 2});
  Claim<int> claim = take(queue);
  EXPECT_EQ(claim.reasons(), 3);
  claim.finish(Result::done());
  clock.advance(1s);
  EXPECT_EQ(take(queue).reasons(), 0);
}

TEST(ReasonsOfAQueue, EachClaimOfABatchHasItsOwnAndKeepsThemWhenMoved) {
  Queue<int> queue;
  for (int key = 0; key < 100; ++key) queue.add(key, {.reasons = static_cast<std::uint16_t>(key)});
  Held claims;
  ASSERT_EQ(queue.try_get_many(claims, 100), 100U);
  for (const Claim<int>& claim : claims) EXPECT_EQ(claim.reasons(), claim.key());
  claims.front() = std::move(claims.back());
  EXPECT_EQ(claims.front().reasons(), 99);
}

// Each producer waits for its bit before it adds again, so a lost bit hangs and a repeated one
// shows.
TEST(ReasonsOfAQueue, RacingAddsEachReachExactlyOneSuccessfulRun) {
  constexpr int kAdds = rounds(500, 100);
  Queue<int> queue({.backoff = Backoff::fast_slow(0s, 0s, 0)});
  std::array<std::atomic<int>, 3> served{};
  const auto consume = [&] {
    for (int run = 0; std::optional<Claim<int>> claim = queue.get(); ++run) {
      if (run % 3 == 0 && claim->reasons() != 0) continue;  // A retry.
      for (std::size_t bit = 0; bit < served.size(); ++bit) {
        if ((claim->reasons() >> bit & 1) == 0) continue;
        ++served.at(bit);
        served.at(bit).notify_one();
      }
      claim->finish(Result::done());
    }
  };
  {
    const std::jthread first(consume);
    const std::jthread second(consume);
    std::vector<std::jthread> producers;
    producers.reserve(served.size());
    for (std::size_t bit = 0; bit < served.size(); ++bit) {
      producers.emplace_back([&, bit] {
        for (int add = 0; add < kAdds; ++add) {
          queue.add(7, {.reasons = static_cast<std::uint16_t>(1U << bit)});
          served.at(bit).wait(add);
        }
      });
    }
    producers.clear();
    queue.shutdown();
  }
  for (const std::atomic<int>& count : served) EXPECT_EQ(count, kAdds);
}

}  // namespace
}  // namespace reconq::test
