// Waits by namespace, on a clock that the test sets.
#include "driver/namespaces.hpp"

#include <gtest/gtest.h>

#include <cstddef>
#include <cstdint>
#include <deque>
#include <latch>
#include <string>
#include <thread>
#include <vector>

#include "driver/wait_log.hpp"
#include "ledger_steps.hpp"

namespace reconq::replay::test {
namespace {

std::int64_t set_time_ns = 1;

std::int64_t set_clock() noexcept { return set_time_ns; }

void serve_after(Ledger& ledger, const std::string& key, std::int64_t wait_ns) {
  const Keys added = add(ledger, key);
  set_time_ns += wait_ns;
  for (const std::string& queue_key : added) run(ledger, queue_key);
}

Keys names_in(const NamespaceReport& report) {
  Keys names;
  for (const NamedWaits& one : report.worst) names.push_back(one.name);
  return names;
}

Waits summary_of(const WaitLog& log) {
  CoarseHistogram histogram;
  log.add_to(histogram);
  return histogram.summary();
}

TEST(Namespaces, OneEndsAtTheFirstSlash) {
  EXPECT_EQ(namespace_of("shop/cart"), "shop");
  EXPECT_EQ(namespace_of("shop/cart/1"), "shop");
  EXPECT_EQ(namespace_of("shop/"), "shop");
  EXPECT_EQ(namespace_of("node-1"), "");
  EXPECT_EQ(namespace_of("/node-1"), "");
}

TEST(Namespaces, TheWorstAreNamedAndTheRestPooled) {
  Ledger ledger(1, 1, 0, set_clock);
  serve_after(ledger, "quick/a", 1);
  serve_after(ledger, "tied-2/a", 9);
  serve_after(ledger, "tied-1/a", 9);
  serve_after(ledger, "slow/a", 2);
  serve_after(ledger, "slow/a", 500);
  serve_after(ledger, "slow/b", 3);
  serve_after(ledger, "node", 700);

  const NamespaceReport report = ledger.audit(2).namespaces;
  EXPECT_EQ(report.count, 4);
  ASSERT_EQ(names_in(report), (Keys{"slow", "tied-1"}));
  const GroupWaits& slow = report.worst[0].group;
  EXPECT_EQ(slow.keys, 2);
  EXPECT_EQ(slow.waits.count, 3);
  EXPECT_EQ(slow.waits.p50_ns, 3);
  EXPECT_EQ(slow.waits.max_ns, 500);
  EXPECT_EQ(report.others.value().keys, 2);
  EXPECT_EQ(report.others.value().waits.p50_ns, 1);
  EXPECT_EQ(report.others.value().waits.max_ns, 9);
  EXPECT_EQ(report.no_namespace.value().waits.max_ns, 700);

  EXPECT_FALSE(ledger.audit(4).namespaces.others.has_value());
  EXPECT_EQ(names_in(ledger.audit(99).namespaces), (Keys{"slow", "tied-1", "tied-2", "quick"}));
  EXPECT_EQ(ledger.audit(0).namespaces.others.value().waits.count, 6);
}

TEST(Namespaces, ACopysPrefixIsNotOne) {
  Ledger ledger(3, 1, 0, set_clock);
  serve_after(ledger, "shop/a", 1);
  serve_after(ledger, "node", 1);
  const NamespaceReport report = ledger.audit(5).namespaces;
  ASSERT_EQ(names_in(report), Keys{"shop"});
  EXPECT_EQ(report.worst[0].group.keys, 3);
  EXPECT_EQ(report.no_namespace.value().waits.count, 3);
}

TEST(Namespaces, OneWithFewWaitsTakesLittleMemory) {
  Ledger ledger(1, 1, 0, set_clock);
  for (int i = 0; i < 10'000; ++i) serve_after(ledger, std::to_string(i) + "/a", 1);
  EXPECT_LT(ledger.audit().ledger_bytes, 10'000 * 400);
}

TEST(Namespaces, OverlongOnesAreStillDistinctTenants) {
  NamespaceTable table;
  const auto tenant = [&](const char* key) {
    std::string spare;
    return std::string(tenant_of(table.add_keys(key, 1), 4, spare));
  };
  const std::string first = tenant("shop-1/a");
  EXPECT_LE(first.size(), 4);
  EXPECT_EQ(tenant("shop-1/b"), first);
  for (const char* key : {"shop-2/a", "shop/a", "0/a", "/0"}) EXPECT_NE(tenant(key), first) << key;
  EXPECT_EQ(tenant("shop/a"), "shop");
  EXPECT_EQ(tenant("node"), "");
}

TEST(WaitLog, KeepsEveryWaitAsItOutgrowsItsFirstSlots) {
  WaitLog log;
  for (std::uint64_t count = 1; count <= 100; ++count) {
    log.record(count * 1000);
    const Waits waits = summary_of(log);
    const std::uint64_t median = (count + 1) / 2 * 1000;
    ASSERT_EQ(waits.count, count);
    ASSERT_EQ(log.max(), count * 1000);
    ASSERT_GE(waits.p50_ns, median);
    ASSERT_LT(waits.p50_ns, median + (median / 8));
  }
}

TEST(WaitLog, ThreadsThatOutgrowItTogetherLoseNothing) {
  constexpr std::size_t kThreads = 4;
  constexpr std::uint64_t kWaitsEach = 10;
  std::deque<WaitLog> logs(2000);
  std::latch start(kThreads);
  std::vector<std::jthread> threads;
  threads.reserve(kThreads);
  for (std::size_t thread = 0; thread < kThreads; ++thread) {
    threads.emplace_back([&] {
      start.arrive_and_wait();
      for (WaitLog& log : logs) {
        for (std::uint64_t wait = 0; wait < kWaitsEach; ++wait) log.record(wait);
      }
    });
  }
  threads.clear();
  for (const WaitLog& log : logs) ASSERT_EQ(summary_of(log).count, kThreads * kWaitsEach);
}

}  // namespace
}  // namespace reconq::replay::test
