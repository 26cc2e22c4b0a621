#include "scheduler/weighted_round_robin.hpp"

#include <gtest/gtest.h>

#include <random>
#include <utility>

namespace reconq::detail {
namespace {

// A cap makes any priority unable to start at any time.
TEST(WeightedRoundRobin, NoPatternOfOthersStarvesAPriority) {
  std::mt19937_64 random(2);
  const PrioritySet all(7);
  for (const auto& [watched, most] :
       {std::pair{Priority::low, 40}, std::pair{Priority::normal, 6}}) {
    WeightedRoundRobin round_robin;
    for (int passed = 0, turn = 0; turn < 100'000; ++turn) {
      const PrioritySet able =
          PrioritySet(random() % 8).with(watched).with(Priority::high, turn % 1000 < 500);
      const Priority next = round_robin.next(able);
      ASSERT_TRUE(able.has(next));
      round_robin = round_robin.after(next, all);
      passed = next == watched ? 0 : passed + 1;
      ASSERT_LE(passed, most);
    }
  }
}

}  // namespace
}  // namespace reconq::detail
