// What calls cost, in counts and not in time. Built for both libraries; only the tiny one has the
// seam that counts mapped bytes and atomic accesses.
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <latch>
#include <numeric>
#include <string>
#include <thread>
#include <vector>

#include <reconq/detail/access.hpp>

#include "support/heap_count.hpp"
#include "support/helpers.hpp"
#include "support/keys.hpp"

#if RECONQ_HAS_SEAM
#include "base/test_seam.hpp"
#include "base/tuning.hpp"
#endif

namespace reconq::test {
namespace {

constexpr int kKeys = RECONQ_HAS_SEAM != 0 ? 4 : 1'000;
constexpr int kRounds = 24;

/// Calls of malloc and operator new. A lane takes a slab block for every few keys and frees
/// another, so of the slabs it checks only that they do not grow.
template <class Key>
std::uint64_t allocations_when_warm(const std::vector<Key>& keys) {
  ManualClock clock;
  Queue<Key> queue({.clock = &clock});
  const auto cycle = [&] {
    for (int round = 0; round < kRounds; ++round) {
      for (const Key& key : keys) queue.add(key);
      for (const Key& key : keys) queue.add(key);
      for (std::size_t i = 0; i < keys.size(); i += 2) {
        take(queue).done();
        must(queue.get()).finish(Result::done());
      }
    }
  };
  cycle();
#if RECONQ_HAS_SEAM
  const std::size_t held = detail::Access::core(queue).read().bytes;
  const std::size_t mapped = detail::seam::mapped_bytes();
  EXPECT_GT(held, 0U) << "the measure does not see the first adds";
  // Enough for a lane that kept its blocks to outgrow a region.
  constexpr int kCycles = 1'000;
#else
  constexpr int kCycles = 1;
#endif
  const std::uint64_t warm = heap_allocations();
  for (int count = 0; count < kCycles; ++count) cycle();
  const std::uint64_t allocations = heap_allocations() - warm;
#if RECONQ_HAS_SEAM
  EXPECT_LE(detail::Access::core(queue).read().bytes, held);
  EXPECT_LE(detail::seam::mapped_bytes(), mapped);
#endif
  return allocations;
}

TEST(Cost, AWarmAddGetAndDoneAllocateNothing) {
  if (RECONQ_SANITIZED != 0) GTEST_SKIP() << "a sanitizer needs malloc for itself";
  Ints integers;
  std::vector<std::string> strings;
  std::vector<TrackedKey> objects;
  const std::uint64_t before = heap_allocations();
  for (int id = 0; id < kKeys; ++id) {
    integers.push_back(id);
    strings.push_back("a-namespace/a-name-too-long-to-be-inline-" + std::to_string(id));
    objects.emplace_back(id);
  }
  ASSERT_GE(heap_allocations(), before + kKeys) << "the count does not see operator new";

  EXPECT_EQ(allocations_when_warm(integers), 0U);
  EXPECT_EQ(allocations_when_warm(strings), 0U);
  EXPECT_EQ(allocations_when_warm(objects), 0U);
}

#if !RECONQ_HAS_SEAM
TEST(Cost, ALongBacklogAllocatesUnderOnceInAThousandCycles) {
  if (RECONQ_SANITIZED != 0) GTEST_SKIP() << "a sanitizer needs malloc for itself";
  Ints keys(20'000);
  std::iota(keys.begin(), keys.end(), 0);
  EXPECT_LT(allocations_when_warm(keys), keys.size() * kRounds / 1'000);
}
#else
std::uint64_t atomic_accesses(const std::function<void()>& call) {
  const std::uint64_t before = detail::seam::atomic_accesses();
  call();
  return detail::seam::atomic_accesses() - before;
}

/// The cost of an empty try_get once `producers` threads, `at_once` at a time, have come and gone.
std::uint64_t empty_poll_after(int producers, int at_once) {
  ManualClock clock;
  Queue<int> queue({.clock = &clock});
  for (int first = 0; first < producers; first += at_once) {
    const int count = std::min(at_once, producers - first);
    std::latch all_added(count);
    std::vector<std::jthread> threads;
    for (int key = first; key < first + count; ++key) {
      threads.emplace_back([&, key] {
        queue.add(key);
        all_added.arrive_and_wait();
      });
    }
  }
  EXPECT_EQ(std::ssize(drain(queue)), producers);
  return atomic_accesses([&] { EXPECT_FALSE(queue.try_get()); });
}

TEST(Cost, IdleProducersSoonStopSlowingAnEmptyTryGet) {
  constexpr int kProducers = 8;
  ManualClock clock;
  Queue<int> queue({.clock = &clock});
  std::latch added(kProducers);
  std::latch measured(1);
  std::vector<std::jthread> threads;
  threads.reserve(kProducers);
  for (int key = 0; key < kProducers; ++key) {
    threads.emplace_back([&, key] {
      queue.add(key);
      added.count_down();
      measured.wait();
    });
  }
  const auto poll = [&] { EXPECT_FALSE(queue.try_get()); };
  added.wait();
  EXPECT_EQ(std::ssize(drain(queue)), kProducers);
  for (std::uint32_t looks = 0; looks < detail::tuning::kEmptyLooks; ++looks) poll();
  const std::uint64_t cost = atomic_accesses(poll);
  measured.count_down();
  threads.clear();
  EXPECT_LE(cost, empty_poll_after(1, 1));
}

TEST(Cost, DeadProducersDoNotSlowAnEmptyTryGet) {
  const int cores = static_cast<int>(std::max(1U, std::thread::hardware_concurrency()));
  const std::uint64_t usual = empty_poll_after(cores, cores);
  EXPECT_LT(empty_poll_after(10'000, 256), 2 * usual);
  EXPECT_LT(empty_poll_after(8, 8), 2 * usual);
}
#endif

}  // namespace
}  // namespace reconq::test
