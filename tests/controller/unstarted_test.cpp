// A controller that has not started has no housekeeping thread, so gets on its queue fire timers.
#include <array>
#include <chrono>
#include <future>
#include <thread>

#include <reconq/controller.hpp>

#include "support/helpers.hpp"
#include "support/process.hpp"

namespace reconq::test {
namespace {

struct Unstarted : testing::Test {
  /// Waits for longer than the patience, since a get that times out looks once more.
  std::future<int> sleeping_get() {
    auto key = std::async(std::launch::async, [this] {
      Claim<int> claim = must(queue.get_for(2 * kPatience));
      const int taken = claim.key();
      claim.finish(Result::done());
      return taken;
    });
    EXPECT_TRUE(others_fall_asleep());
    return key;
  }

  static int key_from(std::future<int>& get) {
    EXPECT_EQ(get.wait_for(kPatience), std::future_status::ready);
    return get.get();
  }

  Controller<int> controller{[](int, Context&) { return Result::done(); }};
  Queue<int>& queue = controller.queue();
};

TEST_F(Unstarted, AGetWakesForARetryThatWasSetBeforeIt) {
  queue.add(1);
  take(queue).finish(Result::retry());
  std::future<int> get = sleeping_get();
  EXPECT_EQ(key_from(get), 1);
}

TEST_F(Unstarted, AGetWakesForADelayThatIsSetWhileItSleeps) {
  queue.add_after(1, 1h);
  std::future<int> get = sleeping_get();
  queue.add_after(2, 5ms);
  EXPECT_EQ(key_from(get), 2);
}

TEST_F(Unstarted, AGetThatLeavesHandsTheTimersToAnother) {
  std::array gets{sleeping_get(), sleeping_get(), sleeping_get()};
  for (const int key : {1, 2, 4}) queue.add_after(key, key * 10ms);
  EXPECT_EQ(key_from(gets[0]) + key_from(gets[1]) + key_from(gets[2]), 7);
}

TEST_F(Unstarted, PollingAloneFiresADelay) {
  queue.add_after(1, 5ms);
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  while (drain(queue).empty()) {
    ASSERT_LT(std::chrono::steady_clock::now(), deadline);
    std::this_thread::yield();
  }
}

}  // namespace
}  // namespace reconq::test
