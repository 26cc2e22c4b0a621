// No cache line may be written by most of the calls on a busy queue. See docs/scaling.md.
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <optional>
#include <random>
#include <source_location>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include <reconq/manual_clock.hpp>
#include <reconq/queue.hpp>

#include "transfers.hpp"
#include "turns.hpp"

namespace reconq::sharing {
namespace {

// Chance alone gives one of 8 lanes about 9%, and a counter that all threads share has about 65%.
constexpr double kLargeShare = 0.15;

// Threads are numbered with the consumers first.
constexpr std::size_t kConsumers = 32;
constexpr std::size_t kProducers = 32;

// Both span many eras.
constexpr std::size_t kBacklog = 8192;
constexpr std::size_t kMeasuredAdds = 8192;
constexpr std::size_t kWarmUpAdds = 1024;

enum class Load : std::uint8_t {
  backlog,   ///< Consumers stay thousands of keys behind.
  polling,   ///< They keep up, and about half of their calls find nothing.
  merging,   ///< Producers add keys that are ready already.
  delaying,  ///< Producers add keys with a delay.
};

struct OpenCall {
  Transfers* transfers = nullptr;
  std::size_t thread = 0;
};
thread_local OpenCall open_call;

class Workload {
 public:
  Workload(Load load, const QueueOptions& options)
      : load_(load), queue_(options), claims_(kConsumers), turns_(kConsumers + kProducers) {}

  Transfers::Report run() {
    if (load_ == Load::backlog || load_ == Load::merging) {
      while (keys_ < kBacklog) produce(keys_++);
    }
    for (std::size_t i = 0; i < kWarmUpAdds; ++i) cycle();
    transfers_.take_report();
    // Polling needs longer, for each consumer to withdraw the empty lanes several times.
    const std::size_t adds = load_ == Load::polling ? 5 * kMeasuredAdds : kMeasuredAdds;
    for (std::size_t i = 0; i < adds; ++i) cycle();
    queue_.shutdown();
    return transfers_.take_report();
  }

 private:
  void cycle() {
    produce(load_ == Load::merging ? random_() % keys_ : keys_++);
    if (load_ == Load::merging || load_ == Load::delaying) return;
    // A key takes two turns, so two keep the backlog level, and four drain it.
    for (int turn = load_ == Load::backlog ? 2 : 4; turn != 0; --turn) consume();
  }

  void produce(std::size_t number) {
    const std::string key = "default/object-" + std::to_string(number);
    call(kConsumers + (random_() % kProducers), [&] {
      if (load_ == Load::delaying) {
        queue_.add_after(key, std::chrono::seconds(1));
      } else {
        queue_.add(key);
      }
    });
    transfers_.end_operation();
  }

  void consume() {
    const std::size_t thread = random_() % kConsumers;
    std::optional<Claim<std::string>>& claim = claims_[thread];
    const bool finishes = claim.has_value();
    call(thread, [&] {
      if (finishes) {
        claim->done();
        claim.reset();
      } else {
        claim = queue_.try_get();
      }
    });
    // An empty try_get is no operation, so that polling cannot dilute a share.
    if (finishes || claim) transfers_.end_operation();
  }

  template <class Action>
  void call(std::size_t thread, Action action) {
    turns_.run(thread, [&] {
      open_call = {&transfers_, thread};
      action();
      open_call = {};
    });
  }

  const Load load_;
  std::mt19937 random_;  // With its default seed, so each run has the same order.
  std::size_t keys_ = 0;
  Transfers transfers_;
  Queue<std::string> queue_;
  std::vector<std::optional<Claim<std::string>>> claims_;
  Turns turns_;
};

double hottest_share(Load load, QueueOptions options = {}) {
  ManualClock clock;  // So that no housekeeping thread runs out of turn.
  options.clock = &clock;
  const auto [share, site] = Workload(load, options).run();
  std::printf("share %.1f%%\n", 100 * share);
  if (share > 0) std::printf("most transfers at %s:%u\n", site.file_name(), site.line());
  return share;
}

TEST(NoHotLine, UnderABacklog) { EXPECT_LE(hottest_share(Load::backlog), kLargeShare); }

TEST(NoHotLine, UnderABacklogWithMaxKeys) {
  EXPECT_LE(hottest_share(Load::backlog, {.max_keys = 1'000'000}), kLargeShare);
}

TEST(NoHotLine, WhenConsumersPoll) { EXPECT_LE(hottest_share(Load::polling), kLargeShare); }

TEST(NoHotLine, WhenAddsMerge) { EXPECT_LE(hottest_share(Load::merging), kLargeShare); }

TEST(NoHotLine, WhenAddsHaveADelay) { EXPECT_LE(hottest_share(Load::delaying), kLargeShare); }

// The control: with a cap, gets share a lock.
TEST(HotLine, IsFoundWithACap) {
  EXPECT_GT(hottest_share(Load::backlog, {.max_running = {.normal = 1'000'000}}), kLargeShare);
}

}  // namespace

void note_write(const void* address, std::source_location site) noexcept {
  if (open_call.transfers != nullptr) open_call.transfers->write(open_call.thread, address, site);
}

}  // namespace reconq::sharing
