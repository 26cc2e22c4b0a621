// A merge or sync that is slow. Every key is in one shard, and there is one worker and one slot.
#include <pthread.h>
#include <sched.h>

#include <atomic>
#include <cstddef>
#include <future>
#include <vector>

#include "dispatcher/support.hpp"
#include "support/process.hpp"

namespace reconq::test {
namespace {

struct OneShard {
  std::size_t operator()(int /*key*/) const noexcept { return 0; }
};

class DispatcherHold : public DispatcherTest {
 protected:
  /// Both return once the thread is in the user's code for object 1, which waits for the gate.
  std::future<Admission> begin_merge(const Patch& call) {
    auto added = std::async(std::launch::async, [this, held = gated(call, Step::merge)] {
      return subject.add(1, held, as("merging"));
    });
    gate.await_entry();
    return added;
  }
  std::future<Letters> begin_sync(const Letters& object) {
    auto synced =
        std::async(std::launch::async, [this, object] { return subject.sync_object(1, object); });
    gate.await_entry();
    return synced;
  }

  Patch gated(const Patch& call, Step step) {
    return probed(call, step, [this] { gate.pass(); });
  }

  /// Of a call for object 1 that has failed once, and whose sync waits for the gate.
  AsyncCall launch_last_attempt() {
    subject.add(1, gated(slow("a"), Step::sync));
    subject.run_ready();
    server.handles.only().finish(Result::retry());
    clock.advance(5ms);
    subject.run_ready();
    return server.handles.only();
  }

  void expect_another_object_to_pass() {
    EXPECT_EQ(subject.sync_object(2, "x"), "x");
    EXPECT_EQ(describe(subject.add_with_future(2, Bind{&server}).get()), "succeeded 1");
  }

