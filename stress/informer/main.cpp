// reconq-informer-stress: checks, with more threads than cores, that each handler sees each key's
// changes in order, that handlers and indexes end equal to the source, and that nothing is called
// after a stop or a removal. The seed fixes each thread's calls, but not how they interleave.
#include <charconv>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <future>
#include <iostream>
#include <random>
#include <string>
#include <vector>

#include "common.hpp"
#include "informer/round.hpp"

namespace reconq::stress::informer {
namespace {

constexpr std::uint64_t kFewestRounds = 4;  // Each way to end.

struct Arguments {
  std::uint64_t seconds = 10;
  std::uint64_t seed = std::random_device()();
};

bool parse(const std::vector<std::string>& words, Arguments& arguments) {
  if (words.size() % 2 != 0) return false;
  for (std::size_t i = 0; i < words.size(); i += 2) {
    if (words[i] != "--seconds" && words[i] != "--seed") return false;
    const std::string& text = words[i + 1];
    const char* const end = text.data() + text.size();
    const auto parsed = std::from_chars(text.data(), end,
                                        words[i] == "--seed" ? arguments.seed : arguments.seconds);
    if (parsed.ec != std::errc() || parsed.ptr != end) return false;
  }
  return true;
}

void run(const Arguments& arguments) {
  std::cout << "reconq-informer-stress: seed " << arguments.seed << '\n' << std::flush;
  const auto start = std::chrono::steady_clock::now();
  const std::chrono::duration<double> length(static_cast<double>(arguments.seconds));
  Random random(arguments.seed);
  std::uint64_t rounds = 0;
  std::uint64_t events = 0;
  for (; rounds < kFewestRounds || std::chrono::steady_clock::now() - start < length; ++rounds) {
    current_round = "informer round " + std::to_string(rounds);
    // On a thread of its own, so that this one can be the watchdog.
    auto round = std::async(std::launch::async, play_round, rounds, random.next());
    if (round.wait_for(kWatchdog) != std::future_status::ready) fail("the round hangs");
    events += round.get();
  }
  std::cout << "reconq-informer-stress: passed " << rounds << " rounds, " << events << " events\n";
}

}  // namespace
}  // namespace reconq::stress::informer

int main(int argc, char** argv) {
  namespace informer = reconq::stress::informer;
  try {
    const std::vector<std::string> words(argv + 1, argv + argc);
    informer::Arguments arguments;
    if (!informer::parse(words, arguments)) {
      const bool asked = words == std::vector<std::string>{"--help"};
      (asked ? std::cout : std::cerr) << "usage: reconq-informer-stress [--seconds N] [--seed S]\n";
      return asked ? 0 : 2;
    }
    informer::run(arguments);
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "reconq-informer-stress: FAILED: " << error.what() << '\n';
    return 1;
  }
}
