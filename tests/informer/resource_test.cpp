// Threads and memory, and what happens when an allocation fails.
#include <malloc.h>

#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <new>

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
