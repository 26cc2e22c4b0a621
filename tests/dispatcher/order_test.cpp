// Calls of types that the relevance table does not rank against each other.
#include <algorithm>
#include <cstddef>
#include <stdexcept>
#include <string>

#include "dispatcher/support.hpp"

namespace reconq::test {
namespace {

class DispatcherOrder : public DispatcherTest {
 protected:
  [[nodiscard]] std::size_t pending() const {
    std::size_t calls = 0;
    for (const CallTypeStats& type : subject.stats().types) calls += type.pending;
    return calls;
  }

  Subject subject{options({.max_retries = 1})};
};

TEST_F(DispatcherOrder, BothCallsExecuteInOrderUnlessTheTableNamesBothTypes) {
  for (const DispatcherOptions& chosen :
       {DispatcherOptions{}, DispatcherOptions{.relevance = {{"patch", 1}, {"Bind", 2}}},
        DispatcherOptions{.relevance = {{"bind", 2}}}}) {
    Subject unranked(chosen);
    unranked.add(1, Bind{&server});
    EXPECT_EQ(unranked.add(1, patch("a")), Admission::accepted);
    EXPECT_EQ(run_all(unranked), (Lines{"bind", "a"}));
    unranked.add(1, patch("a"));
    EXPECT_EQ(unranked.add(1, Bind{&server}), Admission::accepted);
    EXPECT_EQ(run_all(unranked), (Lines{"a", "bind"}));
  }
}

TEST_F(DispatcherOrder, ACallMergesOnlyTheOneRightBeforeIt) {
  subject.add(1, patch("a"));
  subject.add(1, Evict{&server});
  subject.add(1, patch("b"));
  subject.add(1, patch("c"));
  EXPECT_EQ(run_all(subject), (Lines{"a", "evict", "bc"}));
}

TEST_F(DispatcherOrder, AThirdCallOfATypeReplacesTheSecondAndGoesLast) {
  for (const char* letter : {"a", "b", "c", "d"}) {
    subject.add(1, Evict{&server});
    subject.add(1, patch(letter));
  }
  EXPECT_EQ(pending(), 4U);
  EXPECT_EQ(run_all(subject), (Lines{"evict", "a", "evict", "bcd"}));
}

TEST_F(DispatcherOrder, SteadyAddsStarveNoTypeAndKeepTwoCallsOfEach) {
  for (int round = 0; round < 300; ++round) {
    subject.add(1, Announce{&server});
    subject.add(1, Evict{&server});
    subject.add(1, Bind{&server});
    ASSERT_LE(pending(), 6U);
    ASSERT_EQ(subject.run_ready(), 1U);
  }
  const Lines received = server.received.take();
  for (const char* type : {"announce", "evict", "bind"}) {
    EXPECT_EQ(std::ranges::count(received, type), 100) << type;
  }
}

TEST_F(DispatcherOrder, ALessRelevantCallIsSkippedWhateverWaitsBetween) {
  AsyncCall running = launch(subject, 1, "a");
  subject.add(1, Announce{&server});
  EXPECT_EQ(subject.add(1, Note{&server}), Admission::skipped);
  subject.add(1, Bind{&server});
  subject.add(1, Evict{&server});
  EXPECT_EQ(subject.add(1, patch("b")), Admission::skipped);
  running.finish(Result::done());
  EXPECT_EQ(run_all(subject), (Lines{"announce", "bind", "evict"}));
}

TEST_F(DispatcherOrder, AFailedCallIsRetriedAheadOfThoseThatDoNotReplaceIt) {
  AsyncCall running = launch(subject, 1, "a");
  subject.add(1, Evict{&server});
  subject.add(1, patch("b"));
  running.finish(Result::retry());
  EXPECT_EQ(run_all(subject), Lines{});
  clock.advance(5ms);
  EXPECT_EQ(run_all(subject), Lines{"a"});
  server.handles.only().finish(Result::done());
  EXPECT_EQ(run_all(subject), (Lines{"evict", "b"}));
  EXPECT_EQ(outcomes.take(), Lines{"running succeeded 2"});
}

TEST_F(DispatcherOrder, ANoOpBehindAnotherTypeDropsNothingAndExecutes) {
  subject.add(1, Evict{&server});
  EXPECT_EQ(subject.add(1, patch("a", "a")), Admission::accepted);
  EXPECT_EQ(subject.sync_object(1, "a"), "a");
  EXPECT_EQ(run_all(subject), (Lines{"evict", "a"}));
}

TEST_F(DispatcherOrder, ASyncShowsEveryCallInOrder) {
  AsyncCall running = launch(subject, 1, "a");
  for (const char* letter : {"b", "c"}) {
    subject.add(1, Announce{&server});
    subject.add(1, patch(letter), as(letter));
  }
  EXPECT_EQ(subject.sync_object(1, "x"), "xabc");
  running.finish(Result::done());
  EXPECT_EQ(run_all(subject), (Lines{"announce", "b", "announce", "c"}));
  EXPECT_EQ(outcomes.take(), (Lines{"running succeeded 1", "b succeeded 1", "c succeeded 1"}));
}

TEST_F(DispatcherOrder, ASyncSkipsANoOpAtTheFrontAndKeepsTheRest) {
  subject.add(1, patch("a"), as("a"));
  subject.add(1, Evict{&server});
  (void)subject.sync_object(1, "a");
  EXPECT_EQ(outcomes.take(), Lines{"a skipped"});
  EXPECT_EQ(run_all(subject), Lines{"evict"});
}

TEST_F(DispatcherOrder, ASyncThatThrowsChangesNoCall) {
  subject.add(1, patch("a"));
  subject.add(1, Evict{&server});
  subject.add(1, probed(patch("b"), Step::sync, boom));
  EXPECT_THROW((void)subject.sync_object(1, "a"), std::runtime_error);
  EXPECT_EQ(run_all(subject), (Lines{"a", "evict", "b"}));
}

TEST_F(DispatcherOrder, ACancelEndsEveryCallOfAnObject) {
  subject.add(1, patch("a"), as("a"));
  subject.add(1, Evict{&server}, as("evict"));
  subject.add(1, patch("b"), as("b"));
  EXPECT_TRUE(subject.close(Close::cancel, 0s));
  EXPECT_EQ(outcomes.take(), (Lines{"a closed", "evict closed", "b closed"}));
  EXPECT_EQ(pending(), 0U);
}

}  // namespace
}  // namespace reconq::test
