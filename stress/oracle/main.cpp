// Replays what client-go-oracle wrote, and fails at the first answer that is not client-go's.
#include <cstdint>
#include <exception>
#include <filesystem>
#include <fstream>
#include <functional>
#include <future>
#include <iostream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "common.hpp"
#include "coverage.hpp"
#include "support/trace_player.hpp"

namespace reconq::stress {
namespace {

constexpr std::string_view kUsage =
    " [--all-cases] FILE...\n"
    "Each FILE holds the output of client-go-oracle, and - is standard input. With --all-cases,\n"
    "it is also a failure if the traces leave out a kind of step.\n";
constexpr std::string_view kTraceMark = "# trace ";

struct Totals {
  std::uint64_t traces = 0;
  std::uint64_t steps = 0;
  std::uint64_t answers = 0;
  Coverage coverage;
};

class Stream {
 public:
  Stream(std::istream& in, std::string_view name, Totals& totals)
      : in_(in), name_(name), totals_(totals) {}

  void play() {
    current_round = name_;
    watch([&] { read_line(); });
    while (line_.starts_with(kTraceMark)) {
      current_round = "trace " + line_.substr(kTraceMark.size());
      watch([&] { play_trace(); });
    }
    if (steps_ == 0) throw std::runtime_error(name_ + " holds no trace");
    if (line_ != "# end: " + std::to_string(steps_) + " steps") {
      throw std::runtime_error(name_ + " has \"" + line_ + "\" after " + std::to_string(steps_) +
                               " steps");
    }
    current_round = name_;
    watch([&] {
      if (in_.peek() != std::istream::traits_type::eof()) {
        throw std::runtime_error(name_ + " goes on after its end");
      }
    });
  }

 private:
  /// Runs `work` on a thread of its own, so that this one can be the watchdog.
  static void watch(const std::function<void()>& work) {
    auto done = std::async(std::launch::async, work);
    if (done.wait_for(kWatchdog) != std::future_status::ready) {
      fail("the queue or the generator hangs");
    }
    done.get();
  }

  void read_line() {
    // Half a line could pass for a wrong answer.
    if (!std::getline(in_, line_) || in_.eof()) {
      throw std::runtime_error(name_ + " is cut off after " + std::to_string(steps_) + " steps");
    }
  }

  /// Stops at the comment that follows the trace.
  void play_trace() {
    using Kind = test::TraceStep::Kind;
    test::TracePlayer player;
    std::uint64_t number = 0;  // The limiter's line is step 0.
    for (read_line(); !line_.starts_with('#'); read_line(), ++number) {
      const test::TraceStep step = play_step(player, number);
      if (number == 0) totals_.coverage.begin_trace(line_);
      if (step.kind == Kind::none) continue;
      totals_.coverage.note(step);
      ++steps_;
      ++totals_.steps;
      if (line_.find(" = ") != std::string::npos) ++totals_.answers;
    }
    ++totals_.traces;
  }

  test::TraceStep play_step(test::TracePlayer& player, std::uint64_t number) const {
    try {
      return player.play(line_);
    } catch (const std::exception& error) {
      throw std::runtime_error(current_round + ", step " + std::to_string(number) +
                               ": client-go has \"" + line_ + "\", but reconq: " + error.what() +
                               "\n  To write it again: client-go-oracle -" + current_round);
    }
  }

  std::istream& in_;
  std::string name_;
  Totals& totals_;
  std::string line_;
  std::uint64_t steps_ = 0;
};

void play_file(const std::string& path, Totals& totals) {
  if (path == "-") {
    Stream(std::cin, "standard input", totals).play();
    return;
  }
  std::ifstream file(path);
  if (!file) throw std::runtime_error("cannot open " + path);
  Stream(file, path, totals).play();
}

int run(const std::string& program, std::vector<std::string> arguments) try {
  const bool all_cases = std::erase(arguments, "--all-cases") > 0;
  if (arguments.empty() || arguments[0].starts_with("--")) {
    const bool help = !arguments.empty() && arguments[0] == "--help";
    (help ? std::cout : std::cerr) << "usage: " << program << kUsage;
    return help ? 0 : 2;
  }
  Totals totals;
  for (const std::string& path : arguments) play_file(path, totals);
  if (const std::string missing = totals.coverage.missing(); all_cases && !missing.empty()) {
    throw std::runtime_error("no trace reached: " + missing);
  }
  std::cout << program << ": agreed with client-go on " << totals.traces << " traces, "
            << totals.steps << " steps and " << totals.answers
            << " answers, with string and with integer keys\n";
  return 0;
} catch (const std::exception& error) {
  std::cerr << program << ": FAILED: " << error.what() << '\n';
  return 1;
}

}  // namespace
}  // namespace reconq::stress

int main(int argc, char** argv) {
  std::ios::sync_with_stdio(false);
  return reconq::stress::run(std::filesystem::path(argv[0]).filename(), {argv + 1, argv + argc});
}
