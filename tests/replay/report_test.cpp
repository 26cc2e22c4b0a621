#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include "driver/histogram.hpp"
#include "driver/summary.hpp"
#include "support.hpp"

namespace reconq::replay::test {
namespace {

using namespace std::chrono_literals;

TEST(Histogram, PercentilesAreCloseToThoseOfTheSortedSamples) {
  std::mt19937_64 random(1);
  std::vector<std::uint64_t> samples = {0, UINT64_MAX};
  while (samples.size() < 5000) {
    const std::uint64_t shift = random() % 64;
    samples.push_back(random() >> shift);
  }
  Histogram all;
  Histogram odd;
  for (const std::uint64_t sample : samples) (sample % 2 == 0 ? all : odd).record(sample);
  all.merge(odd);
  std::ranges::sort(samples);

  EXPECT_EQ(all.count(), 5000);
  EXPECT_EQ(all.max(), UINT64_MAX);
  for (std::uint64_t per_mille = 1; per_mille <= 1000; ++per_mille) {
    const std::uint64_t exact = samples[(5 * per_mille) - 1];
    ASSERT_GE(all.percentile(per_mille), exact);
    ASSERT_LE(all.percentile(per_mille) - exact, exact / 64);
  }
}

TEST(Histogram, NoPercentileExceedsTheMaximum) {
  Histogram histogram;
  EXPECT_EQ(histogram.percentile(500), 0);
  histogram.record(1'000'001);
  EXPECT_EQ(histogram.percentile(500), 1'000'001);
}

Summary example() {
  return {.audit = {.counts = {.events = 1'234'000, .keys = 1000, .begun = 3000, .failed = 20},
                    .waits = {.count = 2900,
                              .p50_ns = 950,
                              .p90_ns = 12'340,
                              .p99_ns = 5'000'000,
                              .p999_ns = 250'000'000,
                              .max_ns = 90'000'000'000},
                    .ledger_bytes = 1U << 19},
          .workers = 4,
          .elapsed = 2s,
          .feeding = 1500ms,
          .rate_lag = 3ms,
          .peak_memory_bytes = 12U << 20};
}

TEST(Summary, AsText) {
  EXPECT_EQ(as_text(example()),
            "events       1,234,000\n"
            "keys         1,000\n"
            "reconciles   3,000\n"
            "retries      20\n"
            "lost         0\n"
            "overlapped   0\n"
            "workers      4\n"
            "time         2.00 s (input ended after 1.50 s)\n"
            "throughput   617,000 events/s, 1,500 reconciles/s\n"
            "wait         p50 950 ns, p90 12.3 us, p99 5.00 ms, p99.9 250 ms, max 1.50 min\n"
            "behind rate  at most 3.00 ms\n"
            "peak memory  12.0 MiB (0.5 MiB of it for checking the queue)\n");
}

TEST(Summary, BatchesAreReportedAndOneThatIsTooLargeIsAFault) {
  Summary summary = example();
  summary.batches = {.max_size = 64, .count = 80, .largest = 64};
  EXPECT_TRUE(
      contains(as_text(summary), "batches      80 (mean size 37.5, largest 64, limit 64)\n"));
  EXPECT_TRUE(contains(as_json(summary),
                       R"("batches":{"count":80,"mean_size":37.5,"largest":64,"max_size":64})"));
  EXPECT_EQ(exit_status(summary), 0);
  summary.batches = {.max_size = 64, .count = 80, .largest = 65};
  EXPECT_EQ(exit_status(summary), kExitQueueFault);
  EXPECT_EQ(broken_promises(summary).at(0), "a batch was larger than --batch: 65 keys");
}

TEST(Summary, AsJson) {
  EXPECT_EQ(as_json(example()),
            R"({"events":1234000,"keys":1000,"reconciles":3000,"retries":20,"lost":0,)"
            R"("overlapped":0,"unknown":0,"over_cap":0,"workers":4,"seconds":2.0,)"
            R"("input_seconds":1.5,"events_per_second":617000,"reconciles_per_second":1500,)"
            R"("waits":2900,"wait_p50_ns":950,"wait_p90_ns":12340,"wait_p99_ns":5000000,)"
            R"("wait_p999_ns":250000000,"wait_max_ns":90000000000,"rate_lag_ns":3000000,)"
            R"("peak_memory_bytes":12582912,"ledger_bytes":524288,"interrupted":false,)"
            R"("stalled":false,"batches":null,"tenant_by_namespace":false,"namespaces":0,)"
            R"("worst_namespaces":[],"other_namespaces":null,"no_namespace":null})"
            "\n");
}

Summary example_with_namespaces() {
  Summary summary = example();
  summary.audit.namespaces = {
      .count = 2002,
      .worst = {{"batch",
                 {12'000,
                  {.count = 15'000, .p50_ns = 5000, .p99_ns = 80'000, .max_ns = 2'000'000}}},
                {"a\"\\\té", {.keys = 1}}},
      .others = GroupWaits{40, {.count = 41, .p50_ns = 10, .p99_ns = 20, .max_ns = 30}},
      .no_namespace = GroupWaits{2, {.count = 3, .p50_ns = 4, .p99_ns = 5, .max_ns = 6}}};
  return summary;
}

TEST(Summary, NamespacesAsText) {
  Summary summary = example_with_namespaces();
  const std::string table =
      "    keys   waits      p50      p99      max  namespace\n"
      "  12,000  15,000  5.00 us  80.0 us  2.00 ms  'batch'\n"
      "       1       0        -        -        -  'a\"\\\\x09\\xc3\\xa9'\n"
      "      40      41    10 ns    20 ns    30 ns  2,000 more\n"
      "       2       3     4 ns     5 ns     6 ns  none\n";
  EXPECT_EQ(as_text(summary),
            as_text(example()) + "\nwaits by namespace, longest first (tenants are off)\n" + table);
  summary.tenant_by_namespace = true;
  EXPECT_EQ(as_text(summary), as_text(example()) + "\nwaits by tenant, longest first\n" + table);
  summary.audit.namespaces.worst.clear();
  EXPECT_TRUE(contains(as_text(summary), "30 ns  2,002 in all\n"));
}

TEST(Summary, NamespacesAsJson) {
  EXPECT_TRUE(contains(
      as_json(example_with_namespaces()),
      R"("namespaces":2002,"worst_namespaces":[{"namespace":"batch","keys":12000,"waits":15000,)"
      R"("wait_p50_ns":5000,"wait_p99_ns":80000,"wait_max_ns":2000000},)"
      R"({"namespace":"a\"\\\té","keys":1,"waits":0,"wait_p50_ns":0,"wait_p99_ns":0,)"
      R"("wait_max_ns":0}],"other_namespaces":{"keys":40,"waits":41,"wait_p50_ns":10,)"
      R"("wait_p99_ns":20,"wait_max_ns":30},"no_namespace":{"keys":2,"waits":3,"wait_p50_ns":4,)"
      R"("wait_p99_ns":5,"wait_max_ns":6}})"));
}

TEST(Summary, ANamespaceThatIsNotUtf8StillGivesValidJson) {
  Summary summary = example_with_namespaces();
  summary.audit.namespaces.worst.at(0).name = "caf\xe9";
  EXPECT_TRUE(contains(as_json(summary), "{\"namespace\":\"caf\uFFFD\","));
}

TEST(Summary, SaysSoIfTenantsWereAskedForAndThereAreNone) {
  EXPECT_TRUE(contains(as_text({.tenant_by_namespace = true}),
                       "tenants      none: no key has a namespace\n"));
}

TEST(Summary, ABrokenPromiseOutranksAnInterrupt) {
  EXPECT_EQ(exit_status({.interrupted = true}), 130);
  EXPECT_EQ(exit_status({.audit = {.lost = 1}, .interrupted = true}), 1);
}

}  // namespace
}  // namespace reconq::replay::test
