// What an add or a sync does to the calls that an object already has.
#include <future>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "dispatcher/support.hpp"

namespace reconq::test {
namespace {

class DispatcherRules : public DispatcherTest {
 protected:
  Subject subject{options()};
};

TEST_F(DispatcherRules, ObjectsGoInOrderOfArrivalWhateverTheRelevance) {
  subject.add(1, Note{&server});
  subject.add(2, patch("a"));
  subject.add(3, Bind{&server});
  subject.add(1, patch("b"));
  subject.add(2, patch("c"));
  EXPECT_EQ(server.received.take(), Lines{});
  EXPECT_EQ(subject.run_ready(), 3U);
  EXPECT_EQ(server.received.take(), (Lines{"b", "ac", "bind"}));
}

TEST_F(DispatcherRules, ALessRelevantCallIsSkipped) {
  EXPECT_EQ(subject.add(1, patch("a"), as("patch")), Admission::accepted);
  EXPECT_EQ(subject.add(1, Note{&server}, as("note")), Admission::skipped);
  subject.run_ready();
  EXPECT_EQ(outcomes.take(), (Lines{"note skipped", "patch succeeded 1"}));
}

TEST_F(DispatcherRules, ALessRelevantCallIsSkippedWhileTheOtherIsInFlightButNotAfter) {
  AsyncCall running = launch(subject, 1, "a");
  EXPECT_EQ(subject.add(1, Note{&server}), Admission::skipped);
  running.finish(Result::done());
  EXPECT_EQ(subject.add(1, Note{&server}), Admission::accepted);
}

TEST_F(DispatcherRules, AnotherTypeThatIsAsRelevantOrMoreOverwritesWithoutMerging) {
  subject.add(1, Label{&server}, as("label"));
  subject.add(1, probed(patch("a"), Step::merge, boom), as("patch"));
  subject.add(1, Bind{&server}, as("bind"));
  subject.add(1, Bind{&server}, as("again"));
  subject.run_ready();
  EXPECT_EQ(server.received.take(), Lines{"bind"});
  EXPECT_EQ(outcomes.take(), (Lines{"label overwritten", "patch overwritten", "bind overwritten",
                                    "again succeeded 1"}));
}

TEST_F(DispatcherRules, ANewCallMergesTheOlderOneOfItsType) {
  subject.add(1, patch("a"), as("a"));
  subject.add(1, patch("b"), as("b"));
  subject.run_ready();
  EXPECT_EQ(server.received.take(), Lines{"ab"});
  EXPECT_EQ(outcomes.take(), (Lines{"a overwritten", "b succeeded 1"}));
}

TEST_F(DispatcherRules, ACallInFlightIsMergedAndStillReportsItsOwnResultOnly) {
  AsyncCall running = launch(subject, 1, "a");
  subject.add(1, patch("b"), as("b"));
  EXPECT_EQ(subject.run_ready(), 0U);
  EXPECT_FALSE(running.context().stop_token().stop_requested());
  running.finish(Result::done());
  subject.run_ready();
  EXPECT_EQ(server.received.take(), Lines{"ab"});
  EXPECT_EQ(outcomes.take(), (Lines{"running succeeded 1", "b succeeded 1"}));
}

TEST_F(DispatcherRules, ANewCallMeetsTheWaitingOneBeforeTheOneInFlight) {
  AsyncCall running = launch(subject, 1, "a");
  subject.add(1, patch("b"), as("b"));
  subject.add(1, Bind{&server}, as("bind"));
  subject.add(1, patch("c"), as("c"));
  EXPECT_EQ(outcomes.take(), (Lines{"b overwritten", "c skipped"}));
}

TEST_F(DispatcherRules, ACallBehindOneInFlightJoinsTheEndOfTheLine) {
  AsyncCall running = launch(subject, 1, "a");
  subject.add(1, Bind{&server});
  subject.add(2, patch("b"));
  running.finish(Result::done());
  subject.add(3, patch("c"));
  subject.run_ready();
  EXPECT_EQ(server.received.take(), (Lines{"b", "bind", "c"}));
}

TEST_F(DispatcherRules, ANoOpIsSkipped) {
  EXPECT_EQ(subject.add(1, patch("a", "a"), as("a")), Admission::skipped);
  EXPECT_EQ(outcomes.take(), Lines{"a skipped"});
  EXPECT_EQ(subject.run_ready(), 0U);
}

TEST_F(DispatcherRules, NoOpIsAskedAfterTheMergeAndDropsBothCalls) {
  subject.add(1, patch("a"), as("a"));
  EXPECT_EQ(subject.add(1, patch("b", "b"), as("b")), Admission::accepted);
  EXPECT_EQ(subject.add(1, patch("c", "abc"), as("c")), Admission::skipped);
  EXPECT_EQ(outcomes.take(), (Lines{"a overwritten", "b overwritten", "c skipped"}));
  EXPECT_EQ(subject.run_ready(), 0U);
  EXPECT_EQ(subject.stats().objects, 0U);
}

TEST_F(DispatcherRules, ANoOpBehindACallInFlightIsKeptAndExecutes) {
  AsyncCall running = launch(subject, 1, "a");
  EXPECT_EQ(subject.add(1, patch("b", "ab")), Admission::accepted);
  running.finish(Result::done());
  subject.run_ready();
  EXPECT_EQ(server.received.take(), Lines{"ab"});
}

TEST_F(DispatcherRules, AnObjectWithNothingToSyncComesBackAsItWas) {
  subject.add(2, Bind{&server});
  EXPECT_EQ(subject.sync_object(1, "x"), "x");
  EXPECT_EQ(subject.sync_object(2, "x"), "x");
  EXPECT_EQ(subject.run_ready(), 1U);
}

TEST_F(DispatcherRules, SyncShowsTheWaitingCallOnTheObject) {
  AsyncCall running = launch(subject, 1, "a");
  EXPECT_EQ(subject.sync_object(1, "x"), "xa");
  subject.add(1, patch("b"));
  EXPECT_EQ(subject.sync_object(1, "x"), "xab");
}

TEST_F(DispatcherRules, SyncSkipsACallThatHasBecomeANoOp) {
  subject.add(1, patch("a"), as("a"));
  EXPECT_EQ(subject.sync_object(1, "xa"), "xa");
  EXPECT_EQ(outcomes.take(), Lines{"a skipped"});
  EXPECT_EQ(subject.run_ready(), 0U);
}

TEST_F(DispatcherRules, SyncSkipsNothingWhileACallIsInFlight) {
  AsyncCall running = launch(subject, 1, "a");
  (void)subject.sync_object(1, "a");
  subject.add(1, patch("b"), as("b"));
  (void)subject.sync_object(1, "ab");
  running.finish(Result::done());
  subject.run_ready();
  EXPECT_EQ(outcomes.take(), (Lines{"running succeeded 1", "b succeeded 1"}));
}

struct Learner {
  static constexpr std::string_view type = "learner";

