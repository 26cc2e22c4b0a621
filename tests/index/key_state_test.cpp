#include "index/key_state.hpp"

#include <gtest/gtest.h>

#include <cstddef>
#include <cstdint>
#include <set>
#include <utility>
#include <vector>

namespace reconq::detail {
namespace {

constexpr std::uint32_t kTicket = 9;

/// The states one step away, by the steps that keep every awaited run. They are combined as
/// Transitions does.
std::vector<KeyState> keeping_steps(KeyState state) {
  std::vector<KeyState> next{state.lifted().added(),
                             state.forgotten(),
                             state.lifted(),
                             state.as_urgent(),
                             state.without_delay().without_debounce(),
                             state.as_plain_delay()};
  next.push_back(state.with_priority(Priority::low));
  next.push_back(state.with_priority(Priority::high));
  // Each debounce raises a version in bits 16 and 17, so only the first is followed.
  const bool may_debounce = !state.dirty() && state.bits().high % (1U << 18U) < 1U << 16U;
  if (may_debounce) next.push_back(state.lifted().debounced());
  if (!state.awaited()) next.push_back(state.as_resync().added());
  if (!state.awaited() && may_debounce) next.push_back(state.as_resync().debounced());
  for (const Tick tick : {Tick{1}, kNever}) {
    next.push_back(state.delayed_until(tick));
    next.push_back(state.pushed_back_to(tick));
    if (state.failures() == 0) {
      next.push_back(state.failed().delayed_until(tick).as_backoff().with_backoff_end());
    }
    if (state.only_failures()) next.push_back(state.forgotten_at(tick));
  }
  if (state.deadline() != 0) next.push_back(state.fired());
  if (state.debouncing()) next.push_back(state.added());
  if (state.ready()) next.push_back(state.with_ticket(kTicket));
  if (state.running()) next.insert(next.end(), {state.superseded(), state.ended()});
  return next;
}

const std::vector<KeyState>& reachable_states() {
  static const std::vector<KeyState> all = [] {
    std::vector<KeyState> states{KeyState::idle(true)};
    std::set<std::pair<std::uint64_t, std::uint64_t>> seen;
    for (std::size_t at = 0; at < states.size(); ++at) {
      const KeyState state = states[at];
      std::vector<KeyState> next = keeping_steps(state);
      next.insert(next.end(), {state.cancelled(), state.without_awaited_run()});
      if (state.ready()) next.insert(next.end(), {state.started(false), state.started(true)});
      for (const KeyState other : next) {
        if (seen.emplace(other.bits().low, other.bits().high).second) states.push_back(other);
      }
    }
    return states;
  }();
  return all;
}

/// Stops at the first state for which `check` fails.
void for_each_state(void (*check)(KeyState)) {
  ASSERT_GT(reachable_states().size(), 1'000U);
  for (const KeyState state : reachable_states()) {
    check(state);
    ASSERT_FALSE(testing::Test::HasFailure())
        << "low " << state.bits().low << ", high " << state.bits().high;
  }
}

TEST(KeyState, NoReachableStateIsForbidden) {
  for_each_state([](KeyState state) {
    EXPECT_TRUE(state.in_index() && state.has_tenant());
    EXPECT_FALSE(state.relocated() || state.is_tenant() || state.unpublished());
    EXPECT_FALSE(state.dirty() && state.debouncing());
    EXPECT_TRUE(state.ticket() == 0 || state.ready() || state.running());
    EXPECT_EQ(state.running() ? state.stop_signal() : 0, 0U);
    EXPECT_TRUE(!state.run_cancelled() || state.running());
    EXPECT_TRUE(!state.run_superseded() || state.run_cancelled());
    EXPECT_TRUE(!state.urgent() || (state.running() && state.awaited()));
    EXPECT_TRUE(!state.resync() || state.awaited());
    EXPECT_TRUE(!state.backing_off() || state.delayed());
    EXPECT_TRUE(!state.has_backoff_end() || state.failures() != 0);
    EXPECT_TRUE(state.delayed() ? state.deadline() != 0
                                : state.deadline() == 0 || state.only_failures());
    EXPECT_EQ(state.live(),
              state.awaited() || state.delayed() || state.running() || state.failures() != 0);
    EXPECT_EQ(state.evictable(), !state.live());
  });
}

TEST(KeyState, OnlyAStartOrAWithdrawalEndsAnAwaitedRun) {
  for_each_state([](KeyState state) {
    EXPECT_TRUE(state.added().dirty());
    EXPECT_TRUE(!state.delayed() || (state.fired().dirty() && !state.fired().delayed()));
    for (const KeyState next : keeping_steps(state)) {
      EXPECT_TRUE(!state.dirty() || next.dirty());
      EXPECT_TRUE(!state.awaited() || next.awaited());
    }
    EXPECT_TRUE(!state.dirty() || state.ended().ready());
  });
}

TEST(KeyState, AReadyKeyKeepsItsTicketExactlyWhileItKeepsItsPriority) {
  for_each_state([](KeyState state) {
    if (!state.ready_with(kTicket)) return;
    for (const KeyState next : keeping_steps(state)) {
      EXPECT_EQ(next.ready_with(kTicket), next.run_priority() == state.run_priority());
    }
    EXPECT_EQ(state.started(false).stop_signal(), 0U);
  });
}

TEST(KeyState, ACancelLeavesOnlyARunThatDoesNotCount) {
  for_each_state([](KeyState state) {
    const KeyState next = state.cancelled();
    EXPECT_EQ(next.running(), state.running());
    EXPECT_FALSE(next.in_play());
    EXPECT_TRUE(next.ended().evictable());
    EXPECT_EQ(next.deadline(), 0U);
  });
}

TEST(KeyState, ADebounceAlwaysChangesTheStateAndNothingElseInIt) {
  KeyState state = KeyState::idle(false).failed().delayed_until(kNever - 1).debounced();
  for (int round = 0; round < 1'000; ++round) {
    ASSERT_NE(state.debounced(), state);
    state = state.debounced();
    ASSERT_EQ(state.deadline(), kNever - 1);
    ASSERT_EQ(state.failures(), 1U);
    ASSERT_FALSE(state.backing_off() || state.has_backoff_end());
  }
}

TEST(KeyState, TheFailureCountSaturatesWithoutTouchingTheDeadline) {
  KeyState state = KeyState::idle(false).delayed_until(5);
  for (int i = 0; i < 5000; ++i) state = state.failed();
  EXPECT_EQ(state.failures(), max_failures);
  EXPECT_EQ(state.deadline(), 5U);
  EXPECT_FALSE(state.backing_off());
}

TEST(KeyState, ARecordThatLeavesTheIndexIsDeadAndStillNamesItsTenant) {
  for_each_state([](KeyState state) {
    for (const KeyState gone : {state.evicted(), state.relocated_to(kTicket)}) {
      EXPECT_FALSE(gone.in_index() || gone.live() || gone.evictable() || gone.ready_with(kTicket));
      EXPECT_EQ(gone.deadline(), 0U);
      EXPECT_TRUE(gone.has_tenant());
    }
    EXPECT_EQ(state.relocated_to(kTicket).link(), kTicket);
  });
}

TEST(KeyState, ATenantCanBeEvictedOnlyWhenNoKeyRefersToIt) {
  EXPECT_TRUE(KeyState::of_tenant().evictable());
  EXPECT_FALSE(KeyState::of_tenant().with_link(1).evictable());
  EXPECT_FALSE(KeyState::of_tenant().evicted().is_tenant());
}

}  // namespace
}  // namespace reconq::detail
