// Running out of memory at each allocation in turn, and memory after a burst.
#include <malloc.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <new>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "dispatcher/support.hpp"
#include "support/process.hpp"

namespace reconq::test {
namespace {

constexpr std::int64_t kUnlimited = -1;
thread_local std::int64_t allocations_left = kUnlimited;
thread_local bool fail_once = false;
thread_local bool has_failed = false;
thread_local std::int64_t live_bytes = 0;

void* allocate(std::size_t size, std::size_t alignment) noexcept {
  if (allocations_left == 0) {
    has_failed = true;
    if (fail_once) allocations_left = kUnlimited;
    return nullptr;
  }
  if (allocations_left > 0) --allocations_left;
  void* block = nullptr;
  if (posix_memalign(&block, alignment, size) != 0) return nullptr;
  live_bytes += static_cast<std::int64_t>(malloc_usable_size(block));
  return block;
}

void* allocate_or_throw(std::size_t size, std::size_t alignment) {
  void* block = allocate(size, alignment);
  if (block == nullptr) throw std::bad_alloc();
  return block;
}

[[gnu::noinline]] void release(void* block) noexcept {
  live_bytes -= static_cast<std::int64_t>(malloc_usable_size(block));
  std::free(block);
}

}  // namespace
}  // namespace reconq::test

void* operator new(std::size_t size) { return reconq::test::allocate_or_throw(size, 16); }
void* operator new(std::size_t size, const std::nothrow_t& /*tag*/) noexcept {
  return reconq::test::allocate(size, 16);
}
void* operator new(std::size_t size, std::align_val_t alignment) {
  return reconq::test::allocate_or_throw(size, static_cast<std::size_t>(alignment));
}
void* operator new(std::size_t size, std::align_val_t alignment,
                   const std::nothrow_t& /*tag*/) noexcept {
  return reconq::test::allocate(size, static_cast<std::size_t>(alignment));
}
void operator delete(void* block) noexcept { reconq::test::release(block); }
void operator delete(void* block, std::size_t /*size*/) noexcept { reconq::test::release(block); }
void operator delete(void* block, std::align_val_t /*alignment*/) noexcept {
  reconq::test::release(block);
}
void operator delete(void* block, std::size_t /*size*/, std::align_val_t /*alignment*/) noexcept {
  reconq::test::release(block);
}

namespace reconq::test {
namespace {

/// Its copy and its merge allocate. It fails its first attempt.
struct Bulky {
  static constexpr std::string_view type = "a type with a name too long to be stored inline";

  std::string content = std::string(100, 'x');

  void execute(AsyncCall handle) const {
    if (handle.context().failures() != 0) handle.finish(Result::done());
  }
  void merge(const Bulky& older) { content += older.content; }
  void sync(Letters& object) { content = object; }
  [[nodiscard]] bool is_no_op() const { return content.empty(); }
};

struct Light {
  static constexpr std::string_view type = "light";

  static Result execute(Context& /*context*/) { return Result::done(); }
};

struct Ledger {
  std::array<int, 32> added{};
  std::array<int, 32> outcomes{};
  std::size_t calls = 0;
};

void survive(const auto& step) {
  try {
    step();
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the ledger shows any effect.
  }
}

void play(Dispatcher<std::string, Letters>& subject, ManualClock& clock, Ledger& ledger) {
  const auto add = [&]<class Call>(std::string_view key) {
    const std::size_t id = ledger.calls++;
    survive([&] {
      subject.add(key, Call(), [&, id](const CallOutcome&) { ++ledger.outcomes.at(id); });
      ledger.added.at(id) = 1;
    });
  };
  const std::string_view first = "a key that is too long to be stored inline";
  for (int round = 0; round < 3; ++round) {
    add.operator()<Bulky>(first);
    add.operator()<Bulky>(first);
    add.operator()<Light>(first);
    add.operator()<Bulky>(first);
    add.operator()<Bulky>("second");
    add.operator()<Light>("third");
    add.operator()<Light>("one too many");
    survive([&] { (void)subject.sync_object(first, Letters(50, 'y')); });
    survive([&] { (void)subject.sync_object("second", ""); });
    survive([&] { subject.run_ready(); });
    clock.advance(1s);
  }
  add.operator()<Light>("left over");
}

TEST(DispatcherMemory, EachAddThatReturnsHasOneOutcomeWhereverMemoryRunsOut) {
  set_log_handler([](const LogRecord& /*record*/) {});
  for (const bool once : {true, false}) {
    for (const bool recovers : {true, false}) {
      std::int64_t allowed = 0;
      do {
        ManualClock clock;
        Ledger ledger;
        std::optional<Dispatcher<std::string, Letters>> subject;
        subject.emplace(DispatcherOptions{.max_retries = 2, .clock = &clock, .max_objects = 3});
        has_failed = false;
        fail_once = once;
        allocations_left = allowed++;
        play(*subject, clock, ledger);
        if (!recovers) subject.reset();
        allocations_left = kUnlimited;
        for (int round = 0; subject && round < 12; ++round) {
          clock.advance(1s);
          subject->run_ready();
        }
        ASSERT_EQ(ledger.outcomes, ledger.added) << "after " << allowed << " allocations";
        ASSERT_TRUE(!subject || subject->stats().objects == 0);
      } while (has_failed);
      EXPECT_GT(allowed, 50);
    }
  }
}

TEST(DispatcherMemory, MemoryGoesBackAfterABurst) {
  constexpr int kObjects = 200'000;
  ManualClock clock;
  Dispatcher<int> subject({.clock = &clock});
  const std::int64_t before = live_bytes;
  for (int key = 0; key < kObjects; ++key) subject.add(key, Light());
  EXPECT_GT(live_bytes - before, 50 * kObjects);
  EXPECT_EQ(subject.run_ready(), std::size_t{kObjects});
  clock.advance(1s);
  EXPECT_LT(live_bytes - before, kObjects);
}

struct Heavy : Light {
  std::string content = std::string(200, 'x');
};

TEST(DispatcherMemory, ResidentMemoryFollowsTheObjectsThatAreLeft) {
  constexpr std::int64_t kObjects = 150'000;
  ManualClock clock;
  Dispatcher<std::int64_t, Letters> subject({.max_retries = 1, .clock = &clock});
  malloc_trim(0);
  const std::int64_t before = resident_bytes();
  for (std::int64_t key = 0; key < kObjects; ++key) subject.add(key, Heavy());
  // It backs off, and keeps the top of the heap in use.
  subject.add(kObjects, Bulky(), [](const CallOutcome& /*outcome*/) {});
  const std::int64_t peak = resident_bytes() - before;
  EXPECT_GT(peak, 300 * kObjects);
  subject.run_ready();
  clock.advance(1s);
  EXPECT_EQ(subject.stats().objects, 1U);
  EXPECT_LT(resident_bytes() - before, peak / 8);
}

}  // namespace
}  // namespace reconq::test
