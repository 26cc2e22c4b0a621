// Starting, waiting for sync, removing handlers and stopping, from outside and from handlers.
#include <atomic>
#include <future>
#include <stdexcept>
#include <thread>

#include "informer/support.hpp"
#include "support/runs.hpp"

namespace reconq::test {
namespace {

using Life = InformerTest;

/// Whether `call` is still waiting once nothing else can move.
template <class T>
bool still_waits(const std::future<T>& call) {
  await_others_asleep();
  return call.wait_for(0s) == std::future_status::timeout;
}

TEST_F(Life, BadArgumentsAreRejectedByName) {
  EXPECT_TRUE(rejects("source", [] { const PodInformer bad(nullptr); }));
  EXPECT_TRUE(
      rejects("healthy_after", [&] { const PodInformer bad(tap, {.healthy_after = -1s}); }));
  EXPECT_TRUE(rejects("resync_period", [&] { informer.add_handler({}, {.resync_period = -1s}); }));
  EXPECT_TRUE(rejects("delivery", [&] { informer.add_handler({.delivery = Delivery{9}}); }));
  EXPECT_EQ(informer.stats().handlers, 0);
}

TEST_F(Life, StartsOnce) {
  start_with();
  EXPECT_THROW(informer.start(), std::logic_error);
}

TEST_F(Life, StopsAnyNumberOfTimesAndThenRunsNothing) {
  informer.add_handler(journal.handler(Delivery::queued), {.resync_period = 1s});
  informer.stop();
  informer.stop();
  informer.start();
  EXPECT_THROW(informer.add_handler({}), std::logic_error);
  EXPECT_FALSE(informer.wait_for_sync());
  EXPECT_EQ(informer.stats().handlers, 0);
}

TEST_F(Life, AnEmptySnapshotSyncs) {
  const Registration registration = informer.add_handler(journal.handler(Delivery::queued));
  auto synced = std::async(std::launch::async, [&] { return informer.wait_for_sync(); });
  informer.start();
  EXPECT_TRUE(still_waits(synced));
  EXPECT_FALSE(informer.has_synced() || registration.has_synced());
  sink().replace({});
  EXPECT_TRUE(synced.get());
  EXPECT_TRUE(informer.has_synced() && registration.has_synced());
}

TEST_F(Life, WaitingForSyncEndsAtATimeoutAStopTokenOrStop) {
  informer.start();
  EXPECT_FALSE(informer.wait_for_sync({}, -1s));
  EXPECT_FALSE(informer.wait_for_sync({}, 1ms));
  std::stop_source cancel;
  auto cancelled =
      std::async(std::launch::async, [&] { return informer.wait_for_sync(cancel.get_token()); });
  auto stopped = std::async(std::launch::async, [&] { return informer.wait_for_sync({}, 1h); });
  EXPECT_TRUE(still_waits(cancelled));
  cancel.request_stop();
  EXPECT_FALSE(cancelled.get());
  EXPECT_TRUE(still_waits(stopped));
  informer.stop();
  EXPECT_FALSE(stopped.get());
}

TEST_F(Life, WaitingForSyncIgnoresHandlersThatAreAddedLaterOrRemoved) {
  Gate later;
  const Registration awaited = informer.add_handler(gated_handler());
  start_with({{"gate", pod(1)}});
  gate.await_arrival();
  auto synced = std::async(std::launch::async, [&] { return informer.wait_for_sync(); });
  EXPECT_TRUE(still_waits(synced));
  informer.add_handler({.on_add = [&](const auto&) { later.pass(); }});
  auto removed = std::async(std::launch::async, [&] { informer.remove_handler(awaited); });
  EXPECT_TRUE(synced.get());
  gate.open();
  later.open();
  removed.get();
  EXPECT_FALSE(awaited.has_synced());
  informer.stop();
}

TEST_F(Life, ARegistrationMeansNothingToAnotherInformerAndOutlivesItsOwn) {
  informer.add_handler({});
  const Registration foreign = PodInformer(tap).add_handler({});
  informer.remove_handler(foreign);
  EXPECT_FALSE(foreign.has_synced());
  EXPECT_EQ(informer.stats().handlers, 1);
}

/// The handler is held in the first of two initial adds.
class Held : public testing::TestWithParam<Delivery> {
 protected:
  void start(const std::function<void()>& then = [] {}) {
    registration = informer.add_handler({.on_add =
                                             [this, then](const auto&) {
                                               gate.pass();
                                               then();
                                               calls.bump();
                                             },
                                         .delivery = GetParam()});
    source->upsert("a", pod(1));
    source->upsert("b", pod(1));
    informer.start();
    gate.await_arrival();
  }

