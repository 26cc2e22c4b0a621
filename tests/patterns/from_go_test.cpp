// The recipes in docs/from-go.md that combine calls or options.
#include <reconq/queue.hpp>

#include "support/scheduling.hpp"

namespace reconq::test {
namespace {

TEST(FromGo, ClearingPendingDelaysGivesAKeyOneEntry) {
  for (const PendingDelay policy : {PendingDelay::keep, PendingDelay::clear}) {
    ManualClock clock;
    Queue<int> queue({.pending_delay = policy, .clock = &clock});
    queue.add_after(1, 3ms);
    queue.add(1);
    queue.add(2);
    queue.add_after(2, 5ms);
    EXPECT_EQ(runs_until(queue, clock, 10ms),
              (policy == PendingDelay::keep ? Times{0, 0, 3, 5} : Times{0, 0}));
  }
}

TEST(FromGo, ARateLimitedAddWithADelayTakesTheShorter) {
  ManualClock clock;
  Queue<int> queue({.clock = &clock});
  for (const int delay : {2, 9}) {
    queue.add_rate_limited(delay);
    queue.add_after(delay, delay * 1ms);
  }
  EXPECT_EQ(runs_until(queue, clock, 10ms), (Times{2, 5}));
}

TEST(FromGo, ABucketAloneCountsFailuresAndQueuesDoNotShareIt) {
  ManualClock clock;
  const QueueOptions options{.backoff = Backoff::token_bucket(1, 1), .clock = &clock};
  Queue<int> first(options);
  Queue<int> second(options);
  for (Queue<int>* queue : {&first, &second}) {
    queue->add_rate_limited(1);
    EXPECT_EQ(queue->size(), 1U);
    EXPECT_EQ(queue->failures(1), 1U);
  }
}

TEST(FromGo, AnAddDuringARunKeepsALowPriorityAndGoesToTheBack) {
  ManualClock clock;
  Queue<int> queue({.clock = &clock});
  queue.add(1, kLow);
  Claim<int> claim = take(queue);
  EXPECT_EQ(info(queue, 1).priority, Priority::low);
  queue.add(1);
  queue.add(2, kLow);
  EXPECT_EQ(queue.size(), 1U);
  claim.done();
  EXPECT_EQ(info(queue, 1).priority, Priority::low);
  EXPECT_EQ(drain(queue), (Ints{2, 1}));
}

TEST(FromGo, ARefusedRateLimitedAddCountsNoFailure) {
  Queue<int> queue;
  queue.shutdown();
  EXPECT_EQ(queue.add_rate_limited(1), Added::closed);
  EXPECT_EQ(queue.failures(1), 0U);
}

}  // namespace
}  // namespace reconq::test
