// Housekeeping that has run out of memory must come back to what it could not free.
#include <cstdint>
#include <string>

#include <reconq/detail/access.hpp>

#include "base/test_seam.hpp"
#include "faults/injector.hpp"
#include "support/helpers.hpp"

namespace reconq::test {
namespace {

namespace faults = stress::faults;

// Fails each allocation of housekeeping in turn, and leaves the rest to the rounds that follow.
void expect_all_given_back(bool with_tenants) {
  detail::seam::fail_allocations_if([]() noexcept { return strikes(faults::Fault::slab); });
  const auto bytes_left = [&](const faults::Injection& injection) {
    ManualClock clock;
    Queue<int> queue({.clock = &clock});
    for (int key = 0; key < 20; ++key) {
      queue.add_after(key, 1ms, {.tenant = with_tenants ? std::to_string(key) : ""});
    }
    clock.advance(1ms);
    EXPECT_EQ(drain(queue).size(), 20U);
    arm(injection);
    clock.advance(1s);
    faults::disarm();
    for (int round = 0; round < 4; ++round) clock.advance(1s);
    return detail::Access::core(queue).read().bytes;
  };
  const std::size_t wanted = bytes_left({});
  for (const bool lasting : {false, true}) {
    std::uint64_t healthy = 0;
    do {
      ASSERT_EQ(bytes_left({faults::kMemory, healthy, lasting}), wanted) << healthy;
      ++healthy;
    } while (faults::struck() != 0);
    EXPECT_GT(healthy, 2U);
  }
}

TEST(HousekeepingWithNoMemory, FreesLanesInALaterRound) { expect_all_given_back(false); }

TEST(HousekeepingWithNoMemory, FreesTenantsInALaterRound) { expect_all_given_back(true); }

TEST(HousekeepingWithNoMemory, FreesWhatWasMadeForATenantThatFailed) {
  detail::seam::fail_allocations_if([]() noexcept { return strikes(faults::Fault::slab); });
  const auto bytes_left = [](const faults::Injection& injection) {
    ManualClock clock;
    Queue<int> queue({.clock = &clock});
    queue.add(1, {.tenant = "shop"});
    arm(injection);
    take(queue).done();
    faults::disarm();
    for (int round = 0; round < 4; ++round) clock.advance(1s);
    return detail::Access::core(queue).read().bytes;
  };
  const std::size_t wanted = bytes_left({});
  for (std::uint64_t healthy = 0; healthy < 8; ++healthy) {
    EXPECT_EQ(bytes_left({set_of(faults::Fault::slab), healthy, true}), wanted) << healthy;
  }
}

}  // namespace
}  // namespace reconq::test
