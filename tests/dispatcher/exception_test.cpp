// User code that throws, or that calls the dispatcher back.
#include <functional>
#include <memory>
#include <stdexcept>
#include <string_view>
#include <utility>

#include "dispatcher/support.hpp"

namespace reconq::test {
namespace {

class DispatcherUserCode : public DispatcherTest {
 protected:
  Subject subject{options()};
};

TEST_F(DispatcherUserCode, AnAddWhoseRulesThrowFailsAndLeavesTheOlderCall) {
  subject.add(1, patch("a"), as("a"));
  EXPECT_EQ(subject.add(1, probed(patch("b"), Step::merge, boom), as("b")), Admission::failed);
  EXPECT_EQ(subject.add(1, probed(patch("c"), Step::is_no_op, boom), as("c")), Admission::failed);
  EXPECT_EQ(subject.add(2, probed(patch("d"), Step::is_no_op, boom), as("d")), Admission::failed);
  EXPECT_EQ(subject.run_ready(), 1U);
  EXPECT_EQ(server.received.take(), Lines{"a"});
  EXPECT_EQ(outcomes.take(),
            (Lines{"b failed (boom)", "c failed (boom)", "d failed (boom)", "a succeeded 1"}));
}

TEST_F(DispatcherUserCode, ASyncThatThrowsLeavesTheCall) {
  subject.add(1, probed(patch("a"), Step::sync, boom), as("a"));
  EXPECT_THROW((void)subject.sync_object(1, "a"), std::runtime_error);
  subject.run_ready();
  EXPECT_EQ(outcomes.take(), Lines{"a succeeded 1"});
}

struct Uncopyable {
  static constexpr std::string_view type = "uncopyable";

  Uncopyable() = default;
  Uncopyable(Uncopyable&&) = default;
  Uncopyable(const Uncopyable& /*other*/) { boom(); }

  static Result execute(Context& /*context*/) { return Result::done(); }
  static void sync(Letters& /*object*/) {}
};

TEST_F(DispatcherUserCode, ACopyThatThrowsFailsTheSyncOrTheAttempt) {
  subject.add(1, Uncopyable(), as("call"));
  EXPECT_THROW((void)subject.sync_object(1, "a"), std::runtime_error);
  subject.run_ready();
  EXPECT_EQ(outcomes.take(), Lines{"call failed 1 (boom)"});
}

TEST_F(DispatcherUserCode, AnAddWhoseKeyCodeThrowsHasNoEffect) {
  const auto equal = [](int /*left*/, int /*right*/) -> bool { boom(); };
  Dispatcher<int, Letters, std::hash<int>, decltype(equal)> fragile;
  fragile.add(1, patch("a"), as("a"));
  EXPECT_THROW(fragile.add(1, patch("b"), as("b")), std::runtime_error);
  fragile.run_ready();
  EXPECT_EQ(outcomes.take(), Lines{"a succeeded 1"});
}

TEST_F(DispatcherUserCode, ACallbackThatThrowsIsCountedAndStopsNothing) {
  const auto throwing = [](const CallOutcome& /*outcome*/) { boom(); };
  subject.add(1, patch("a"), throwing);
  EXPECT_EQ(subject.add(1, patch("b"), throwing), Admission::accepted);
  EXPECT_EQ(subject.add(1, Note{&server}, throwing), Admission::skipped);
  subject.run_ready();
  subject.add(2, patch("c"), throwing);
  EXPECT_TRUE(subject.close(Close::cancel, 0s));
  EXPECT_EQ(subject.stats().exceptions, 4U);
}

TEST_F(DispatcherUserCode, RulesThatUseTheDispatcherGetALogicError) {
  int refused = 0;
  const auto reenter = [&] {
    EXPECT_THROW(subject.add(1, Bind{&server}, as("inner")), std::logic_error);
    EXPECT_THROW(subject.add(2, Bind{&server}, as("inner")), std::logic_error);
    EXPECT_THROW((void)subject.sync_object(1, ""), std::logic_error);
    EXPECT_THROW(subject.run_ready(), std::logic_error);
    EXPECT_THROW(subject.wait_idle(0s), std::logic_error);
    EXPECT_THROW(subject.close(Close::cancel, 0s), std::logic_error);
    EXPECT_LE(subject.stats().objects, 1U);
    ++refused;
  };
  subject.add(1, probed(patch("a"), Step::is_no_op, reenter));
  subject.add(1, probed(patch("b"), Step::merge, reenter));
  subject.add(1, probed(patch("c"), Step::sync, reenter), as("c"));
  (void)subject.sync_object(1, "");
  subject.run_ready();
  EXPECT_EQ(refused, 3);
  EXPECT_EQ(outcomes.take(), Lines{"c succeeded 1"});
}

TEST_F(DispatcherUserCode, ACallAndItsCallbackMayAddForTheirOwnObject) {
  const Reply add_behind = [&](Context& /*context*/) {
    subject.add(1, Bind{&server}, as("from execute"));
    return Result::done();
  };
  subject.add(1, Bind{&server, add_behind},
              [&](const CallOutcome& /*outcome*/) { subject.add(1, Bind{&server}, as("last")); });
  subject.run_ready();
  subject.run_ready();
  EXPECT_EQ(outcomes.take(), (Lines{"from execute overwritten", "last succeeded 1"}));
}

TEST_F(DispatcherUserCode, ACallbackThatAlwaysAddsAgainIsStoppedWithAnError) {
  subject.close(Close::cancel, 0s);
  int told = 0;
  std::function<void(CallOutcome)> again = [&](const CallOutcome& /*outcome*/) {
    ++told;
    subject.add(1, Bind{&server}, std::ref(again));
  };
  again({});
  EXPECT_EQ(told, 1'001);
  ASSERT_EQ(logged().size(), 1U);
  EXPECT_NE(logged()[0].find("callbacks are nested 1,000 deep"), std::string::npos);
}

// A sync would deadlock or throw under any lock of that object.
TEST_F(DispatcherUserCode, CallsAndCallbacksAreDestroyedUnderNoLock) {
  int destroyed = 0;
  const auto witness = [&] {
    return std::shared_ptr<void>(nullptr, [&](void* /*none*/) {
      (void)subject.sync_object(1, "");
      ++destroyed;
    });
  };
  const auto add = [&](Patch call) {
    call.reply = [kept = witness()](Context& /*context*/) { return Result::done(); };
    subject.add(1, std::move(call), [kept = witness()](const CallOutcome& /*outcome*/) {});
  };
  add(patch("a"));
  add(patch("b"));
  add(probed(patch("c"), Step::merge, boom));
  add(patch("d", "abd"));
  add(patch("e"));
  (void)subject.sync_object(1, "e");
  add(patch("f"));
  subject.run_ready();
  add(patch("g"));
  subject.close(Close::cancel, 0s);
  add(patch("h"));
  EXPECT_EQ(destroyed, 16);
}

}  // namespace
}  // namespace reconq::test
