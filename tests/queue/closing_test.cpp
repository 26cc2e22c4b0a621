// A shutdown that falls at each atomic step of another call.
#include <gtest/gtest.h>

#include <chrono>
#include <cstdint>
#include <future>
#include <string>
#include <thread>
#include <vector>

#include <reconq/queue.hpp>

#include "base/test_seam.hpp"
#include "support/hold.hpp"

namespace reconq::detail {
namespace {

using namespace std::chrono_literals;

TEST(Closing, ABatchAcceptsNoKeyAfterOneThatItRefused) {
  // The first key is new, and the second merges.
  const std::vector<std::string> keys{std::string(200, 'x'), "short"};
  bool more = true;
  for (std::uint64_t step = 0; more; ++step) {
    ManualClock clock;
    Queue<std::string> queue({.clock = &clock});
    queue.add("short");
    std::vector<Added> results;
    std::jthread closer;
    more = hold_at(
        step, [&] { results = queue.add_many(keys); },
        [&] {
          // shutdown() waits for the batch, but refuses adds before that.
          closer = std::jthread([&] { queue.shutdown(); });
          while (queue.add("short") != Added::closed) std::this_thread::yield();
        });
    EXPECT_TRUE(results[0] != Added::closed || results[1] == Added::closed) << "step " << step;
  }
}

TEST(Closing, AGetWaitsForKeysThatARepairHasYetToPush) {
  constexpr int kKeys = 2;
  bool more = true;
  for (std::uint64_t step = 0; more; ++step) {
    ManualClock clock;
    Queue<int> queue({.clock = &clock});
    for (int key = 0; key < kKeys; ++key) queue.add_after(key, 1ms);
    seam::fail_allocations(true);
    clock.advance(1ms);
    seam::fail_allocations(false);
    queue.shutdown();

    const auto drain = [&] {
      int runs = 0;
      for (; auto claim = queue.get(); ++runs) claim->done();
      return runs;
    };
    std::future<int> runs;
    more = hold_at(
        step, [&] { clock.advance(1ms); },
        [&] {
          runs = std::async(std::launch::async, drain);
          runs.wait_for(1ms);  // Only gives it the chance to give up too soon.
        });
    EXPECT_EQ(runs.get(), kKeys) << "step " << step;
  }
}

}  // namespace
}  // namespace reconq::detail
