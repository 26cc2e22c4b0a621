// How tenants take turns, and which tenant a key has.
#include <algorithm>
#include <string>

#include "support/scheduling.hpp"

namespace reconq::test {
namespace {

class Tenants : public testing::Test {
 protected:
  [[nodiscard]] std::string tenant_of(int key) const { return info(queue, key).tenant; }

  ManualClock clock;
  Queue<int> queue{{.clock = &clock}};
};

TEST_F(Tenants, OneKeyBehindAnotherTenantsThousandRunsWithinTwoDispatches) {
  queue.add_many(keys_from(0, 1'000), {.tenant = "a"});
  for (int lead = 0; lead < 5; ++lead) {
    queue.add(-1, {.tenant = "b"});
    ASSERT_EQ(std::ranges::count(run_next(queue, 2), -1), 1) << "round " << lead;
    run_next(queue, lead);
  }
}

TEST_F(Tenants, OneKeyBehindAnotherTenantsLongBacklogRunsSecond) {
  queue.add_many(keys_from(0, 131'071), {.tenant = "a"});
  queue.add(-1, {.tenant = "b"});
  EXPECT_EQ(run_next(queue, 1), Ints{0});
  EXPECT_EQ(run_next(queue, 1), Ints{-1});
}

TEST_F(Tenants, OneGetLooksPastABurstOfAnySizeThatCannotStart) {
  Queue<int> capped({.clock = &clock, .max_running = {.tenant = 1}});
  capped.add(0, {.tenant = "a"});
  const Claim<int> hung = take(capped);
  capped.add_many(keys_from(1, 140'000), {.tenant = "a"});
  capped.add(-1, {.tenant = "b"});
  EXPECT_EQ(take(capped).key(), -1);
}

TEST_F(Tenants, TakeTurnsOneKeyEach) {
  queue.add_many(Ints{10, 11, 12}, {.tenant = "a"});
  queue.add(20, {.tenant = "b"});
  queue.add_many(Ints{30, 31, 32, 33}, {.tenant = "c"});
  EXPECT_EQ(drain(queue), (Ints{10, 20, 30, 11, 31, 12, 32, 33}));
}

TEST_F(Tenants, ABatchGetTakesTurnsToo) {
  queue.add_many(Ints{10, 11, 12}, {.tenant = "a"});
  queue.add_many(Ints{20, 21}, {.tenant = "b"});
  Held held;
  EXPECT_EQ(queue.try_get_many(held, 4), 4U);
  EXPECT_EQ(keys_of(held), (Ints{10, 20, 11, 21}));
}

TEST_F(Tenants, AThousandOfThemEachGetOneTurnARound) {
  for (int tenant = 0; tenant < 1'000; ++tenant) {
    queue.add_many(Ints{tenant, 1'000 + tenant, 2'000 + tenant},
                   {.tenant = std::to_string(tenant)});
  }
  EXPECT_EQ(drain(queue), keys_from(0, 3'000));
}

TEST_F(Tenants, ANewOneJoinsTheEndOfTheRound) {
  queue.add_many(Ints{10, 11, 12}, {.tenant = "a"});
  queue.add_many(Ints{20, 21}, {.tenant = "b"});
  EXPECT_EQ(run_next(queue, 2), (Ints{10, 20}));
  queue.add(30, {.tenant = "c"});
  EXPECT_EQ(drain(queue), (Ints{11, 21, 30, 12}));
}

TEST_F(Tenants, KeysWithNoneTakeTurnsAsOne) {
  queue.add_many(Ints{1, 2, 3});
  queue.add_many(Ints{10, 11}, {.tenant = "a"});
  queue.add(4);
  EXPECT_EQ(drain(queue), (Ints{1, 10, 2, 11, 3, 4}));
}

TEST_F(Tenants, TakeTurnsWithinEachPriority) {
  Queue<int> strict({.clock = &clock, .strict_priority = true});
  strict.add_many(Ints{10, 11}, {.priority = Priority::low, .tenant = "a"});
  strict.add_many(Ints{20, 21}, {.priority = Priority::low, .tenant = "b"});
  strict.add_many(Ints{22, 23}, {.priority = Priority::high, .tenant = "b"});
  strict.add_many(Ints{12, 13}, {.priority = Priority::high, .tenant = "a"});
  EXPECT_EQ(drain(strict), (Ints{22, 12, 23, 13, 10, 20, 11, 21}));
}

TEST_F(Tenants, AKeyThatIsRaisedInItsTenantsLineRunsOnce) {
  queue.add_many(Ints{10, 11, 12}, {.tenant = "a"});
  EXPECT_EQ(run_next(queue, 1), Ints{10});
  queue.add(12, kHigh);
  EXPECT_EQ(tenant_of(12), "a");
  EXPECT_EQ(drain(queue), (Ints{12, 11}));
  EXPECT_EQ(gauges(queue), Gauges{});
}

TEST_F(Tenants, ACancelledKeyDoesNotSpendItsTenantsTurn) {
  queue.add_many(Ints{10, 11, 12}, {.tenant = "a"});
  queue.add_many(Ints{20, 21, 22}, {.tenant = "b"});
  EXPECT_EQ(run_next(queue, 2), (Ints{10, 20}));
  queue.cancel(11);
  EXPECT_EQ(drain(queue), (Ints{12, 21, 22}));
}

TEST_F(Tenants, ALiveKeyKeepsItsFirstEvenIfThatWasNone) {
  queue.add(1, {.tenant = "a"});
  queue.add(2);
  for (const int key : {1, 2}) EXPECT_EQ(queue.add(key, {.tenant = "b"}), Added::merged);
  queue.add(1);
  EXPECT_EQ(tenant_of(1), "a");
  EXPECT_EQ(tenant_of(2), "");
}

TEST_F(Tenants, RetriesDelaysAndOwedRunsWaitInTheirOwnTenantsLine) {
  queue.add_many(Ints{10, 11, 12}, {.tenant = "a"});
  Held held = hold_all(queue);
  queue.add_many(Ints{1, 2, 3, 4});
  queue.add(10, {.tenant = "b"});
  held.at(0).finish(Result::done());
  held.at(1).finish(Result::retry());
  held.at(2).finish(Result::after(1s));
  clock.advance(1s);
  EXPECT_EQ(drain(queue), (Ints{1, 10, 2, 11, 3, 12, 4}));
}

TEST_F(Tenants, AKeyMovesOnceItIsCancelledOrHasRun) {
  queue.add_many(Ints{1, 2, 3}, {.tenant = "a"});
  EXPECT_EQ(run_next(queue, 1), Ints{1});
  queue.cancel(2);
  queue.cancel(3);
  queue.add_many(Ints{1, 2}, {.tenant = "b"});
  queue.add(3);
  EXPECT_EQ(tenant_of(1), "b");
  EXPECT_EQ(tenant_of(2), "b");
  EXPECT_EQ(tenant_of(3), "");
}

TEST_F(Tenants, AKeyThatMovesIsNotHeldBackByItsOldTenantsCap) {
  Queue<int> capped({.clock = &clock, .max_running = {.tenant = 1}});
  capped.add_many(keys_from(0, 1'000), {.tenant = "a"});
  const Held hung = hold_all(capped);
  capped.cancel(999);
  capped.add(999, {.tenant = "b"});
  capped.cancel(1);
  capped.add(1);
  Ints ran = drain(capped);
  std::ranges::sort(ran);
  EXPECT_EQ(ran, (Ints{1, 999}));
}

TEST_F(Tenants, AKeyThatMovesIsHeldBackByItsNewTenantsCap) {
  Queue<int> capped({.clock = &clock, .max_running = {.tenant = 1}});
  capped.add_many(Ints{10, 11}, {.tenant = "a"});
  capped.add(20, {.tenant = "b"});
  Held held = hold_all(capped);
  capped.cancel(11);
  capped.add(11, {.tenant = "b"});
  held.at(0).done();
  EXPECT_EQ(drain(capped), Ints{});
  held.at(1).done();
  EXPECT_EQ(drain(capped), Ints{11});
}

TEST_F(Tenants, NamesAreCopiedAndComparedInFull) {
  std::string name(max_tenant_size, '\0');
  queue.add_many(Ints{10, 11}, {.tenant = name});
  name.back() = 'x';
  queue.add(20, {.tenant = name});
  EXPECT_EQ(tenant_of(10), std::string(max_tenant_size, '\0'));
  EXPECT_EQ(tenant_of(20), name);
  EXPECT_EQ(drain(queue), (Ints{10, 20, 11}));
}

TEST_F(Tenants, WorkWithStringKeys) {
  Queue<std::string> named({.clock = &clock});
  named.add("shop/cart", {.tenant = "shop"});
  named.add("shop/db", {.tenant = "shop"});
  named.add("blog/web", {.tenant = "blog"});
  EXPECT_EQ(named.inspect("blog/web").value().tenant, "blog");
  EXPECT_EQ(drain(named), (std::vector<std::string>{"shop/cart", "blog/web", "shop/db"}));
}

}  // namespace
}  // namespace reconq::test