  Server* server;
  Letters learnt{};

  void sync(const Letters& object) { learnt += object; }
  void execute(AsyncCall handle) {
    server->received.put(learnt);
    learnt += "!";
    server->handles.put(std::move(handle));
  }
};

TEST_F(DispatcherRules, ACallKeepsWhatSyncTaughtItButNotWhatExecuteWroteToItsCopy) {
  Subject retrying(options({.max_retries = 1}));
  retrying.add(1, Learner{&server});
  (void)retrying.sync_object(1, "a");
  retrying.run_ready();
  (void)retrying.sync_object(1, "b");
  server.handles.only().finish(Result::after(0ms));
  retrying.run_ready();
  EXPECT_EQ(server.received.take(), (Lines{"a", "ab"}));
}

struct Impostor {
  static constexpr std::string_view type = Patch::type;

  Server* server;

  Result execute(Context& /*context*/) const {
    server->received.put("impostor");
    return Result::done();
  }
  void merge(const Impostor& /*older*/) const { server->received.put("merged"); }
};

TEST_F(DispatcherRules, ACallThatCannotMergeItsNamesakeFails) {
  subject.add(1, patch("a"), as("a"));
  const CallOutcome impostor = subject.add_with_future(1, Impostor{&server}).get();
  EXPECT_EQ(impostor.status, CallStatus::failed);
  EXPECT_THROW(std::rethrow_exception(impostor.error), std::logic_error);
  subject.add(1, patch("b"));
  subject.run_ready();
  EXPECT_EQ(server.received.take(), Lines{"ab"});
  EXPECT_EQ(outcomes.take(), Lines{"a overwritten"});
}

struct MoveOnly {
  static constexpr std::string_view type = "move_only";

