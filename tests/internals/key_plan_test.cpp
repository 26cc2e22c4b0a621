#include "index/key_plan.hpp"

#include <gtest/gtest.h>

#include <bit>
#include <cstdint>
#include <random>
#include <string>
#include <tuple>
#include <utility>

#include "index/plan_store.hpp"
#include "queue/schedule/rota.hpp"

namespace reconq::detail {
namespace {

auto fields_of(const KeyPlan& plan) {
  return std::tuple(plan.state.bits(), plan.quiet_at, plan.debounce_limit, plan.signal,
                    plan.ready_stamp, plan.entries.bits(), plan.priority,
                    plan.tenancy != Tenancy::none, plan.moved, plan.superseded, plan.urgent,
                    plan.backoff_end, plan.resync, plan.lifted().priority);
}

KeyPlan random_plan(std::mt19937_64& random) {
  const auto sometimes = [&] { return random() % 3 == 0; };
  const auto tick = [&] { return sometimes() ? kNever : 1 + random() % 3; };
  KeyPlan plan;
  if (sometimes()) plan.state = kPlainlyRunning;
  if (sometimes()) plan.state = plan.state.added().unlisted();
  if (sometimes()) plan.state = plan.state.failed();
  if (sometimes()) plan.state = plan.state.delayed_until(tick()).as_backoff();
  if (sometimes()) std::tie(plan.quiet_at, plan.debounce_limit) = std::tuple{tick(), tick()};
  if (sometimes()) plan.signal = std::bit_cast<StopSignal*>(8 + random() % 2 * 8);
  if (plan.signal == nullptr && sometimes()) plan.ready_stamp = sometimes() ? kForever : 4;
  plan.priority = static_cast<Priority>(random() % 3);
  plan.entries = sometimes() ? PrioritySet(random() % 8) : PrioritySet().with(plan.priority);
  plan.tenancy = sometimes() ? Tenancy::given : Tenancy::none;
  plan.moved = random() % 9 == 0;
  plan.superseded = random() % 9 == 0;
  plan.urgent = random() % 9 == 0;
  if (plan.state.failures() != 0 && sometimes()) plan.backoff_end = tick();
  plan.resync = plan.awaited() && sometimes();
  if (plan.resync) plan.own_priority = std::exchange(plan.priority, Priority::low);
  return plan;
}

TEST(PlanStore, EveryPlanReadsBackAsItWasWritten) {
  Memory memory;
  Memory::Participant self;
  memory.join(self);
  const PlanStore store(memory.heap(), 1);
  DeadRecords dead;
  std::mt19937_64 random(1);
  KeyState word;
  std::string tenant;
  for (int round = 0; round < 20'000; ++round) {
    Guard guard(memory, self);
    const KeyPlan before = store.read(word);
    KeyPlan after = random_plan(random);
    const std::string given(1 + random() % max_tenant_size, static_cast<char>(round));
    if (before.tenancy == Tenancy::kept && random() % 2 == 0) {
      after.tenancy = Tenancy::kept;
    } else {
      tenant = after.tenancy == Tenancy::given ? given : "";
    }

    const TenantName name = store.name(given);
    PlanStore::Draft draft(store, guard, name);
    const KeyState old = word;
    ASSERT_TRUE(draft.write(word, before, after));
    draft.publish({0, old, word}, dead);
    ASSERT_EQ(fields_of(store.read(word)), fields_of(after)) << round;
    ASSERT_EQ(store.tenant(word).text, tenant) << round;
    ASSERT_EQ(word.bits() & KeyState::kFrozen, 0U);
    ASSERT_EQ(word.absorbs_add(), after.state.owed() && !after.unlisted() && !after.resync)
        << round;
  }
  memory.reclaim_all();
}

// A cap makes any priority unable to start at any time.
TEST(Rota, NoPatternOfOthersStarvesAPriority) {
  std::mt19937_64 random(2);
  const PrioritySet all(7);
  for (const auto& [watched, most] :
       {std::pair{Priority::low, 40}, std::pair{Priority::normal, 6}}) {
    Rota rota;
    for (int passed = 0, turn = 0; turn < 100'000; ++turn) {
      const PrioritySet able =
          PrioritySet(random() % 8).with(watched).with(Priority::high, turn % 1000 < 500);
      const Priority next = rota.next(able);
      ASSERT_TRUE(able.has(next));
      rota = rota.after(next, all);
      passed = next == watched ? 0 : passed + 1;
      ASSERT_LE(passed, most);
    }
  }
}

}  // namespace
}  // namespace reconq::detail
