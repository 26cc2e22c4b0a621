// The default handler, each time in a new process that has a stderr of its own.
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <sstream>
#include <stdexcept>
#include <string>

#include <gmock/gmock.h>

#include "support/runs.hpp"

namespace reconq::test {
namespace {

void fail_keys(int count) {
  Controller<int> controller([](int, Context&) { return Result::give_up(); }, {.name = "pods"});
  controller.add_many(keys_from(0, count));
  controller.run_ready();
}

/// Makes stderr a pipe, and returns the end to read from.
int pipe_stderr() {
  std::array<int, 2> ends{};
  if (::pipe(ends.data()) != 0 || ::dup2(ends[1], STDERR_FILENO) < 0) std::abort();
  return ends[0];
}

struct Tally {
  int lines = 0;
  int records = 0;
};

Tally tally_of(const std::string& output) {
  const std::string count_prefix = R"(reconq: error: source="pods" message=")";
  Tally tally;
  std::istringstream lines(output);
  for (std::string line; std::getline(lines, line); ++tally.lines) {
    tally.records +=
        line.starts_with(count_prefix) ? std::stoi(line.substr(count_prefix.size())) : 1;
  }
  return tally;
}

void expect_stderr(const std::function<void()>& program,
                   const testing::Matcher<const std::string&>& output) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  // NOLINTNEXTLINE(concurrency-mt-unsafe): what happens at exit is part of the test.
  EXPECT_EXIT((program(), std::exit(0)), testing::ExitedWithCode(0), output);
}

const std::string kFirstKeyLine =
    "reconq: error: source=\"pods\" key=\"0\" message=\"given up by its reconciler\"\n";

TEST(Stderr, AHealthyProgramPrintsNothing) {
  expect_stderr(
      [] {
        Controller<int> controller([](int, Context&) { return Result::done(); });
        controller.add(1);
        controller.start();
        controller.wait_idle(kPatience);
      },
      testing::IsEmpty());
}

TEST(Stderr, AnErrorIsWrittenAtOnce) {
  expect_stderr(
      [] {
        fail_keys(1);
        std::_Exit(0);
      },
      testing::Eq(kFirstKeyLine));
}

TEST(Stderr, AMillionFailingKeysGiveAFewLinesASecondAndAnExactCount) {
  static constexpr int kKeys = rounds(1'000'000, 20'000);
  const auto start = std::chrono::steady_clock::now();
  expect_stderr([] { fail_keys(kKeys); }, testing::Truly([start](const std::string& output) {
                  const Tally tally = tally_of(output);
                  const auto seconds = (std::chrono::steady_clock::now() - start) / 1s + 1;
                  return tally.records == kKeys && tally.lines <= 4 * seconds + 1;
                }));
}

TEST(Stderr, TheCountComesWithNoFurtherErrorAndItsThreadEnds) {
  expect_stderr(
      [] {
        const int reader = pipe_stderr();
        fail_keys(100);
        for (std::string output; tally_of(output).records != 100;) {
          std::array<char, 4096> piece{};
          output.append(piece.data(),
                        static_cast<std::size_t>(::read(reader, piece.data(), piece.size())));
        }
        // TSan has a thread of its own.
        await([] { return std::ssize(other_threads()) <= RECONQ_THREAD_SANITIZED; });
      },
      testing::IsEmpty());
}

TEST(Stderr, AForkedChildLeavesItsParentsCountAndThreadAlone) {
  expect_stderr(
      [] {
        // It runs after the log's own, and before a sanitizer looks for what the fork left behind.
        if (std::atexit([] { std::_Exit(0); }) != 0) std::abort();
        fail_keys(100);
        const pid_t child = ::fork();
        if (child == 0) return;
        int status = -1;
        if (child < 0 || ::waitpid(child, &status, 0) != child || status != 0) std::abort();
      },
      testing::Truly([](const std::string& output) { return tally_of(output).records == 100; }));
}

TEST(Stderr, AFullPipeBlocksNobody) {
  expect_stderr(
      [] {
        pipe_stderr();
        const std::string filling(static_cast<std::size_t>(::fcntl(STDERR_FILENO, F_GETPIPE_SZ)),
                                  'x');
        if (::write(STDERR_FILENO, filling.data(), filling.size()) < 0) std::abort();
        fail_keys(100);
      },
      testing::IsEmpty());
}

TEST(Stderr, APipeWithNoReaderRaisesNoSignal) {
  expect_stderr(
      [] {
        ::close(pipe_stderr());
        fail_keys(100);
      },
      testing::IsEmpty());
}

TEST(Stderr, GetsTheRecordOfAHandlerThatThrowsAndNoOther) {
  expect_stderr(
      [] {
        set_log_handler([](const LogRecord& record) {
          if (record.key == "0") throw std::runtime_error("the disk is full");
        });
        fail_keys(2);
      },
      testing::Eq(kFirstKeyLine));
}

}  // namespace
}  // namespace reconq::test
