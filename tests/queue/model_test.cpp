// Compares the queue with its reference model on seeded random calls.
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#ifndef RECONQ_QUEUE_ONLY
#include <reconq/controller.hpp>
#endif

#include "support/comparison.hpp"

namespace reconq::test {
namespace {

constexpr int kSteps = 2'500;

#ifdef RECONQ_QUEUE_ONLY
constexpr NumberedQueue::Factory make_limited_queue = nullptr;
#else
/// It is never started: the comparison takes claims from its queue, so no key is given up.
struct ControllerWithLimit : Controller<IntegerKeys::Key> {
  explicit ControllerWithLimit(const QueueOptions& options)
      : Controller([](IntegerKeys::Key, Context&) { return Result::done(); },
                   {.queue = options, .max_retries = 3}) {}
};

std::unique_ptr<NumberedQueue> make_limited_queue(const QueueOptions& options) {
  return std::make_unique<NumberedQueueOf<IntegerKeys, ControllerWithLimit> >(options);
}
#endif

/// The seeds take `mixes` in turn. --gtest_random_seed=N explores other seeds.
void compare_with_model(NumberedQueue::Factory factory, std::uint64_t seeds, std::size_t most_keys,
                        const std::vector<Mix>& mixes = {Mix::none, Mix::some, Mix::priorities,
                                                         Mix::none, Mix::some}) {
  const auto first = static_cast<std::uint64_t>(GTEST_FLAG_GET(random_seed)) * 1'000;
  for (std::uint64_t seed = first; seed < first + seeds; ++seed) {
    SeededChoices choices(seed);
    const Extent extent{.most_keys = most_keys,
                        .mix = mixes[seed % mixes.size()],
                        .steps = kSteps,
                        .shutdown_step = choices.one_in(2) ? kSteps - 150 : -1,
                        .limits_retries = factory == make_limited_queue};
    const std::string difference = Comparison(factory, choices, extent).run();
    ASSERT_TRUE(difference.empty()) << "seed " << seed << ", " << difference;
  }
}

TEST(Model, AgreesOverAMillionOperationsWithEveryOption) {
  compare_with_model(make_queue<IntegerKeys>, 1'000'000 / kSteps, 150, {Mix::all});
}

#ifndef RECONQ_QUEUE_ONLY
TEST(Model, AgreesUnderARetryLimit) {
  compare_with_model(make_limited_queue, 60, 150, {Mix::none, Mix::some, Mix::all});
}
#endif

TEST(Model, AgreesOnIntegerKeys) { compare_with_model(make_queue<IntegerKeys>, 150, 600); }
TEST(Model, AgreesOnStringKeys) { compare_with_model(make_queue<StringKeys>, 40, 600); }
TEST(Model, AgreesOnStringsWithOwnEquality) {
  compare_with_model(make_queue<CaselessKeys>, 25, 300);
}
TEST(Model, AgreesOnKeysThatAllCollide) { compare_with_model(make_queue<CollidingKeys>, 25, 300); }
TEST(Model, AgreesOnOverAlignedKeys) { compare_with_model(make_queue<OverAlignedKeys>, 25, 300); }

}  // namespace
}  // namespace reconq::test
