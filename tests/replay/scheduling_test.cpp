// The built program, with tenants, debounce and batches.
#include <gtest/gtest.h>
#include <simdjson.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "process.hpp"
#include "support.hpp"

namespace reconq::replay::test {
namespace {

using KeysByName = std::map<std::string, std::uint64_t>;

// The summary of a replay in which the queue kept every promise.
class SoundReplay {
 public:
  explicit SoundReplay(std::vector<std::string> arguments, std::string_view input = {}) {
    arguments.emplace_back("--json");
    const Exit exit = run_program(std::move(arguments), input);
    EXPECT_EQ(exit.status, 0);
    EXPECT_EQ(exit.err, "");
    summary_ = parser_.parse(exit.out).value();
    for (const char* fault : {"/lost", "/overlapped", "/unknown", "/over_cap"}) {
      EXPECT_EQ(whole(fault), 0) << fault;
    }
  }

  [[nodiscard]] std::uint64_t whole(std::string_view pointer) const {
    return summary_.at_pointer(pointer).get_uint64().value();
  }

  [[nodiscard]] KeysByName listed() const {
    KeysByName keys;
    const simdjson::dom::array worst = summary_["worst_namespaces"].get_array().value();
    for (const simdjson::dom::element one : worst) {
      keys.emplace(one["namespace"].get_string().value(), one["keys"].get_uint64().value());
    }
    return keys;
  }

