// The command line, and the arithmetic that its values drive.
#include "driver/options.hpp"

#include <gtest/gtest.h>

#include <chrono>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <vector>

#include "driver/failures.hpp"
#include "driver/pacer.hpp"
#include "driver/units.hpp"
#include "support.hpp"

namespace reconq::replay::test {
namespace {

using namespace std::chrono_literals;

Command parse(std::vector<const char*> arguments) {
  arguments.insert(arguments.begin(), "reconq-replay");
  return parse_command(static_cast<int>(arguments.size()), arguments.data());
}

std::string refusal(const std::vector<const char*>& arguments) {
  try {
    parse(arguments);
  } catch (const UsageError& error) {
    return error.what();
  }
  return "accepted";
}

void expect_refused(const std::string& option, std::initializer_list<const char*> values) {
  for (const char* value : values) {
    const std::string message = refusal({"-", option.c_str(), value});
    EXPECT_TRUE(contains(message, option + " must be "));
    EXPECT_TRUE(contains(message, std::string(", not '") + value + "'"));
  }
}

TEST(Options, EachIsRead) {
  const Options options = parse({"--workers",
                                 "010",
                                 "--work=1.5ms",
                                 "--fail-first",
                                 "2",
                                 "--fail-rate",
                                 "0.25",
                                 "--rate",
                                 "1e3",
                                 "file",
                                 "--copies",
                                 "7",
                                 "--seed",
                                 "18446744073709551615",
                                 "--backoff-base",
                                 "0",
                                 "--backoff-cap",
                                 "2m",
                                 "--format",
                                 "keys",
                                 "--json"})
                              .options;
  EXPECT_EQ(options.path, "file");
  EXPECT_EQ(options.workers, 10);
  EXPECT_EQ(options.work, 1500us);
  EXPECT_EQ(options.fail_first, 2);
  EXPECT_EQ(options.fail_rate, 0.25);
  EXPECT_EQ(options.rate, 1000);
  EXPECT_EQ(options.copies, 7);
  EXPECT_EQ(options.seed, UINT64_MAX);
  EXPECT_EQ(options.backoff_base, 0s);
  EXPECT_EQ(options.backoff_cap, 120s);
  EXPECT_EQ(options.format, Format::keys);
  EXPECT_TRUE(options.json);
}

TEST(Options, BadValuesAreRefusedByName) {
  expect_refused("--workers", {"0", "-1", "4097", "1.5", "0x10", "two", "18446744073709551617"});
  expect_refused("--batch", {"0", "-1", "65537", "1.5", "all"});
  expect_refused("--copies", {"0", "-1", "1000001", "1e3", "1,000"});
  expect_refused("--fail-first", {"-1", "4294967296"});
  expect_refused("--fail-rate", {"1", "1.5", "-0.1", "nan", "inf", "5%", "0,05"});
  expect_refused("--rate", {"0", "-5", "nan", "inf", "1e999", "1e-9", "10/s"});
  expect_refused("--work", {"5", "-1ms", "ms", "nans", "infs", "5 ms", "5sec", "25h", "1e300s"});
  expect_refused("--backoff-base", {"5"});
  expect_refused("--backoff-cap", {"-1s"});
  expect_refused("--seed", {"-1", "18446744073709551616"});
  expect_refused("--tenant-cap", {"0", "-1", "4097", "1.5"});
  expect_refused("--debounce", {"100", "-1ms", "25h"});
  expect_refused("--debounce-max-wait", {"2", "-1s", "25h"});
  expect_refused("--show-namespaces", {"-1", "all", "1000001"});
  expect_refused("--format", {"yaml"});
}

TEST(Options, BadCommandLinesAreRefused) {
  EXPECT_TRUE(contains(refusal({}), "FILE"));
  EXPECT_TRUE(contains(refusal({"a", "second"}), "second"));
  EXPECT_TRUE(contains(refusal({"a", "--wokers", "2"}), "--wokers"));
  EXPECT_TRUE(contains(refusal({"a", "--workers"}), "--workers"));
  EXPECT_TRUE(contains(refusal({"a", "--workers", ""}), "--workers"));
}

TEST(Options, ALowCapLowersTheDefaultBaseButNotAGivenOne) {
  EXPECT_EQ(parse({"-", "--backoff-cap", "1ms"}).options.backoff_base, 1ms);
  EXPECT_EQ(refusal({"-", "--backoff-cap", "1ms", "--backoff-base", "2ms"}),
            "--backoff-base must not be longer than --backoff-cap, which is 1.00 ms");
}

TEST(Options, SchedulingIsOffUnlessAskedFor) {
  const Options plain = parse({"-"}).options;
  EXPECT_FALSE(plain.tenant_by_namespace);
  EXPECT_EQ(plain.tenant_cap, 0);
  EXPECT_EQ(plain.debounce, 0s);

  const Options options =
      parse({"--tenant-by-namespace", "file", "--tenant-cap=3", "--debounce=20ms",
             "--debounce-max-wait=1s", "--show-namespaces=0"})
          .options;
  EXPECT_EQ(options.path, "file");
  EXPECT_TRUE(options.tenant_by_namespace);
  EXPECT_EQ(options.tenant_cap, 3);
  EXPECT_EQ(options.debounce, 20ms);
  EXPECT_EQ(options.debounce_max_wait, 1s);
  EXPECT_EQ(options.show_namespaces, 0);
}

TEST(Options, SchedulingOptionsMustAgree) {
  EXPECT_EQ(refusal({"-", "--tenant-cap", "2"}), "--tenant-cap needs --tenant-by-namespace");
  for (const char* other : {"--json", "--debounce=0"}) {
    EXPECT_EQ(refusal({"-", other, "--debounce-max-wait", "1s"}),
              "--debounce-max-wait needs a --debounce longer than 0");
  }
  for (const char* max_wait : {"0", "999ms"}) {
    EXPECT_EQ(refusal({"-", "--debounce", "1s", "--debounce-max-wait", max_wait}),
              "--debounce-max-wait must not be shorter than --debounce, which is 1.00 s");
  }
  EXPECT_EQ(refusal({"-", "--debounce", "1s", "--debounce-max-wait", "1s"}), "accepted");
}

TEST(Options, BatchesAreOffUnlessAskedForAndMustFitInMemory) {
  EXPECT_EQ(parse({"-"}).options.batch, 0);
  EXPECT_EQ(parse({"-", "--batch=65536", "--workers=64"}).options.batch, 65536);
  EXPECT_EQ(refusal({"-", "--batch=65536", "--workers=65"}),
            "--batch times --workers must be at most 4,194,304, not 4,259,840");
}

TEST(Options, DurationsInEachUnit) {
  EXPECT_EQ(parse_duration("0"), 0s);
  EXPECT_EQ(parse_duration("7ns"), 7ns);
  EXPECT_EQ(parse_duration("250us"), 250us);
  EXPECT_EQ(parse_duration("250µs"), 250us);
  EXPECT_EQ(parse_duration("0.07ms"), 70us);
  EXPECT_EQ(parse_duration("1.5s"), 1500ms);
  EXPECT_EQ(parse_duration("2m"), 2min);
  EXPECT_EQ(parse_duration("24h"), 24h);
}

TEST(Failures, TheFirstRunsFail) {
  const Options options{.fail_first = 2};
  EXPECT_TRUE(run_fails(options, 9, 0));
  EXPECT_TRUE(run_fails(options, 9, 1));
  EXPECT_FALSE(run_fails(options, 9, 2));
}

TEST(Failures, TheRateHoldsAndDrawsAreIndependent) {
  const Options options{.fail_rate = 0.1};
  const Options reseeded{.fail_rate = 0.1, .seed = 2};
  int failed = 0;
  int also_next_run = 0;
  int also_reseeded = 0;
  for (std::uint64_t key = 0; key < 100'000; ++key) {
    if (!run_fails(options, key, 0)) continue;
    ++failed;
    also_next_run += run_fails(options, key, 1) ? 1 : 0;
    also_reseeded += run_fails(reseeded, key, 0) ? 1 : 0;
  }
  EXPECT_NEAR(failed, 10'000, 400);
  EXPECT_NEAR(also_next_run, 1000, 130);
  EXPECT_NEAR(also_reseeded, 1000, 130);
}

TEST(Failures, BackoffDoublesUpToTheCap) {
  EXPECT_EQ(backoff_after({}, 0), 0ms);
  EXPECT_EQ(backoff_after({}, 1), 5ms);
  EXPECT_EQ(backoff_after({}, 4), 40ms);
  EXPECT_EQ(backoff_after({}, UINT32_MAX), 1000s);
  EXPECT_EQ(backoff_after({.backoff_base = 0s}, UINT32_MAX), 0s);
  EXPECT_DOUBLE_EQ(fail_first_backoff({.fail_first = 3}).count(), 0.035);
}

TEST(Pacer, LatenessDoesNotMoveTheSchedule) {
  const Pacer::TimePoint start(1h);
  Pacer pacer(100);
  EXPECT_EQ(pacer.next(start), start);
  EXPECT_EQ(pacer.next(start + 1ms), start + 10ms);
  EXPECT_EQ(pacer.max_lag(), 0ms);
  EXPECT_EQ(pacer.next(start + 45ms), start + 20ms);
  EXPECT_EQ(pacer.next(start + 46ms), start + 30ms);
  EXPECT_EQ(pacer.max_lag(), 25ms);
}

}  // namespace
}  // namespace reconq::replay::test
