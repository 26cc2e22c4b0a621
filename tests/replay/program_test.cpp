// The built program, as a user runs it.
#include <gtest/gtest.h>
#include <simdjson.h>

#include <csignal>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "process.hpp"
#include "support.hpp"

namespace reconq::replay::test {
namespace {

using Figures = std::map<std::string, double>;

// Throws unless `out` is exactly one JSON object.
Figures figures_of(const std::string& out) {
  simdjson::dom::parser parser;
  const simdjson::dom::object summary = parser.parse(out).get_object().value();
  Figures figures;
  for (const auto member : summary) {
    if (member.value.is_number()) figures.emplace(member.key, member.value.get_double().value());
  }
  return figures;
}

Figures replay(std::vector<std::string> arguments, std::string_view input = {}) {
  arguments.emplace_back("--json");
  const Exit exit = run_program(std::move(arguments), input);
  EXPECT_EQ(exit.status, 0);
  EXPECT_EQ(exit.err, "");
  Figures figures = figures_of(exit.out);
  EXPECT_EQ(figures.at("lost"), 0);
  EXPECT_EQ(figures.at("overlapped"), 0);
  return figures;
}

void expect_error(const Exit& exit, const std::string& message) {
  EXPECT_EQ(exit.status, 2);
  EXPECT_EQ(exit.out, "");
  EXPECT_EQ(exit.err, "reconq-replay: " + message + "\n");
}

std::string numbered_keys(int count) {
  std::string text;
  for (int i = 0; i < count; ++i) text += std::to_string(i) + '\n';
  return text;
}

TEST(Program, ReplaysTheRecordedWatchWithCopiesAndFailures) {
  const Figures figures =
      replay({sample_path("pods.jsonl.gz"), "--copies", "20", "--fail-rate", "0.05"});
  EXPECT_EQ(figures.at("events"), 3885 * 20);
  EXPECT_EQ(figures.at("keys"), 1057 * 20);
  EXPECT_GT(figures.at("retries"), 0);
  EXPECT_GE(figures.at("reconciles") - figures.at("retries"), 1057 * 20);
  EXPECT_GT(figures.at("peak_memory_bytes"), figures.at("ledger_bytes"));
}

TEST(Program, PrintsASummaryForPeople) {
  const Exit exit = run_program({sample_path("kubectl-list.json"), "--copies", "1000"});
  EXPECT_EQ(exit.status, 0);
  EXPECT_TRUE(contains(exit.out, "events       8,000\nkeys         8,000\nreconciles   8,000\n"));
  EXPECT_EQ(exit.err, "");
}

TEST(Program, CopiesWorkOnStandardInput) {
  const Figures figures =
      replay({"-", "--copies", "3"}, gzip(utf16(widen(sample_text("kubectl-watch.json.gz")))));
  EXPECT_EQ(figures.at("events"), 61 * 3);
  EXPECT_EQ(figures.at("keys"), 17 * 3);
}

TEST(Program, EmptyInputSucceeds) {
  const Figures figures = replay({"-"});
  for (const char* name : {"events", "keys", "reconciles", "waits", "events_per_second"}) {
    EXPECT_EQ(figures.at(name), 0) << name;
  }
}

TEST(Program, EachKeysFirstRunsFail) {
  const Figures figures = replay({"-", "--fail-first", "3", "--workers", "7"}, numbered_keys(50));
  EXPECT_EQ(figures.at("retries"), 150);
  EXPECT_EQ(figures.at("reconciles"), 200);
  EXPECT_EQ(figures.at("waits"), 50);
  EXPECT_EQ(figures.at("workers"), 7);
}

TEST(Program, WithoutBackoffFailuresMayPassTheQueuesOwnCount) {
  EXPECT_EQ(replay({"-", "--fail-first", "5000", "--backoff-cap", "0"}, "a\n").at("retries"), 5000);
}

TEST(Program, TheSeedDecidesTheFailures) {
  const auto retries = [](const char* seed, const char* workers) {
    return replay({"-", "--fail-rate", "0.5", "--backoff-cap", "1ms", "--seed", seed, "--workers",
                   workers},
                  numbered_keys(2000))
        .at("retries");
  };
  const double first = retries("1", "1");
  EXPECT_NEAR(first, 2000, 300);
  EXPECT_EQ(retries("1", "8"), first);
  EXPECT_NE(retries("2", "1"), first);
}

// Only lower bounds, which hold on a machine of any speed.
TEST(Program, WorkAndPacingNeverEndEarly) {
  EXPECT_GE(replay({"-", "--work", "10ms", "--workers", "2"}, numbered_keys(10)).at("seconds"),
            0.05);
  const Figures paced = replay({"-", "--rate", "100", "--copies", "2"}, "a\nb\nc\n");
  EXPECT_GE(paced.at("input_seconds"), 0.05);
  EXPECT_TRUE(paced.contains("rate_lag_ns"));
}

TEST(Program, ExplainsALongBackoff) {
  const Exit exit = run_program({"-", "--fail-first", "20"});
  EXPECT_EQ(exit.status, 0);
  EXPECT_EQ(exit.err,
            "reconq-replay: --fail-first 20 keeps a key in backoff for up to 55.2 min; a lower "
            "--backoff-cap shortens that\n");

  Process unlucky({"-", "--fail-rate", "0.9", "--backoff-base", "1m"});
  unlucky.send(numbered_keys(20));
  unlucky.close_input();
  EXPECT_TRUE(unlucky.await_error_output("a key's backoff has reached 1.00 min"));
}

TEST(Program, BadInputGivesFileLineAndCauseAndNoSummary) {
  expect_error(run_program({"-", "--json"}, object("a") + "\n{\"type\":"),
               "<stdin>:2: the record is cut off: the input ends inside it");
  const std::string names = sample_path("kubectl-names.txt");
  expect_error(run_program({names, "--format", "json"}),
               names + ":1: expected a JSON record, found 'pod/ledger-69b48dc789-r2q57'");
}

TEST(Program, BadInputEndsItWithoutWaitingForRunsOrMoreInput) {
  Process process({"-", "--work", "24h"});
  process.send(object("a") + "\noops\n");
  expect_error(process.wait(), "<stdin>:2: expected a JSON record, found 'oops'");
}

TEST(Program, UnreadableInput) {
  expect_error(run_program({sample_path("absent")}),
               sample_path("absent") + ": cannot open: No such file or directory");
  expect_error(run_program({RECONQ_DATA_DIR}),
               RECONQ_DATA_DIR ": is a directory; name a file in it");
  expect_error(run_program({"-"}, "", Wiring::closed_stdin),
               "<stdin>:1: cannot read: Bad file descriptor");
}

TEST(Program, UnwritableOutput) {
  expect_error(run_program({"-"}, "a\n", Wiring::closed_stdout),
               "cannot write to standard output: Bad file descriptor");
  expect_error(run_program({"-"}, "a\n", Wiring::unread_stdout),
               "cannot write to standard output: Broken pipe");
}

TEST(Program, HelpVersionAndMisuse) {
  const Exit help = run_program({"--help"});
  EXPECT_EQ(help.status, 0);
  for (const char* option : {"--workers N", "--work DURATION", "--fail-first N", "--fail-rate P",
                             "--rate EVENTS_PER_SECOND", "--copies N", "--json", "--version",
                             "--tenant-by-namespace", "--tenant-cap N", "--debounce DURATION",
                             "--debounce-max-wait DURATION", "--show-namespaces N"}) {
    EXPECT_TRUE(contains(help.out, option));
  }
  const Exit version = run_program({"--version"});
  EXPECT_EQ(version.status, 0);
  EXPECT_EQ(version.out, "reconq-replay " RECONQ_VERSION "\n");
  expect_error(run_program({"-", "--workers", "0"}),
               "--workers must be a whole number from 1 to 4096, not '0'\n"
               "reconq-replay: see 'reconq-replay --help'");
}

TEST(Program, ATerminalShowsALivePipeBeingHandled) {
  Process process({"-", "--json"}, Wiring::terminal_stderr);
  process.send(object("a"));
  ASSERT_TRUE(process.await_error_output("\r1 events, 1 keys, 1 reconciles, 0 retries"));
  process.send(object("a"));
  ASSERT_TRUE(process.await_error_output("\r2 events, 1 keys, 2 reconciles, 0 retries"));
  process.close_input();
  const Exit exit = process.wait();
  EXPECT_EQ(exit.status, 0);
  EXPECT_TRUE(exit.err.ends_with('\r' + std::string(79, ' ') + '\r'));
  EXPECT_EQ(figures_of(exit.out).at("events"), 2);
}

TEST(Program, AnInterruptEndsALiveWatchWithASummary) {
  Process process({"-", "--json"}, Wiring::terminal_stderr);
  process.send(object("a") + "\n{\"kind\":");
  ASSERT_TRUE(process.await_error_output("1 reconciles"));
  process.signal(SIGINT);
  const Exit exit = process.wait();
  EXPECT_EQ(exit.status, 130);
  EXPECT_TRUE(contains(exit.out, R"("interrupted":true)"));
  EXPECT_EQ(figures_of(exit.out).at("events"), 1);
  EXPECT_EQ(figures_of(exit.out).at("lost"), 0);
}

TEST(Program, ASecondInterruptQuits) {
  Process process({"-", "--work", "24h", "--rate", "0.001"}, Wiring::terminal_stderr);
  process.send("a\nb\n");
  ASSERT_TRUE(process.await_error_output("1 reconciles"));
  process.signal(SIGINT);
  ASSERT_TRUE(process.await_error_output("press Ctrl-C again"));
  process.signal(SIGINT);
  EXPECT_EQ(process.wait().status, -SIGINT);
}

}  // namespace
}  // namespace reconq::replay::test
