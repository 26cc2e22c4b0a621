// The input chooses a kind of key, options and calls, and the queue must agree with its model.
#include <sys/types.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "common.hpp"
#include "fuzzer.hpp"
#include "support/comparison.hpp"

namespace reconq::fuzz {
namespace {

/// More than the longest input has bytes for.
constexpr int kMostSteps = 1'024;

stress::Random hash_seeds(0);

void compare_with_model(ByteChoices& choices) {
  using namespace test;
  constexpr std::array kQueues{make_queue<IntegerKeys>, make_queue<StringKeys>,
                               make_queue<CaselessKeys>, make_queue<CollidingKeys>,
                               make_queue<OverAlignedKeys>};
  hash_seeds = stress::Random(choices.below(256));
  const NumberedQueue::Factory make = kQueues[choices.below(kQueues.size())];
  const Extent extent{.most_keys = 150,
                      .mix = static_cast<Mix>(choices.below(4)),
                      .steps = kMostSteps,
                      .shutdown_step = static_cast<int>(choices.below(kMostSteps))};
  const std::string difference = Comparison(make, choices, extent).run();
  if (!difference.empty()) fail("reconq-fuzz-queue", difference);
}

}  // namespace
}  // namespace reconq::fuzz

/// The linker sends the queue's getrandom here. The seeds of its hashes then come from the input,
/// so that a saved input fails again.
extern "C" ssize_t __wrap_getrandom(void* buffer, std::size_t size, unsigned /*flags*/) {
  for (std::byte& byte : std::span(static_cast<std::byte*>(buffer), size)) {
    byte = static_cast<std::byte>(reconq::fuzz::hash_seeds.below(256));
  }
  return static_cast<ssize_t>(size);
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  reconq::fuzz::ByteChoices choices(data, size);
  reconq::fuzz::compare_with_model(choices);
  return 0;
}
