// reconq-explore: runs the engine's own source under chosen schedules. docs/verification.md has
// more.
#include <exception>
#include <iostream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "machine/report.hpp"
#include "parts.hpp"

namespace reconq::explore {
namespace {

constexpr std::string_view kUsage =
    "usage: reconq-explore [--long] [--seed N] [--case NAME] exhaustive|pct|random|freeze...\n"
    "       reconq-explore --replay SEED\n";

void run(const std::vector<std::string>& words) {
  if (words.size() == 2 && words[0] == "--replay") return replay(words[1]);
  Arguments arguments;
  std::vector<std::string> parts;
  for (auto word = words.begin(); word != words.end(); ++word) {
    const bool has_value = word + 1 != words.end();
    if (*word == "--long") {
      arguments.long_run = true;
    } else if (*word == "--seed" && has_value) {
      arguments.seed = std::stoull(*++word);
    } else if (*word == "--case" && has_value) {
      arguments.only_case = *++word;
    } else {
      parts.push_back(*word);
    }
  }
  if (parts.empty()) throw std::invalid_argument("nothing to run");
  for (const std::string& part : parts) run_part(part, arguments);
}

}  // namespace
}  // namespace reconq::explore

int main(int argc, char** argv) try {
  using namespace reconq::explore;
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words == std::vector<std::string>{"--help"}) {
    std::cout << kUsage;
    return 0;
  }
  catch_crashes();
  run(words);
  return 0;
} catch (const std::exception& error) {
  std::cerr << "reconq-explore: " << error.what() << '\n' << reconq::explore::kUsage;
  return 2;
}