 private:
  simdjson::dom::parser parser_;
  simdjson::dom::element summary_;
};

std::string keys_in(const std::string& name_space, int count) {
  std::string text;
  for (int i = 0; i < count; ++i) text += name_space + '/' + std::to_string(i) + '\n';
  return text;
}

TEST(Scheduling, NamespacesAreReportedWithAndWithoutTenants) {
  const std::string pods = sample_path("pods.jsonl.gz");
  const KeysByName plain = SoundReplay({pods}).listed();
  EXPECT_EQ(plain.size(), 4);
  EXPECT_TRUE(plain.contains("billing"));
  EXPECT_EQ(SoundReplay({pods, "--tenant-by-namespace"}).listed(), plain);
  EXPECT_TRUE(contains(run_program({pods}).out, "(tenants are off)"));
  EXPECT_TRUE(contains(run_program({pods, "--tenant-by-namespace"}).out, "waits by tenant"));
}

TEST(Scheduling, NoKeyIsLostWithEveryOptionAtOnce) {
  const SoundReplay summary({sample_path("pods.jsonl.gz"), "--copies=10", "--workers=8",
                             "--fail-rate=0.1", "--backoff-cap=2ms", "--tenant-by-namespace",
                             "--tenant-cap=2", "--debounce=1ms", "--debounce-max-wait=3ms",
                             "--show-namespaces=1"});
  EXPECT_EQ(summary.whole("/events"), 3885 * 10);
  EXPECT_EQ(summary.whole("/keys"), 1057 * 10);
  for (const std::string figure : {"/keys", "/waits"}) {
    EXPECT_EQ(
        summary.whole("/worst_namespaces/0" + figure) + summary.whole("/other_namespaces" + figure),
        summary.whole(figure));
  }
}

// Without the cap, eight workers would take these keys together, and the ledger would say so.
TEST(Scheduling, TheCapHoldsOverAllCopies) {
  const SoundReplay summary(
      {"-", "--workers=8", "--work=1ms", "--copies=2", "--tenant-by-namespace", "--tenant-cap=1"},
      keys_in("shop", 20) + "node\n");
  EXPECT_EQ(summary.listed(), (KeysByName{{"shop", 40}}));
  EXPECT_EQ(summary.whole("/no_namespace/waits"), 2);
}

TEST(Scheduling, DebounceHoldsKeysBackAndALongOneIsExplained) {
  Process process({"-", "--debounce", "24h"}, Wiring::terminal_stderr);
  process.send("a\na\nb\n");
  process.close_input();
  ASSERT_TRUE(process.await_error_output("--debounce holds its last keys for up to 24.0 h"));
  EXPECT_TRUE(process.await_error_output("3 events, 2 keys, 0 reconciles"));
}

TEST(Scheduling, ThousandsOfNamespacesGiveAShortSummary) {
  std::string input = "node\n";
  for (int i = 0; i < 3000; ++i) input += keys_in(std::to_string(i), 2);
  const Exit exit = run_program({"-", "--tenant-by-namespace"}, input);
  EXPECT_EQ(exit.status, 0);
  EXPECT_LT(std::ranges::count(exit.out, '\n'), 24);
  EXPECT_TRUE(contains(exit.out, "  2,995 more\n"));
  EXPECT_TRUE(exit.out.ends_with("  none\n"));

  const SoundReplay summary({"-", "--tenant-by-namespace"}, input);
  EXPECT_EQ(summary.whole("/namespaces"), 3000);
  EXPECT_EQ(summary.listed().size(), 5);
  EXPECT_EQ(summary.whole("/other_namespaces/keys"), 2 * 2995);
}

TEST(Scheduling, OddAndOverlongNamesAreTenantsToo) {
  const KeysByName names = {{std::string(1024, 'n'), 3},
                            {std::string(1025, 'n'), 4},
                            {std::string(4000, 'n'), 5},
                            {"a\"b\\c\td", 1},
                            {"caf\u00e9\u009b\u2028", 2}};
  std::string input;
  for (const auto& [name, keys] : names) input += keys_in(name, static_cast<int>(keys));
  const std::vector<std::string> arguments = {"-", "--format=keys", "--work=1ms",
                                              "--tenant-by-namespace", "--tenant-cap=1"};
  EXPECT_EQ(SoundReplay(arguments, input).listed(), names);

  const Exit exit = run_program(arguments, input);
  EXPECT_TRUE(contains(exit.out, "  '" + std::string(63, 'n') + "...'\n"));
  EXPECT_TRUE(
      std::ranges::all_of(exit.out, [](char c) { return c == '\n' || (c >= ' ' && c <= '~'); }));
}

TEST(Batch, EachKeyHasItsOwnResultAndTheBatchesAreCounted) {
  const SoundReplay summary(
      {"-", "--batch=8", "--workers=1", "--work=1ms", "--fail-first=2", "--backoff-base=0"},
      keys_in("shop", 100));
  EXPECT_EQ(summary.whole("/reconciles"), 300);
  EXPECT_EQ(summary.whole("/retries"), 200);
  EXPECT_EQ(summary.whole("/batches/max_size"), 8);
  EXPECT_LE(summary.whole("/batches/largest"), 8);
  EXPECT_GE(summary.whole("/batches/count") * summary.whole("/batches/largest"), 300);
}

TEST(Batch, OfOneKeyIsOneCallForEachRun) {
  const Exit exit = run_program({"-", "--batch=1"}, keys_in("shop", 20));
  EXPECT_EQ(exit.status, 0);
  EXPECT_TRUE(contains(exit.out, "batches      20 (mean size 1.0, largest 1, limit 1)\n"));
  EXPECT_TRUE(contains(run_program({"-", "--batch=4"}).out, "batches      0 (mean size 0.0,"));
}

TEST(Batch, TheCapCountsEachKeyOfABatch) {
  const SoundReplay summary(
      {"-", "--batch=16", "--work=1ms", "--tenant-by-namespace", "--tenant-cap=3"},
      keys_in("shop", 60));
  EXPECT_LE(summary.whole("/batches/largest"), 3);
}

TEST(Batch, NoKeyIsLostWithEveryOptionAtOnce) {
  const SoundReplay summary({sample_path("pods.jsonl.gz"), "--batch=32", "--copies=10",
                             "--workers=8", "--fail-rate=0.1", "--backoff-cap=2ms",
                             "--tenant-by-namespace", "--tenant-cap=20", "--debounce=1ms"});
  EXPECT_EQ(summary.whole("/keys"), 1057 * 10);
  EXPECT_GT(summary.whole("/retries"), 0);
  EXPECT_GT(summary.whole("/batches/largest"), 1);
}

}  // namespace
}  // namespace reconq::replay::test