  std::unique_ptr<int> left;

  Result execute(Context& /*context*/) const {
    return --*left == 0 ? Result::done() : Result::after(0ms);
  }
};

TEST_F(DispatcherRules, AMoveOnlyCallExecutesInPlaceAndAFutureHasItsOutcome) {
  Subject retrying(options({.max_retries = 5}));
  std::future<CallOutcome> future = retrying.add_with_future(1, MoveOnly{std::make_unique<int>(2)});
  retrying.run_ready();
  EXPECT_EQ(future.wait_for(0s), std::future_status::timeout);
  retrying.run_ready();
  ASSERT_EQ(future.wait_for(0s), std::future_status::ready);
  EXPECT_EQ(describe(future.get()), "succeeded 2");
}

TEST_F(DispatcherRules, AnEmptyCallbackIsNone) {
  subject.add(1, patch("a"), std::function<void(CallOutcome)>());
  subject.add(2, patch("b"), static_cast<void (*)(CallOutcome)>(nullptr));
  EXPECT_EQ(subject.run_ready(), 2U);
  EXPECT_EQ(subject.stats().exceptions, 0U);
}

struct Rename {
  static constexpr std::string_view type = "rename";

  std::string name;

  static Result execute(Context& /*context*/) { return Result::done(); }
  void sync(std::vector<std::string>& fresh) const { fresh.push_back("synced " + name); }
};

TEST(DispatcherKeys, AKeyMayBePartOfWhatIsMovedInBesideIt) {
  using Names = std::vector<std::string>;
  Dispatcher<std::string, Names> dispatcher;
  const Names names{"a", "b", "c", std::string(40, 'd')};
  std::vector<Rename> calls;
  for (const std::string& name : names) calls.push_back({name});
  dispatcher.add(calls[0].name, std::move(calls[0]));
  dispatcher.add(calls[1].name, std::move(calls[1]), [](const CallOutcome&) {});
  auto outcome = dispatcher.add_with_future(calls[2].name, std::move(calls[2]));
  dispatcher.add(calls[3].name, std::move(calls[3]));
  for (const std::string& name : names) {
    EXPECT_EQ(dispatcher.sync_object(name, {}), Names{"synced " + name});
  }
  EXPECT_EQ(dispatcher.run_ready(), names.size());
  EXPECT_EQ(outcome.get().status, CallStatus::succeeded);
}

TEST(DispatcherKeys, AKeyThatWasMovedBeforeTheCallIsRefused) {
  Dispatcher<std::string, std::vector<std::string>> dispatcher;
  // A short string and a long one, since a move leaves their bytes in different places.
  for (const std::string& original : {std::string("web"), std::string(40, 'w')}) {
    std::string name;
    const auto moved = [&] { return Rename{std::move(name)}; };
    const auto callback = [](const CallOutcome& /*outcome*/) { ADD_FAILURE(); };
    name = original;
    EXPECT_THROW(dispatcher.add(name, moved()), std::invalid_argument);
    name = original;
    EXPECT_THROW(dispatcher.add(name, moved(), callback), std::invalid_argument);
    name = original;
    EXPECT_THROW((void)dispatcher.add_with_future(name, moved()), std::invalid_argument);
    name = original;
    EXPECT_THROW((void)dispatcher.sync_object(name, {moved().name}), std::invalid_argument);
  }
  const std::vector<std::string> kept;
  EXPECT_THROW((void)dispatcher.sync_object("", kept), std::invalid_argument);
  EXPECT_EQ(dispatcher.stats().objects, 0U);
}

TEST(DispatcherKeys, AKeyMayBePartOfTheObjectToSync) {
  struct Mark {
    std::string name;
    bool synced = false;
  };
  struct Sync : Note {
    static void sync(Mark& fresh) { fresh.synced = true; }
  };
  Dispatcher<std::string, Mark> dispatcher;
  dispatcher.add("a", Sync{});
  Mark fresh{"a"};
  EXPECT_TRUE(dispatcher.sync_object(fresh.name, std::move(fresh)).synced);
}

}  // namespace
}  // namespace reconq::test
