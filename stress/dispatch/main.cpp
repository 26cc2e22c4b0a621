// reconq-dispatcher-stress: checks, with user code that throws and a close that races, that each
// call has one outcome, that an object has one call in flight, that the bounds hold and that no
// merged content is lost. The seed fixes the options and each thread's dice, but not the
// interleaving.
#include <charconv>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <future>
#include <iostream>
#include <optional>
#include <random>
#include <span>
#include <string>
#include <string_view>

#include "common.hpp"
#include "dispatch/round.hpp"

namespace reconq::stress::dispatch {
namespace {

constexpr std::string_view kUsage = "usage: reconq-dispatcher-stress [--seconds N] [--seed S]\n";

struct Arguments {
  std::uint64_t seconds = 10;
  std::uint64_t seed = std::random_device()();
};

std::optional<Arguments> parse(std::span<char*> words) {
  Arguments arguments;
  for (; words.size() >= 2; words = words.subspan(2)) {
    const std::string_view name = words[0];
    const std::string text = words[1];
    if (name != "--seconds" && name != "--seed") return std::nullopt;
    const char* const end = text.data() + text.size();
    const auto parsed =
        std::from_chars(text.data(), end, name == "--seed" ? arguments.seed : arguments.seconds);
    if (parsed.ec != std::errc() || parsed.ptr != end) return std::nullopt;
  }
  return words.empty() ? std::optional(arguments) : std::nullopt;
}

void run(const Arguments& arguments) {
  std::cout << "reconq-dispatcher-stress: seed " << arguments.seed << '\n' << std::flush;
  const auto start = std::chrono::steady_clock::now();
  const std::chrono::duration<double> length(static_cast<double>(arguments.seconds));
  Random random(arguments.seed);
  std::uint64_t rounds = 0;
  std::uint64_t calls = 0;
  for (; rounds < kEndings || std::chrono::steady_clock::now() - start < length; ++rounds) {
    // On a thread of its own, so that this one can be the watchdog.
    auto round = std::async(std::launch::async, play_round, rounds, random.next());
    if (round.wait_for(kWatchdog) != std::future_status::ready) fail("the round hangs");
    calls += round.get();
  }
  std::cout << "reconq-dispatcher-stress: passed " << rounds << " rounds, " << calls << " calls\n";
}

}  // namespace
}  // namespace reconq::stress::dispatch

int main(int argc, char** argv) {
  namespace stress = reconq::stress::dispatch;
  try {
    const auto words = std::span(argv, static_cast<std::size_t>(argc)).subspan(1);
    if (words.size() == 1 && std::string_view(words[0]) == "--help") {
      std::cout << stress::kUsage;
      return 0;
    }
    const auto arguments = stress::parse(words);
    if (!arguments) {
      std::cerr << stress::kUsage;
      return 2;
    }
    stress::run(*arguments);
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "reconq-dispatcher-stress: FAILED: " << error.what() << '\n';
    return 1;
  }
}
