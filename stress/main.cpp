// reconq-stress: checks, with more threads than cores and options drawn at random, that no add is
// lost, that a key has one run at a time, that limits hold and that barriers complete. The seed
// fixes the options and the calls that each thread makes, but not how they interleave.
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
#include "round.hpp"

namespace reconq::stress {
namespace {

constexpr std::string_view kUsage = "usage: reconq-stress [--seconds N] [--seed S]\n";
constexpr std::uint64_t kFewestRounds = 6;  // Both subjects, with each kind of key.

struct Arguments {
  std::uint64_t seconds = 10;
  std::uint64_t seed = std::random_device()();
};

std::optional<Arguments> parse(std::span<char*> words) {
  Arguments arguments;
  if (words.size() % 2 != 0) return std::nullopt;
  for (std::size_t i = 0; i < words.size(); i += 2) {
    const std::string_view name = words[i];
    const std::string text = words[i + 1];
    if (name != "--seconds" && name != "--seed") return std::nullopt;
    const char* const end = text.data() + text.size();
    const auto parsed =
        std::from_chars(text.data(), end, name == "--seed" ? arguments.seed : arguments.seconds);
    if (parsed.ec != std::errc() || parsed.ptr != end) return std::nullopt;
  }
  return arguments;
}

void run(const Arguments& arguments) {
  std::cout << "reconq-stress: seed " << arguments.seed << '\n' << std::flush;
  const auto start = std::chrono::steady_clock::now();
  const std::chrono::duration<double> length(static_cast<double>(arguments.seconds));
  Random random(arguments.seed);
  std::uint64_t rounds = 0;
  std::uint64_t runs = 0;
  for (; rounds < kFewestRounds || std::chrono::steady_clock::now() - start < length; ++rounds) {
    // On a thread of its own, so that this one can be the watchdog.
    auto round = std::async(std::launch::async, play_round, rounds, random.next());
    if (round.wait_for(kWatchdog) != std::future_status::ready) {
      fail("round " + std::to_string(rounds) + " hangs");
    }
    runs += round.get();
  }
  std::cout << "reconq-stress: passed " << rounds << " rounds, " << runs << " runs\n";
}

}  // namespace
}  // namespace reconq::stress

int main(int argc, char** argv) {
  namespace stress = reconq::stress;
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
    std::cerr << "reconq-stress: FAILED: " << error.what() << '\n';
    return 1;
  }
}
