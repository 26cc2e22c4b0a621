// Replays behaviour recorded from client-go's workqueue. traces/README.md gives the format.
#include <algorithm>
#include <exception>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include "support/trace_player.hpp"

namespace reconq::test {
namespace {

/// What went wrong, or nothing.
std::string play(std::istream& trace) {
  TracePlayer player;
  int line_number = 0;
  int steps = 0;
  for (std::string line; std::getline(trace, line);) {
    ++line_number;
    try {
      if (player.play(line).kind != TraceStep::Kind::none) ++steps;
    } catch (const std::exception& error) {
      return "line " + std::to_string(line_number) + ": " + line + ": " + error.what();
    }
  }
  return steps == 0 ? "no steps" : "";
}

std::string play(const std::string& text) {
  std::istringstream trace(text);
  return play(trace);
}

std::vector<std::string> trace_names() {
  std::vector<std::string> names;
  std::error_code missing;
  for (const auto& entry : std::filesystem::directory_iterator(RECONQ_TRACE_DIR, missing)) {
    if (entry.path().extension() == ".trace") names.push_back(entry.path().stem());
  }
  std::ranges::sort(names);
  return names;
}

class Trace : public testing::TestWithParam<std::string> {};

TEST_P(Trace, MatchesClientGo) {
  std::ifstream trace(std::string(RECONQ_TRACE_DIR) + "/" + GetParam() + ".trace");
  EXPECT_EQ(play(trace), "");
}

INSTANTIATE_TEST_SUITE_P(, Trace, testing::ValuesIn(trace_names()),
                         [](const auto& test) { return test.param; });

TEST(TracePlayer, FindsTraces) { EXPECT_FALSE(trace_names().empty()); }

TEST(TracePlayer, FailsOnWhatItDoesNotKnowOrDoesNotSee) {
  EXPECT_EQ(play("limiter default\npush a"), "line 2: push a: unknown line");
  EXPECT_EQ(play("limiter default\nadd a b"), "line 2: add a b: unknown line");
  EXPECT_EQ(play("limiter default\nadvance 1s"), "line 2: advance 1s: not a number");
  EXPECT_EQ(play("add a"), "line 1: add a: unknown limiter");
  EXPECT_EQ(play("limiter default\n# nothing"), "no steps");
  EXPECT_EQ(play("limiter default\nadd a\nlen = 2"), "line 3: len = 2: got 1 with string keys");
  EXPECT_EQ(play("limiter default\nadd a\nget = b"), "line 3: get = b: got a with string keys");
  EXPECT_EQ(play("limiter default\nget = closed"),
            "line 2: get = closed: got nothing with string keys");
  EXPECT_EQ(play("limiter default\nrequeues a = 1"),
            "line 2: requeues a = 1: got 0 with string keys");
  EXPECT_EQ(play("limiter default\ndone a"), "line 2: done a: the key is not running");
}

}  // namespace
}  // namespace reconq::test