  Gate gate;
  Dispatcher<int, Letters, OneShard> subject{
      options({.workers = 1, .max_in_flight = 1, .max_retries = 1})};
};

TEST_F(DispatcherHold, TheWorkerExecutesACallThatIsBeingMergedAndGoesOn) {
  subject.add(1, patch("a"), as("a"));
  auto added = begin_merge(patch("b"));
  subject.start();
  expect_another_object_to_pass();
  gate.open();
  EXPECT_EQ(added.get(), Admission::accepted);
  EXPECT_TRUE(subject.wait_idle(kPatience));
  EXPECT_EQ(server.received.take(), (Lines{"a", "bind", "ab"}));
  EXPECT_EQ(outcomes.take(), (Lines{"a succeeded 1", "merging succeeded 1"}));
}

TEST_F(DispatcherHold, TheWorkerExecutesACallThatIsBeingSyncedAndGoesOn) {
  subject.add(1, gated(patch("a"), Step::sync), as("a"));
  auto synced = begin_sync("xa");
  subject.start();
  expect_another_object_to_pass();
  gate.open();
  EXPECT_EQ(synced.get(), "xa");
  EXPECT_EQ(outcomes.take(), Lines{"a succeeded 1"});
  EXPECT_EQ(subject.stats().objects, 0U);
}

TEST_F(DispatcherHold, AnAsyncCallFinishesDuringAMergeAndFreesItsSlot) {
  subject.start();
  subject.add(1, slow("a"), as("a"));
  AsyncCall running = server.handles.only();
  auto added = begin_merge(patch("b"));
  running.finish(Result::done());
  expect_another_object_to_pass();
  EXPECT_EQ(outcomes.take(), Lines{"a succeeded 1"});
  gate.open();
  EXPECT_EQ(added.get(), Admission::accepted);
  EXPECT_EQ(outcomes.take(1), Lines{"merging succeeded 1"});
}

TEST_F(DispatcherHold, ANoOpIsKeptIfTheOlderCallRanDuringItsMerge) {
  subject.add(1, patch("a"));
  auto added = begin_merge(patch("b", "ab"));
  subject.run_ready();
  gate.open();
  EXPECT_EQ(added.get(), Admission::accepted);
  subject.run_ready();
  EXPECT_EQ(server.received.take(), (Lines{"a", "ab"}));
}

TEST_F(DispatcherHold, ASyncSkipsNothingIfTheCallStartedMeanwhile) {
  subject.add(1, gated(slow("a"), Step::sync), as("a"));
  auto synced = begin_sync("a");
  subject.run_ready();
  gate.open();
  synced.get();
  server.handles.only().finish(Result::after(0ms));
  EXPECT_EQ(subject.run_ready(), 1U);
}

TEST_F(DispatcherHold, AFailureDuringAMergeStillBacksOff) {
  subject.add(1, failing("a"), as("a"));
  auto added = begin_merge(patch("b"));
  subject.run_ready();
  gate.open();
  added.get();
  EXPECT_EQ(outcomes.take(), Lines{"a failed 1"});
  EXPECT_EQ(subject.run_ready(), 0U);
  clock.advance(5ms);
  EXPECT_EQ(subject.run_ready(), 1U);
}

TEST_F(DispatcherHold, ALastFailureDuringAMergeStillDelaysTheNewCall) {
  AsyncCall running = launch_last_attempt();
  auto added = begin_merge(slow("b"));
  running.finish(Result::retry().not_before(40ms));
  gate.open();
  EXPECT_EQ(added.get(), Admission::accepted);
  clock.advance(39ms);
  EXPECT_EQ(subject.run_ready(), 0U);
  clock.advance(1ms);
  subject.run_ready();
  EXPECT_EQ(server.handles.only().context().failures(), 2U);
}

TEST_F(DispatcherHold, AMergeThatOutlastsTheDelayOfALastFailureStillExecutes) {
  AsyncCall running = launch_last_attempt();
  auto added = begin_merge(patch("b"));
  running.finish(Result::retry());
  clock.advance(1s);
  subject.run_ready();
  gate.open();
  added.get();
  subject.run_ready();
  EXPECT_EQ(outcomes.take(), Lines{"merging succeeded 1"});
}

TEST_F(DispatcherHold, ALastFailureDuringASyncLeavesNothingBehind) {
  AsyncCall running = launch_last_attempt();
  auto synced = begin_sync("");
  running.finish(Result::retry());
  gate.open();
  synced.get();
  clock.advance(1s);
  EXPECT_EQ(subject.run_ready(), 0U);
  EXPECT_EQ(subject.stats().objects, 0U);
}

TEST_F(DispatcherHold, AnAddForTheSameObjectWaitsItsTurnAndLosesNothing) {
  subject.add(1, patch("a"));
  auto first = begin_merge(patch("b"));
  auto second = std::async(std::launch::async, [&] { return subject.add(1, patch("c")); });
  EXPECT_TRUE(others_fall_asleep());
  EXPECT_EQ(second.wait_for(0s), std::future_status::timeout);
  gate.open();
  first.get();
  second.get();
  subject.run_ready();
  EXPECT_EQ(server.received.take(), Lines{"abc"});
}

TEST_F(DispatcherHold, AThreadThatSyncsWithoutPauseStarvesNoAdd) {
  constexpr int kSyncs = 20;
  std::atomic<int> syncs{0};  // seq_cst
  // Each hold lasts until the add is waiting for it.
  subject.add(1, probed(patch("a"), Step::sync, [&] {
                if (syncs++ == 0) gate.pass();
                EXPECT_TRUE(others_fall_asleep());
              }));
  auto hog = std::async(std::launch::async, [&] {
    for (int i = 0; i < kSyncs; ++i) (void)subject.sync_object(1, "");
  });
  gate.await_entry();
  auto added = std::async(std::launch::async, [&] {
    // Under this policy, waking it does not preempt the other thread.
    const sched_param none{};
    EXPECT_EQ(pthread_setschedparam(pthread_self(), SCHED_BATCH, &none), 0);
    gate.open();
    subject.add(1, patch("b"));  // Its sync counts nothing.
  });
  added.get();
  hog.get();
  EXPECT_LE(syncs, 2);
}

TEST_F(DispatcherHold, AddsThatWaitForAnObjectGoInOrderOfArrival) {
  subject.add(1, patch("a"));
  std::vector<std::future<Admission>> adds;
  adds.push_back(begin_merge(patch("b")));
  for (const char* letter : {"c", "d", "e", "f", "g", "h"}) {
    adds.push_back(
        std::async(std::launch::async, [this, letter] { return subject.add(1, patch(letter)); }));
    EXPECT_TRUE(others_fall_asleep());
  }
  gate.open();
  adds.clear();
  subject.run_ready();
  EXPECT_EQ(server.received.take(), Lines{"abcdefgh"});
}

TEST_F(DispatcherHold, ACloseWaitsForNoMergeAndTheAddIsRefused) {
  subject.add(1, patch("a"), as("a"));
  auto added = begin_merge(patch("b"));
  EXPECT_TRUE(subject.close(Close::cancel, 0s));
  EXPECT_EQ(subject.add(1, patch("c")), Admission::closed);
  gate.open();
  EXPECT_EQ(added.get(), Admission::closed);
  EXPECT_EQ(outcomes.take(), (Lines{"a closed", "merging closed"}));
  EXPECT_EQ(subject.stats().objects, 0U);
}

/// Notes the C++ object that each member works on.
struct Located {
  static constexpr std::string_view type = "located";

  Server* server;
  const Located** executing;

  void execute(AsyncCall handle) const {
    *executing = this;
    server->handles.put(std::move(handle));
  }
  void merge(const Located& older) const { EXPECT_NE(&older, *executing); }
  void sync(Letters& /*object*/) const { EXPECT_NE(this, *executing); }
};

TEST_F(DispatcherHold, MergeAndSyncNeverSeeTheObjectThatExecutes) {
  const Located* executing = nullptr;
  subject.add(1, Located{&server, &executing});
  subject.run_ready();
  ASSERT_NE(executing, nullptr);
  (void)subject.sync_object(1, "");
  subject.add(1, Located{&server, &executing});
  server.handles.only().finish(Result::done());
  subject.run_ready();
  subject.add(1, Located{&server, &executing});
}

}  // namespace
}  // namespace reconq::test
