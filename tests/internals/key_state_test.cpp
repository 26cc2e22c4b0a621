#include "index/key_state.hpp"

#include <gtest/gtest.h>

#include <cstdint>
#include <set>
#include <vector>

namespace reconq::detail {
namespace {

// The states one step away, by the transitions that keep every owed run.
std::vector<KeyState> keeping_steps(KeyState state) {
  std::vector<KeyState> next{state.added(), state.forgotten(), state.relisted()};
  for (const Tick tick : {Tick{1}, Tick{2}, kNever}) {
    next.push_back(state.delayed_until(tick));
    next.push_back(state.pushed_back_to(tick));
    next.push_back(state.fired(tick));
    if (state.failures() < 2) next.push_back(state.failed().delayed_until(tick));
    if (state.only_failures()) next.push_back(state.expiring_at(tick));
  }
  if (state.listed())
    next.insert(next.end(), {state.unlisted(), state.stale() ? state.unlisted() : state});
  if (state.running()) next.push_back(state.ended());
  next.push_back(state.without_delay());
  return next;
}

std::set<std::uint64_t> reachable_states() {
  std::set<std::uint64_t> seen{0};
  for (std::vector<KeyState> open{KeyState()}; !open.empty();) {
    const KeyState state = open.back();
    open.pop_back();
    std::vector<KeyState> next = keeping_steps(state);
    next.insert(next.end(), {state.cancelled(), state.without_owed_run()});
    if (state.listed()) next.insert(next.end(), {state.started(false), state.started(true)});
    for (const KeyState other : next) {
      if (seen.insert(other.bits()).second) open.push_back(other);
    }
  }
  return seen;
}

TEST(KeyState, NoReachableStateIsForbidden) {
  const std::set<std::uint64_t> states = reachable_states();
  EXPECT_GT(states.size(), 50U);
  for (const std::uint64_t bits : states) {
    const KeyState state(bits);
    SCOPED_TRACE(bits);
    EXPECT_EQ(bits & KeyState::kFrozen, 0U);
    EXPECT_FALSE(state.listed() && state.running());
    EXPECT_FALSE(state.voided() && !state.running());
    EXPECT_FALSE(state.expiring() && (state.owed() || state.running() || state.failures() == 0));
    EXPECT_EQ(state.live(),
              state.ready() || state.delayed() || state.running() || state.failures() != 0);
    EXPECT_EQ(state.absorbs_add(), state.added() == state);
  }
}

TEST(KeyState, OnlyAStartACancelOrShutdownEndsAnOwedRun) {
  for (const std::uint64_t bits : reachable_states()) {
    const KeyState state(bits);
    SCOPED_TRACE(bits);
    EXPECT_TRUE(state.added().owed());
    if (state.delayed()) {
      EXPECT_TRUE(state.fired(state.deadline()).owed());
    }
    if (!state.owed()) continue;
    for (const KeyState next : keeping_steps(state)) EXPECT_TRUE(next.owed());
    if (state.running()) {
      EXPECT_TRUE(state.ended().listed());
    } else {
      EXPECT_TRUE(state.relisted().started(false).running());
    }
  }
}

TEST(KeyState, TheFailureCountSaturatesWithoutTouchingTheDeadline) {
  KeyState state = KeyState().delayed_until(5);
  for (int i = 0; i < 5000; ++i) state = state.failed();
  EXPECT_EQ(state.failures(), 4095U);
  EXPECT_EQ(state.deadline(), 5U);
}

}  // namespace
}  // namespace reconq::detail