  Gate gate;
  Counter calls;
  std::optional<Registration> registration;
  std::shared_ptr<MemorySource<std::string, Pod>> source =
      std::make_shared<MemorySource<std::string, Pod>>();
  PodInformer informer{source};
};

INSTANTIATE_TEST_SUITE_P(Either, Held, testing::Values(Delivery::queued, Delivery::direct),
                         [](const auto& test) {
                           return test.param == Delivery::queued ? "queued" : "direct";
                         });

TEST_P(Held, TheStoreHasSyncedButTheWaitsGoOn) {
  start();
  EXPECT_TRUE(informer.has_synced());
  EXPECT_FALSE(registration->has_synced());
  EXPECT_FALSE(informer.wait_settled(1ms));
  auto synced = std::async(std::launch::async, [&] { return informer.wait_for_sync(); });
  EXPECT_TRUE(still_waits(synced));
  gate.open();
  EXPECT_TRUE(synced.get());
  EXPECT_EQ(calls.value(), 2);
}

TEST_P(Held, EachStopWaitsForTheCallAndDropsTheRest) {
  start();
  auto first = std::async(std::launch::async, [&] { informer.stop(); });
  auto second = std::async(std::launch::async, [&] { informer.stop(); });
  EXPECT_TRUE(still_waits(first) && still_waits(second));
  gate.open();
  first.get();
  second.get();
  EXPECT_EQ(calls.value(), 1);
  EXPECT_EQ(informer.stats().dropped, 1);
  EXPECT_FALSE(informer.flush(1h));
  EXPECT_FALSE(registration->has_synced());
}

TEST_P(Held, RemovalWaitsForTheCallAndDropsTheRest) {
  start();
  auto removed = std::async(std::launch::async, [&] { informer.remove_handler(*registration); });
  EXPECT_TRUE(still_waits(removed));
  gate.open();
  removed.get();
  EXPECT_EQ(calls.value(), 1);
  EXPECT_EQ(informer.stats().dropped, 0);
}

TEST_P(Held, AFlushWaitsForTheCallAndTheRest) {
  start();
  EXPECT_FALSE(informer.flush(1ms));
  auto flushed =
      std::async(std::launch::async, [&] { return informer.flush(1h) ? calls.value() : -1; });
  EXPECT_TRUE(still_waits(flushed));
  gate.open();
  EXPECT_EQ(flushed.get(), 2);
}

TEST_P(Held, ItMayStopTheInformer) {
  start([&] { informer.stop(); });
  gate.open();
  EXPECT_FALSE(informer.wait_for_sync());
  informer.stop();
  EXPECT_EQ(calls.value(), 1);
  EXPECT_EQ(informer.stats().dropped, 1);
}

TEST_P(Held, ItMayRemoveItselfAndIsThenDestroyedUnasked) {
  std::promise<void> destroyed;
  start([this, captured = std::shared_ptr<void>(nullptr, [&](void*) { destroyed.set_value(); })] {
    informer.remove_handler(*registration);
  });
  gate.open();
  EXPECT_EQ(destroyed.get_future().wait_for(kPatience), std::future_status::ready);
  EXPECT_EQ(calls.value(), 1);
  informer.stop();
}

TEST_F(Life, TwoHandlersMayRemoveEachOtherAndStopAtOnce) {
  std::latch all(3);
  std::vector<Registration> registrations;
  for (const std::size_t other : {1U, 0U}) {
    registrations.push_back(informer.add_handler({.on_add = [&, other](const auto&) {
      all.arrive_and_wait();
      informer.remove_handler(registrations[other]);
      informer.stop();
      journal.write("returned");
    }}));
  }
  start_with({{"a", pod(1)}});
  all.count_down();
  EXPECT_EQ(journal.take(2).size(), 2);
  informer.stop();
}

TEST_F(Life, AQueuedHandlerMayAddAnother) {
  informer.add_handler({.on_add = [&](const auto&) { informer.add_handler(journal.handler()); }});
  start_with({{"a", pod(1)}});
  EXPECT_EQ(events(), Lines{"add a 1 initial"});
}

TEST_F(Life, AFlushEndsThoughTheHandlerNeverCatchesUp) {
  std::atomic<int> version = 1;
  const Registration registration =
      informer.add_handler({.on_update = [&](const auto&) { sink().upsert("a", pod(++version)); }});
  start_with({{"a", pod(0)}});
  events();
  sink().upsert("a", pod(1));
  EXPECT_TRUE(informer.flush(kPatience));
  EXPECT_GT(version, 1);
  EXPECT_FALSE(informer.wait_settled(1ms));
  informer.remove_handler(registration);  // A stop would take the sink away from under it.
}

}  // namespace
}  // namespace reconq::test
