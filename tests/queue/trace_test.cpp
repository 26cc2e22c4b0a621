// Replays behaviour recorded from client-go's workqueue. traces/README.md gives the format.
#include <algorithm>
#include <chrono>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <map>
#include <optional>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

#include "support/helpers.hpp"

namespace reconq::test {
namespace {

using Words = std::vector<std::string>;

Words split(const std::string& line) {
  std::istringstream in(line.substr(0, line.find('#')));
  return {std::istream_iterator<std::string>(in), {}};
}

std::int64_t number(const std::string& word) {
  std::size_t used = 0;
  const std::int64_t value = std::stoll(word, &used);
  if (used != word.size()) throw std::runtime_error("not a number");
  return value;
}

int small(const std::string& word) { return static_cast<int>(number(word)); }
std::chrono::milliseconds millis(const std::string& word) {
  return std::chrono::milliseconds(number(word));
}

/// Whether `words` has the shape of `pattern`, in which _ stands for any word.
bool is(const Words& words, const std::string& pattern) {
  return std::ranges::equal(words, split(pattern), [](const auto& word, const auto& wanted) {
    return wanted == "_" || word == wanted;
  });
}

Backoff parse_limiter(const Words& w) {
  if (is(w, "limiter exponential _ _")) return Backoff::exponential(millis(w[2]), millis(w[3]));
  if (is(w, "limiter fastslow _ _ _")) {
    return Backoff::fast_slow(millis(w[2]), millis(w[3]), small(w[4]));
  }
  if (is(w, "limiter bucket _ _")) return Backoff::token_bucket(small(w[2]), small(w[3]));
  if (is(w, "limiter default")) return Backoff::client_go_default();
  throw std::runtime_error("unknown limiter");
}

/// Runs steps, and throws at the first that is unknown or differs from the record.
class Player {
 public:
  explicit Player(const Words& limiter)
      : queue_({.backoff = parse_limiter(limiter), .clock = &clock_}),
        counts_failures_(limiter[1] != "bucket") {}

  void step(const Words& w) {
    if (is(w, "add _")) {
      queue_.add(w[1]);
    } else if (is(w, "after _ _")) {
      queue_.add_after(w[1], millis(w[2]));
    } else if (is(w, "limited _")) {
      queue_.add_rate_limited(w[1]);
    } else if (is(w, "forget _")) {
      queue_.forget(w[1]);
    } else if (is(w, "get = _")) {
      get(w[2]);
    } else if (is(w, "done _")) {
      claims_.at(w[1]).done();
      claims_.erase(w[1]);
    } else if (is(w, "len = _")) {
      expect(std::to_string(queue_.size()), w[2]);
    } else if (is(w, "requeues _ = _")) {
      if (counts_failures_ && !closed_) expect(std::to_string(queue_.failures(w[1])), w[3]);
    } else if (is(w, "advance _")) {
      clock_.advance(millis(w[1]));
    } else if (is(w, "shutdown")) {
      queue_.shutdown();
      closed_ = true;
    } else {
      throw std::runtime_error("unknown line");
    }
  }

 private:
  static void expect(const std::string& actual, const std::string& recorded) {
    if (actual != recorded) throw std::runtime_error("got " + actual);
  }

  void get(const std::string& recorded) {
    // An open queue would block for ever on a key that it had lost.
    std::optional<Claim<std::string>> claim = closed_ ? queue_.get() : queue_.get_for(0s);
    if (!claim) {
      expect(closed_ ? "closed" : "nothing", recorded);
      return;
    }
    expect(std::string(claim->key()), recorded);
    if (!claims_.emplace(recorded, std::move(*claim)).second) {
      throw std::runtime_error("the key is already running");
    }
  }

  ManualClock clock_;
  Queue<std::string> queue_;
  std::map<std::string, Claim<std::string>> claims_;
  bool counts_failures_;
  bool closed_ = false;
};

/// What went wrong, or nothing.
std::string play(std::istream& trace) {
  std::optional<Player> player;
  int line_number = 0;
  int steps = 0;
  for (std::string line; std::getline(trace, line);) {
    ++line_number;
    const Words words = split(line);
    if (words.empty()) continue;
    try {
      if (player) {
        player->step(words);
        ++steps;
      } else {
        player.emplace(words);
      }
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

Words trace_names() {
  Words names;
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
  EXPECT_EQ(play("limiter default\nadd a\nlen = 2"), "line 3: len = 2: got 1");
  EXPECT_EQ(play("limiter default\nadd a\nget = b"), "line 3: get = b: got a");
}

}  // namespace
}  // namespace reconq::test
