// How the default handler writes a line, and which records it only counts.
#include <algorithm>
#include <chrono>
#include <climits>
#include <string>
#include <string_view>
#include <vector>

#include <gtest/gtest.h>

#include "log/log_line.hpp"
#include "log/throttled_log.hpp"

namespace reconq::test {
namespace {

using detail::log_line;
using namespace std::chrono_literals;

TEST(LogLine, HasTheLevelSourceKeyAndMessage) {
  EXPECT_EQ(log_line({LogLevel::error, "pods", "shop/web", "no room"}),
            "reconq: error: source=\"pods\" key=\"shop/web\" message=\"no room\"\n");
  EXPECT_EQ(log_line({LogLevel::warning, "pods", "", "no room"}),
            "reconq: warning: source=\"pods\" message=\"no room\"\n");
}

TEST(LogLine, AKeyCannotForgeAFieldOrALine) {
  EXPECT_EQ(
      log_line({.source = "a", .key = "x\" message=\"y\nreconq\\\x1b[2J\r\xff", .message = "m"}),
      R"(reconq: error: source="a" key="x\" message=\"y\nreconq\\\x1b[2J\x0d\xff" message="m")"
      "\n");
}

TEST(LogLine, AnyBytesGiveOnePrintableLineThatFitsAPipe) {
  for (int byte = 0; byte < 256; ++byte) {
    const std::string text(100'000, static_cast<char>(byte));
    std::string line = log_line({LogLevel::warning, text, text, text});
    EXPECT_LE(line.size(), PIPE_BUF);
    ASSERT_TRUE(line.ends_with("...\"\n"));
    line.pop_back();
    EXPECT_TRUE(std::ranges::all_of(line, [](char c) { return c >= ' ' && c <= '~'; })) << byte;
  }
}

class Throttle : public testing::Test {
 protected:
  bool add(const std::string& source, int key, const std::string& message) {
    return log.add({.source = source, .key = std::to_string(key), .message = message}, now);
  }

  static std::string count_line(const std::string& source, int count) {
    return log_line({.source = source, .message = std::to_string(count) + " more not shown"});
  }

  bool writable = true;
  std::vector<std::string> lines;
  detail::ThrottledLog::TimePoint now{1h};
  detail::ThrottledLog log{[this](std::string_view line) {
    if (writable) lines.emplace_back(line);
    return writable;
  }};
};

TEST_F(Throttle, AFloodGivesAFewLinesASecondAndItsCount) {
  for (int second = 0; second < 3; ++second, now += 1s) {
    lines.clear();
    for (int key = 0; key < 10'000; ++key) add("pods", key, "error " + std::to_string(key));
    log.write_counts();
    ASSERT_EQ(lines.size(), 6U);
    EXPECT_EQ(lines.back(), count_line("pods", 9'995));
  }
}

TEST_F(Throttle, AFloodHidesNeitherAnotherCauseNorAnotherSource) {
  for (int key = 0; key < 1'000; ++key) add("pods", key, "connection refused");
  EXPECT_EQ(lines.size(), 3U);
  EXPECT_TRUE(add("pods", 7, "bad config"));
  EXPECT_TRUE(add("nodes", 7, "connection refused"));
}

TEST_F(Throttle, ARepeatIsCountedAndWrittenAgainAfterAMinute) {
  EXPECT_TRUE(add("pods", 1, "bad config"));
  now += 59s;
  EXPECT_FALSE(add("pods", 1, "bad config"));
  now += 1s;
  EXPECT_TRUE(add("pods", 1, "bad config"));
  log.write_counts();
  log.write_counts();
  EXPECT_EQ(lines, (std::vector{lines[0], lines[0], count_line("pods", 1)}));
}

TEST_F(Throttle, WhatCannotBeWrittenIsCountedAndIsNoRepeat) {
  writable = false;
  EXPECT_FALSE(add("pods", 1, "bad config"));
  log.write_counts();
  writable = true;
  EXPECT_TRUE(add("pods", 1, "bad config"));
  log.write_counts();
  EXPECT_EQ(lines.back(), count_line("pods", 1));
}

}  // namespace
}  // namespace reconq::test
