// Calls that wait: none waits for its own caller, or starves.
#include <array>
#include <future>
#include <stdexcept>
#include <thread>

#include <reconq/detail/weak_target.hpp>

#include "informer/support.hpp"
#include "informer/writer_lock.hpp"
#include "support/captured_log.hpp"
#include "support/runs.hpp"

namespace reconq::test {
namespace {

/// Informers whose handlers are all in their first call at once, and then each call the next one.
class Ring : public testing::Test {
 protected:
  struct Member {
    std::shared_ptr<MemorySource<int, int>> source = std::make_shared<MemorySource<int, int>>();
    Informer<int, int> informer{source};
    std::optional<Registration> registration;
  };

  /// What the calls returned or threw, sorted.
  Lines each_calls_the_next(Delivery delivery, const std::function<std::string(Member&)>& call) {
    for (std::size_t i = 0; i < members.size(); ++i) {
      const auto on_add = [this, i, call](const AddEvent<int, int>& event) {
        if (event.key != 0) return;
        all_inside.arrive_and_wait();
        try {
          journal.write(call(members.at((i + 1) % members.size())));
        } catch (const std::logic_error&) {
          journal.write("threw");
        }
      };
      members.at(i).source->upsert(0, 0);
      members.at(i).registration =
          members.at(i).informer.add_handler({.on_add = on_add, .delivery = delivery});
    }
    for (Member& member : members) member.informer.start();
    const Lines results = sorted(journal.take(members.size()));
    for (Member& member : members) member.informer.stop();
    return results;
  }

