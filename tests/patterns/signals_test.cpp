// stop_on_signals changes the whole process, so each case runs in a child.
#include <gtest/gtest.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <future>

#include <reconq/signals.hpp>

namespace reconq::test {
namespace {

void stop_by(int signal) {
  const std::stop_token token = stop_on_signals();
  if (token != stop_on_signals() || token.stop_requested()) std::_Exit(2);
  std::promise<void> stopped;
  const std::stop_callback callback(token, [&] { stopped.set_value(); });
  kill(getpid(), signal);
  stopped.get_future().wait();
}

TEST(SignalsDeathTest, TheFirstFiresTheTokenAndTheSecondEndsTheProcess) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  for (const int signal : {SIGINT, SIGTERM}) {
    EXPECT_EXIT((stop_by(signal), std::_Exit(0)), testing::ExitedWithCode(0), "");
  }
  EXPECT_EXIT((stop_by(SIGTERM), std::raise(SIGINT), std::_Exit(0)), testing::ExitedWithCode(1),
              "");
}

}  // namespace
}  // namespace reconq::test
