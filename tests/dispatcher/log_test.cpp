// Errors that no callback takes.
#include <exception>
#include <stdexcept>
#include <string>
#include <utility>

#include "dispatcher/support.hpp"

namespace reconq::test {
namespace {

using DispatcherLog = DispatcherTest;

Result explode(Context& /*context*/) { boom(); }

TEST_F(DispatcherLog, ACallThatFailsWithNoCallbackIsLoggedOnce) {
  Dispatcher<std::string, Letters> subject({.name = "api"});
  subject.add("shop/web", Bind{&server, explode});
  subject.add("shop/db", failing("a"));
  subject.add("shop/cache", failing("a", Result::give_up()));
  subject.add("shop/cart", slow("a"));
  subject.run_ready();
  server.handles.only().fail(std::make_exception_ptr(std::runtime_error("forbidden")));
  EXPECT_EQ(logged(),
            (Lines{R"(error api shop/web: the "bind" call failed on attempt 1: boom)",
                   R"(error api shop/db: the "patch" call failed on attempt 1)",
                   R"(error api shop/cache: the "patch" call failed on attempt 1)",
                   R"(error api shop/cart: the "patch" call failed on attempt 1: forbidden)"}));
}

TEST_F(DispatcherLog, AnExceptionThatIsRetriedIsLoggedSinceNoOutcomeHasIt) {
  Subject subject(options({.max_retries = 1}));
  subject.add(7, Bind{&server, explode}, as("bind"));
  subject.run_ready();
  clock.advance(5ms);
  subject.run_ready();
  EXPECT_EQ(outcomes.take(), Lines{"bind failed 2 (boom)"});
  EXPECT_EQ(
      logged(),
      Lines{
          R"(warning dispatcher 7: the "bind" call failed with retries left on attempt 1: boom)"});
}

TEST_F(DispatcherLog, AFailedCallThatLosesItsRetryIsLogged) {
  Subject subject(options({.max_retries = 1}));
  subject.add(7, failing("a"));
  subject.run_ready();
  EXPECT_EQ(logged(), Lines{});
  subject.add(7, Bind{&server});
  EXPECT_EQ(logged(), Lines{R"(error dispatcher 7: the "patch" call failed on attempt 1)"});
}

TEST_F(DispatcherLog, AnAddThatFailsWithNoCallbackIsLogged) {
  Subject subject(options({.max_objects = 1}));
  subject.add(1, patch("a"));
  subject.add(1, probed(patch("b"), Step::merge, boom));
  subject.add(2, Bind{&server});
  EXPECT_EQ(logged(), (Lines{R"(error dispatcher 1: the "patch" call was refused: boom)",
                             std::string(R"(error dispatcher 2: the "bind" call was refused: )")
                                 .append(DispatcherFull().what())}));
}

TEST_F(DispatcherLog, ACallbackThatThrowsIsLoggedWhereverItRuns) {
  const auto throwing = [](const CallOutcome& /*outcome*/) { boom(); };
  Subject subject(options());
  subject.add(1, patch("overwritten"), throwing);
  subject.add(1, Bind{&server}, throwing);
  subject.run_ready();
  subject.add(2, Note{&server}, throwing);
  subject.close(Close::cancel, 0s);
  EXPECT_EQ(logged(),
            (Lines{R"(error dispatcher 1: the "patch" call has a callback that threw: boom)",
                   R"(error dispatcher 1: the "bind" call has a callback that threw: boom)",
                   R"(error dispatcher 2: the "note" call has a callback that threw: boom)"}));
}

TEST_F(DispatcherLog, CallsThatAreLostToTheDestructorOrATimeoutAreCounted) {
  const std::string never_executed =
      "warning dispatcher : calls that never executed, as no drain had finished: ";
  {
    Subject subject(options());
    subject.add(1, slow("a"));
    subject.run_ready();
    subject.add(1, Evict{&server});
    subject.add(2, Bind{&server});
    subject.add(3, Bind{&server}, as("told"));
  }
  Subject subject(options());
  subject.add(1, slow("a"), as("a"));
  subject.run_ready();
  subject.add(1, Evict{&server});
  EXPECT_FALSE(subject.close(Close::drain, 0s));
  EXPECT_EQ(logged(), (Lines{never_executed + "2",
                             "warning dispatcher : calls that were still in flight when the "
                             "dispatcher was destroyed: 1",
                             never_executed + "1"}));
}

TEST_F(DispatcherLog, WhatACallbackTakesAndWhatACancelStopsIsNotLogged) {
  {
    Subject subject(options());
    subject.add(1, Bind{&server, explode}, as("taken"));
    subject.add(2, patch("overwritten"));
    subject.add(2, Bind{&server});
    subject.add(2, Note{&server});
    subject.add(3, slow("stopped"));
    subject.run_ready();
    subject.add(4, patch("closed"));
    subject.close(Close::cancel, 0s);
    subject.add(5, patch("late"));
    server.handles.only().finish(Result::retry());
  }
  EXPECT_EQ(outcomes.take(), Lines{"taken failed 1 (boom)"});
  EXPECT_EQ(logged(), Lines{});
}

TEST_F(DispatcherLog, TheHandlerRunsUnderNoLock) {
  Subject subject(options());
  int records = 0;
  set_log_handler([&](const LogRecord& /*record*/) {
    (void)subject.sync_object(1, "");
    ++records;
  });
  subject.add(1, failing("a"));
  subject.add(1, probed(patch("b"), Step::merge, boom));
  subject.run_ready();
  EXPECT_EQ(records, 2);
}

}  // namespace
}  // namespace reconq::test