  CapturedLog log;
  Journal journal;
  std::latch all_inside{3};
  std::array<Member, 3> members;
};

TEST_F(Ring, OfStopsEndsBecauseOneDoesNotWait) {
  const auto stop = [](Member& next) { return next.informer.stop(), "returned"; };
  EXPECT_EQ(each_calls_the_next(Delivery::queued, stop), Lines(3, "returned"));
  EXPECT_EQ(log.records().size(), 1);
}

TEST_F(Ring, OfRemovalsEndsBecauseOneDoesNotWait) {
  const auto remove = [](Member& next) {
    return next.informer.remove_handler(*next.registration), "returned";
  };
  EXPECT_EQ(each_calls_the_next(Delivery::direct, remove), Lines(3, "returned"));
  EXPECT_EQ(log.records().size(), 1);
}

TEST_F(Ring, OfWaitsForSyncEndsBecauseOneFails) {
  const auto sync = [](Member& next) { return next.informer.wait_for_sync() ? "true" : "false"; };
  EXPECT_EQ(each_calls_the_next(Delivery::queued, sync), (Lines{"false", "true", "true"}));
}

TEST_F(Ring, OfFlushesEndsBecauseOneFails) {
  const auto flush = [](Member& next) { return next.informer.flush(1h) ? "true" : "false"; };
  EXPECT_EQ(each_calls_the_next(Delivery::queued, flush), (Lines{"false", "true", "true"}));
}

TEST_F(Ring, OfChangesEndsBecauseOneThrows) {
  const auto change = [](Member& next) { return next.source->upsert(1, 1), "changed"; };
  EXPECT_EQ(each_calls_the_next(Delivery::direct, change), (Lines{"changed", "changed", "threw"}));
}

TEST(TwoInformers, MayBothBeStoppedByTheErrorHookThatTheyShare) {
  const CapturedLog log;
  Journal journal;
  std::latch both(2);
  std::array<std::optional<Informer<int, int>>, 2> informers;
  const auto stop_all = [&](const auto&) {
    both.arrive_and_wait();
    for (auto& informer : informers) informer->stop();
    journal.write("returned");
  };
  const auto fail = [](Sink<int, int>&, const std::stop_token&) {
    throw std::runtime_error("401");
  };
  for (auto& informer : informers) {
    informer.emplace(std::make_shared<Scripted<int, int>>(fail),
                     InformerOptions<int, int>{.on_error = stop_all});
  }
  for (auto& informer : informers) informer->start();
  EXPECT_EQ(journal.take(2).size(), 2);
}

using Waits = InformerTest;

TEST_F(Waits, FromAnotherInformersHandlerDoWaitIfTheyCanEnd) {
  informer.add_handler(gated_handler());
  start_with({{"gate", pod(1)}});
  gate.await_arrival();
  const auto source = std::make_shared<MemorySource<int, int>>();
  source->upsert(1, 1);
  Informer<int, int> other(source);
  other.add_handler({.on_add = [&](const auto&) {
    informer.stop();
    journal.write("stopped");
  }});
  other.start();
  await_others_asleep();
  EXPECT_EQ(journal.take(), Lines{});
  gate.open();
  EXPECT_EQ(journal.take(1), Lines{"stopped"});
}

TEST_F(Waits, ADirectHandlerMayStopAnInformerWhoseHandlerWaitsToChangeTheirSource) {
  const CapturedLog log;
  const auto source = std::make_shared<MemorySource<int, int>>();
  source->upsert(0, 0);
  Informer<int, int> first(source);
  Informer<int, int> second(source);
  second.add_handler({.on_add = [&](const auto& event) {
    if (event.key != 0) return;
    gate.pass();
    source->upsert(2, 0);
  }});
  first.add_handler({.on_add =
                         [&](const auto& event) {
                           if (event.key != 1) return;
                           gate.open();
                           await_others_asleep();
                           second.stop();
                         },
                     .delivery = Delivery::direct});
  first.start();
  second.start();
  ASSERT_TRUE(first.wait_for_sync());
  gate.await_arrival();
  source->upsert(1, 0);
  second.stop();
  EXPECT_EQ(first.store().size(), 3);
}

TEST_F(Waits, TwoStopsSeeEachOtherThoughOneIsRetiringAHandler) {
  // A stop asks for its size under the writer lock.
  struct Holding final : detail::cache::Overflow {
    Progress retry(std::size_t) noexcept override { return {}; }
    [[nodiscard]] std::size_t size() const noexcept override { return open.wait(), 0; }
    std::latch open{1};
  };
  const CapturedLog log;
  const auto holding = std::make_shared<Holding>();
  const auto source = std::make_shared<MemorySource<int, int>>();
  source->upsert(1, 1);
  Informer<int, int> other(source);
  const auto stop = [this](auto& stopped) { stopped.stop(), journal.write("returned"); };
  detail::cache::subscribe(informer, [](const auto&) {}, Delivery::direct, {}, holding);
  informer.add_handler({.on_add = [&](const auto&) { gate.pass(), stop(other); }});
  other.add_handler({.on_add = [&](const auto&) { stop(informer); }});
  start_with({{"a", pod(1)}});
  gate.await_arrival();
  other.start();
  await_others_asleep();
  gate.open();
  await_others_asleep();
  holding->open.count_down();
  EXPECT_EQ(journal.take(2), Lines(2, "returned"));
  informer.stop();
}

TEST(WeakTargets, AdmitNoNewUseWhileACutWaits) {
  detail::WeakTarget line;
  Gate gate;
  const std::jthread user([&] { line.use([&] { gate.pass(); }); });
  gate.await_arrival();
  const auto cut = std::async(std::launch::async, [&] { line.cut(); });
  await_others_asleep();
  EXPECT_FALSE(line.use([] {}));
  EXPECT_EQ(cut.wait_for(0s), std::future_status::timeout);
  gate.open();
}

TEST(WriterLocks, GoToAWaiterThoughAnotherThreadKeepsTakingThem) {
  detail::cache::WriterLock lock;
  bool served = false;
  lock.lock();
  const std::jthread waiter([&] {
    const std::lock_guard turn(lock);
    served = true;
  });
  await_others_asleep();
  for (int overtakes = 0; overtakes <= 1024 && !served; ++overtakes) {
    lock.unlock();
    lock.lock();
  }
  EXPECT_TRUE(served);
  lock.unlock();
}

}  // namespace
}  // namespace reconq::test
