// Threads and memory, and what happens when an allocation fails.
#include <malloc.h>
#include <sys/resource.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <new>
#include <numeric>
#include <random>
#include <thread>

#include "informer/support.hpp"
#include "support/runs.hpp"

namespace {

std::atomic<std::int64_t> bytes_in_use{0};
// Once this many of the thread's allocations have passed, the next one fails. Negative: none does.
thread_local int allocations_until_failure = -1;

}  // namespace

[[gnu::noinline]] void* operator new(std::size_t size) {
  const bool fail = allocations_until_failure == 0;
  if (allocations_until_failure >= 0) --allocations_until_failure;
  void* block = fail ? nullptr : std::malloc(size);
  if (block == nullptr) throw std::bad_alloc();
  bytes_in_use += static_cast<std::int64_t>(malloc_usable_size(block));
  return block;
}

[[gnu::noinline]] void operator delete(void* block) noexcept {
  bytes_in_use -= static_cast<std::int64_t>(malloc_usable_size(block));
  std::free(block);
}

void operator delete(void* block, std::size_t /*size*/) noexcept { operator delete(block); }

namespace reconq::test {
namespace {

using Resources = InformerTest;

TEST(Threads, StartWithTheInformerAndItsQueuedHandlers) {
  const std::size_t before = other_threads().size();
  PodInformer informer(std::make_shared<MemorySource<std::string, Pod>>());
  informer.add_handler({}, {.resync_period = 1h});
  informer.add_handler({.delivery = Delivery::direct});
  EXPECT_EQ(other_threads().size(), before);
  informer.start();
  ASSERT_TRUE(informer.wait_for_sync());
  EXPECT_EQ(other_threads().size(), before + 5);
  EXPECT_TRUE(others_fall_asleep());
}

/// How often threads went to sleep, for each change, while 16 that began in line made changes.
double sleeps_per_change(PodInformer& informer,
                         const std::function<void(std::string_view)>& change) {
  constexpr int kThreads = 16;
  constexpr int kChanges = 2000;
  const auto sleeps = [] {
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    return static_cast<double>(usage.ru_nvcsw);  // NOLINT(cppcoreguidelines-pro-type-union-access)
  };
  Gate gate;
  informer.add_handler({.on_add = [&](const auto&) { gate.pass(); }, .delivery = Delivery::direct});
  std::vector<std::jthread> threads;
  threads.reserve(kThreads);
  for (int i = 0; i < kThreads; ++i) {
    threads.emplace_back([&, key = std::to_string(i)] {
      for (int done = 0; done < kChanges; ++done) change(key);
    });
  }
  await_others_asleep();
  const double before = sleeps();
  gate.open();
  threads.clear();
  informer.stop();
  return (sleeps() - before) / (kThreads * kChanges);
}

// Taking strict turns costs a sleep for each change, and waking every waiter costs several.
TEST_F(Resources, ThreadsThatShareASinkDoNotSleepForEachChange) {
  start_with();
  const PodPointer object = pod(1);
  const double sleeps = sleeps_per_change(informer, [&](auto key) { sink().upsert(key, object); });
  EXPECT_LT(sleeps, 1);
}

TEST_F(Resources, MemoryGoesBackAfterABurst) {
  constexpr int kCount = 100'000;
  informer.add_index("name", [](std::string_view key, const Pod&) { return key; });
  informer.add_index("node", &Pod::node);
  informer.add_handler({.on_add = [&](const auto&) { gate.pass(); }});
  const PodPointer object = pod(1, "n");
  start_with({{"stays", object}});
  const std::int64_t before = bytes_in_use;
  for (int i = 0; i < kCount; ++i) sink().upsert(std::to_string(i), object);
  EXPECT_GT(bytes_in_use - before, 100 * kCount);
  gate.open();
  events();
  for (int i = 0; i < kCount; ++i) sink().erase(std::to_string(i));
  events();
  clock.advance(1s);
  EXPECT_LT(bytes_in_use - before, 2 * kCount);
}

enum class Emptied : std::uint8_t { by_deletes, by_a_snapshot, behind_a_slow_handler };

class ResidentMemory : public InformerTest, public testing::WithParamInterface<Emptied> {};

INSTANTIATE_TEST_SUITE_P(Each, ResidentMemory,
                         testing::Values(Emptied::by_deletes, Emptied::by_a_snapshot,
                                         Emptied::behind_a_slow_handler),
                         [](const auto& test) {
                           return (Lines{"deletes", "snapshot", "handler"}).at(test.index);
                         });

// The deletes come in random order, so the last few objects are spread over all the pages.
TEST_P(ResidentMemory, GoesBackOnceTheStoreIsEmptied) {
  Ints numbers(50'000);
  std::iota(numbers.begin(), numbers.end(), 0);
  informer.add_index("node", &Pod::node);
  if (GetParam() == Emptied::behind_a_slow_handler) {
    informer.add_handler({.on_delete = [&](const auto&) { gate.pass(); }});
  }
  start_with();
  malloc_trim(0);
  const std::int64_t before = resident_bytes();
  for (const int number : numbers)
    sink().upsert(std::to_string(number), pod(1, std::to_string(number)));
  events();
  const std::int64_t full = resident_bytes() - before;
  const PodPointer pins_the_top_of_the_heap = pod(1, std::string(100, 'n'));
  if (GetParam() == Emptied::by_a_snapshot) {
    sink().replace({});
  } else {
    std::shuffle(numbers.begin(), numbers.end(), std::mt19937(1));
    for (const int number : numbers) sink().erase(std::to_string(number));
  }
  gate.open();
  events();
  clock.advance(1s);
  EXPECT_LT(resident_bytes() - before, full / 4);
}

TEST_F(Resources, ABlockedHandlerDoesNotGrowWithTheObjectsThatComeAndGo) {
  informer.add_handler(gated_handler());
  start_with({{"gate", pod(1)}});
  gate.await_arrival();
  const auto churn = [&](int first, int count) {
    for (int i = first; i < first + count; ++i) {
      sink().upsert(std::to_string(i), pod(i));
      sink().erase(std::to_string(i - 10));
      if (i % 1000 == 0) clock.advance(1s);
    }
  };
  churn(0, 100'000);
  const std::int64_t before = resident_bytes();
  constexpr int kCount = 1'000'000;
  churn(100'000, kCount);
  EXPECT_LT(resident_bytes() - before, 2 * kCount);
  gate.open();
  EXPECT_EQ(events().size(), 10);
}

TEST_F(Resources, ACallThatRunsOutOfMemoryHasNoEffect) {
  int told = 0;
  const auto count = [&](const auto&) { ++told; };
  informer.add_handler(
      {.on_add = count, .on_update = count, .on_delete = count, .delivery = Delivery::direct});
  informer.add_index("tags", &Pod::tags);
  // Enough values that the scratch space for them need not grow below.
  start_with(
      {{"a", pod(1, "n", {"p", "q", "q", "q", "q", "q", "q", "q"})}, {"b", pod(1, "n", {"p"})}});
  const auto state = [&] {
    std::vector<Lines> lists{sorted(informer.store().keys()), {std::to_string(told)}};
    for (const char* tag : {"p", "q", "r", "s"})
      lists.push_back(sorted(informer.store().keys("tags", tag)));
    return lists;
  };
  const auto until_it_works = [&](const std::function<void()>& prepare,
                                  const std::function<void()>& call) {
    const std::vector<Lines> before = state();
    for (int passes = 0;; ++passes) {
      prepare();
      try {
        allocations_until_failure = passes;
        call();
        allocations_until_failure = -1;
        EXPECT_GT(passes, 1);
        return;
      } catch (const std::bad_alloc&) {
        ASSERT_EQ(state(), before) << "after " << passes << " allocations";
      }
    }
  };

  const PodPointer moved = pod(2, "n", {"p", "r"});
  const PodPointer fresh = pod(1, "m", {"r", "s"});
  until_it_works([] {}, [&] { sink().upsert("a", moved); });
  until_it_works([] {}, [&] { sink().upsert("c", fresh); });
  until_it_works([] {}, [&] { informer.add_index("node", &Pod::node); });
  EXPECT_EQ(state(),
            (std::vector<Lines>{{"a", "b", "c"}, {"4"}, {"a", "b"}, {}, {"a", "c"}, {"c"}}));
  EXPECT_EQ(sorted(informer.store().keys("node", "n")), (Lines{"a", "b"}));

  Snapshot<std::string, Pod> snapshot;
  until_it_works([&] { snapshot = snapshot_of({{"d", fresh}}); },
                 [&] { sink().replace(std::move(snapshot)); });
  EXPECT_EQ(state(), (std::vector<Lines>{{"d"}, {"8"}, {}, {}, {"d"}, {"d"}}));
  EXPECT_EQ(errors.take(), Lines{});
}

}  // namespace
}  // namespace reconq::test
