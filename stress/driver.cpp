#include "driver.hpp"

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

namespace reconq::stress {
namespace {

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

void run(const Program& program, const Arguments& arguments) {
  std::cout << program.name << ": seed " << arguments.seed << '\n' << std::flush;
  const auto start = std::chrono::steady_clock::now();
  const std::chrono::duration<double> length(static_cast<double>(arguments.seconds));
  Random random(arguments.seed);
  std::uint64_t rounds = 0;
  std::uint64_t checked = 0;
  for (; rounds < program.fewest_rounds || std::chrono::steady_clock::now() - start < length;
       ++rounds) {
    // On a thread of its own, so that this one can be the watchdog.
    auto round = std::async(std::launch::async, program.play_round, rounds, random.next());
    if (round.wait_for(kWatchdog) != std::future_status::ready) {
      fail("round " + std::to_string(rounds) + " hangs");
    }
    checked += round.get();
  }
  std::cout << program.name << ": passed " << rounds << " rounds, " << checked << ' '
            << program.unit << '\n';
}

}  // namespace

int drive(const Program& program, int argc, char** argv) try {
  const auto words = std::span(argv, static_cast<std::size_t>(argc)).subspan(1);
  const bool help = words.size() == 1 && std::string_view(words[0]) == "--help";
  const auto arguments = parse(words);
  if (!arguments) {
    (help ? std::cout : std::cerr) << "usage: " << program.name << " [--seconds N] [--seed S]\n";
    return help ? 0 : 2;
  }
  run(program, *arguments);
  return 0;
} catch (const std::exception& error) {
  std::cerr << program.name << ": FAILED: " << error.what() << '\n';
  return 1;
}

}  // namespace reconq::stress
