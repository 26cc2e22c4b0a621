// What errors cost in memory, and how close oldest_ready comes, with the constants as shipped. Each
// test wants a process of its own, which ctest gives it.
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "support/backlog.hpp"
#include "support/process.hpp"

namespace reconq::test {
namespace {

class ErrorMemory : public testing::Test {
 protected:
  static constexpr int kKeys = 300'000;

  void SetUp() override {
    if (RECONQ_SANITIZED != 0) GTEST_SKIP() << "a sanitizer keeps memory of its own";
  }

  static std::string long_text(int id) { return std::to_string(id).append(max_error_size, 'x'); }

  void fail_all(const std::function<std::string(int)>& error_of) {
    for (int key = 0; key < kKeys; ++key) {
      queue_.add(key);
      take(queue_).finish(Result::retry().because(error_of(key)));
    }
  }

  std::int64_t growth_at_rest() {
    for (int step = 0; step < 3; ++step) clock_.advance(1s);
    return resident_bytes() - baseline_;
  }

  ManualClock clock_;
  Queue<int> queue_{{.backoff = Backoff::exponential(1h, 1h), .clock = &clock_}};
  std::int64_t baseline_ = resident_bytes();
};

TEST_F(ErrorMemory, EqualTextsAreStoredOnce) {
  fail_all([](int) { return ""; });
  const std::int64_t without = growth_at_rest();
  fail_all([](int key) { return long_text(key % 10); });
  EXPECT_LT(growth_at_rest() - without, 12 * kKeys);
  EXPECT_EQ(info(queue_, 13).last_error, long_text(3).substr(0, max_error_size));
}

TEST_F(ErrorMemory, DistinctTextsAreBoundedAndGoWhenTheyAreReplacedOrForgotten) {
  fail_all([](int) { return ""; });
  const std::int64_t without = growth_at_rest();
  fail_all(long_text);
  const std::int64_t texts = growth_at_rest() - without;
  EXPECT_GT(texts, 256 * kKeys);
  EXPECT_LT(texts, 400 * kKeys);

  fail_all([](int) { return "the same"; });
  EXPECT_LT(growth_at_rest() - without, texts / 10);
  fail_all(long_text);
  for (int key = 0; key < kKeys; ++key) queue_.forget(key);
  EXPECT_LT(growth_at_rest() - without, texts / 10);
}

TEST_F(ErrorMemory, ItComesBackHoweverTheKeysEnd) {
  const auto end_with = [&](const Result& result) {
    queue_.retry_all();
    while (std::optional<Claim<int>> claim = queue_.try_get()) claim->finish(result);
  };
  const std::vector<std::function<void()>> endings{[&] { end_with(Result::done()); },
                                                   [&] { end_with(Result::give_up()); },
                                                   [&] {
                                                     end_with(Result::done().keeping_failures());
                                                     clock_.advance(1h);
                                                   },
                                                   [&] {
                                                     for (int key = 0; key < kKeys; ++key)
                                                       queue_.cancel(key);
                                                   }};
  for (const auto& end : endings) {
    fail_all(long_text);
    end();
    EXPECT_LT(growth_at_rest(), 4 * kMegabyte) << "ending " << &end - endings.data();
  }
}

TEST_F(ErrorMemory, AFewSurvivorsKeepLittleAndKeepTheirErrors) {
  fail_all(long_text);
  const std::int64_t peak = growth_at_rest();
  for (int key = 0; key < kKeys; ++key) {
    if (key % 100 != 0) queue_.cancel(key);
  }
  EXPECT_LT(growth_at_rest(), peak / 10);
  for (int key = 0; key < kKeys; key += 100) {
    ASSERT_EQ(info(queue_, key).last_error, long_text(key).substr(0, max_error_size));
  }
}

TEST_F(ErrorMemory, ItStaysFlatWhenOneKeyFailsWithANewTextEachTime) {
  const PeakGrowth peak;
  for (int run = 0; run < 1'000'000; ++run) {
    queue_.add(1);
    take(queue_).finish(Result::retry().because(long_text(run)));
    if (run % 20'000 == 0) clock_.advance(1s);
  }
  EXPECT_LT(peak.bytes(), 20 * kMegabyte);
}

TEST(OldestReadyEstimate, AnOldAgeErrsLowByAnEighthAtMost) {
  ManualClock clock;
  Queue<int> queue({.clock = &clock});
  for (int key = 0; key < 5000; ++key) {
    queue.add(key);
    clock.advance(250ms);
  }
  for (int key = 0; key < 5000; ++key) {
    const auto age = (5000 - key) * 250ms;
    ASSERT_LE(queue.stats().oldest_ready, age);
    ASSERT_GE(queue.stats().oldest_ready, age - age / 8) << key;
    queue.cancel(key);
  }
}

}  // namespace
}  // namespace reconq::test
