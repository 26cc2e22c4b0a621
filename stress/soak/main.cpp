// reconq-soak: churns a window of ever new keys while one claim stays open, and checks that no key
// is lost, runs twice at once or runs early, and that resident memory stays flat and then goes
// back. The seed fixes each key's life, but not how threads interleave.
#include <charconv>
#include <cstdint>
#include <exception>
#include <iostream>
#include <string>
#include <vector>

#include "churn.hpp"
#include "common.hpp"
#include "plan.hpp"

namespace {

bool read_number(const std::string& text, std::uint64_t& number) {
  const char* const end = text.data() + text.size();
  const auto parsed = std::from_chars(text.data(), end, number);
  return parsed.ec == std::errc() && parsed.ptr == end;
}

}  // namespace

int main(int argc, char** argv) try {
  namespace soak = reconq::stress::soak;
  const std::vector<std::string> words(argv, argv + argc);
  soak::Plan plan;
  if (words.size() != 6 || (words[1] != "integers" && words[1] != "strings") ||
      (words[2] != "plain" && words[2] != "labelled") || !read_number(words[3], plan.live_keys) ||
      !read_number(words[4], plan.operations) || !read_number(words[5], plan.seed) ||
      plan.live_keys < 1000 || plan.operations / plan.live_keys < 25) {
    std::cerr
        << "usage: reconq-soak integers|strings plain|labelled LIVE_KEYS OPERATIONS SEED\n"
           "Labelled keys have priorities and tenants. LIVE_KEYS is at least 1000, and\n"
           "OPERATIONS at least 25 times that, so that the warm-up replaces each key twice.\n";
    return 2;
  }
  plan.labelled = words[2] == "labelled";

  std::string& command = reconq::stress::current_round = "reconq-soak";
  for (std::size_t i = 1; i < words.size(); ++i) command += ' ' + words[i];
  std::cout << command << '\n' << std::flush;
  (words[1] == "integers" ? soak::soak_integers : soak::soak_strings)(plan);
  return 0;
} catch (const std::exception& error) {
  reconq::stress::fail(error.what());
}
