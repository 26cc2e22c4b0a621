// Options, the bound on objects, and the kinds of key.
#include <cctype>
#include <cstddef>
#include <stdexcept>
#include <string>

#include "dispatcher/support.hpp"
#include "support/process.hpp"

namespace reconq::test {
namespace {

using DispatcherSetup = DispatcherTest;

TEST_F(DispatcherSetup, BadOptionsAreNamed) {
  EXPECT_TRUE(rejects("DispatcherOptions::workers", [] { const Subject bad({.workers = 0}); }));
  EXPECT_TRUE(rejects("DispatcherOptions::workers", [] { const Subject bad({.workers = 4097}); }));
  EXPECT_TRUE(rejects("max_in_flight", [] { const Subject bad({.max_in_flight = 0}); }));
  EXPECT_TRUE(rejects("relevance", [] { const Subject bad({.relevance = {{"", 1}}}); }));
  EXPECT_TRUE(rejects("relevance", [] { const Subject bad({.relevance = {{"a", 1}, {"a", 2}}}); }));
  EXPECT_TRUE(rejects("DispatcherOptions::timeout", [] { const Subject bad({.timeout = 0s}); }));
  EXPECT_TRUE(rejects("max_objects", [] { const Subject bad({.max_objects = 0}); }));
  EXPECT_TRUE(rejects("mode", [] { Subject().close(Close{7}, 0s); }));
}

TEST_F(DispatcherSetup, CallsWaitForStartWhichBringsTheNamedWorkers) {
  const auto named = [] {
    return std::ranges::count_if(
        other_threads(), [](const auto& thread) { return thread.name.starts_with("calls"); });
  };
  const std::size_t before = other_threads().size();
  Subject subject({.name = "calls", .workers = 3});
  subject.add(1, patch("a"), as("a"));
  EXPECT_FALSE(subject.wait_idle(0s));
  EXPECT_LE(other_threads().size(), before);
  subject.start();
  EXPECT_EQ(named(), 3);
  EXPECT_TRUE(subject.wait_idle(kPatience));
  EXPECT_EQ(outcomes.take(), Lines{"a succeeded 1"});
  EXPECT_THROW(subject.start(), std::logic_error);
  EXPECT_THROW(subject.run_ready(), std::logic_error);
}

TEST_F(DispatcherSetup, PastMaxObjectsOnlyANewObjectIsRefused) {
  Subject subject(options({.max_objects = 2}));
  AsyncCall running = launch(subject, 1, "a");
  subject.add(2, patch("b"));
  EXPECT_EQ(subject.add(3, patch("c")), Admission::full);
  const CallOutcome refused = subject.add_with_future(3, patch("c")).get();
  EXPECT_EQ(refused.status, CallStatus::failed);
  EXPECT_THROW(std::rethrow_exception(refused.error), DispatcherFull);
  EXPECT_EQ(subject.add(2, patch("d")), Admission::accepted);
  running.finish(Result::done());
  EXPECT_EQ(subject.add(3, patch("c")), Admission::accepted);
}

TEST_F(DispatcherSetup, StringKeysAreCopiedWhole) {
  Dispatcher<std::string, Letters> subject;
  std::string key(100, 'k');
  subject.add(key, patch("a"));
  key.back() = '\0';
  subject.add(key, patch("b"));
  subject.add(std::string(1, '\0'), patch("c"));
  subject.add(std::string(100, 'k'), patch("d"));
  subject.run_ready();
  EXPECT_EQ(server.received.take(), (Lines{"ad", "b", "c"}));
}

TEST_F(DispatcherSetup, EqualHashesAreNotEqualKeys) {
  const auto hash = [](const std::string& /*key*/) { return std::size_t{7}; };
  const auto equal = [](const std::string& left, const std::string& right) {
    return std::tolower(left.at(0)) == std::tolower(right.at(0));
  };
  Dispatcher<std::string, Letters, decltype(hash), decltype(equal)> subject;
  subject.add("x", patch("a"));
  subject.add("y", patch("b"));
  subject.add("X", patch("c"));
  subject.run_ready();
  EXPECT_EQ(server.received.take(), (Lines{"ac", "b"}));
}

}  // namespace
}  // namespace reconq::test
