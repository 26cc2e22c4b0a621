#include "queue/key_bound.hpp"

#include <gtest/gtest.h>

#include <array>
#include <cstdint>
#include <random>

namespace reconq::detail {
namespace {

// There are more clients than lines, and a key may leave through another client than it came by.
TEST(KeyBound, IsFullExactlyAtItsLimitWhateverClientsHaveReserved) {
  for (const std::int64_t limit : {1, 7, 100, 2000}) {
    KeyBound bound(limit);
    std::array<KeyBound::Client, 20> clients;
    std::mt19937_64 random(static_cast<std::uint64_t>(limit));
    std::int64_t live = 0;
    int times_full = 0;
    for (int step = 0; step < 60'000; ++step) {
      const bool rising = step / 10'000 % 2 == 0;
      const bool comes = live == 0 || (live < limit && (random() % 4 != 0) == rising);
      bound.count(clients.at(random() % clients.size()), comes);
      live += comes ? 1 : -1;
      ASSERT_EQ(bound.is_full(), live == limit) << limit << " " << step;
      times_full += live == limit ? 1 : 0;
    }
    EXPECT_GT(times_full, 0);
  }
}

}  // namespace
}  // namespace reconq::detail
