#include "memory/hazard_pointers.hpp"

#include <gtest/gtest.h>

#include <array>
#include <cstddef>
#include <cstdint>

namespace reconq::detail {
namespace {

struct Hazards : testing::Test {
  struct Reader {
    Pin pin;
    HazardPointers pointers;
  };

  /// Reader N announces 2N + 1 and 2N + 2.
  Hazards() {
    std::uint64_t target = 0;
    for (Reader& reader : readers) {
      list.join(reader.pointers, reader.pin);
      reader.pointers.segment.protect(++target);
      reader.pointers.record.protect(++target);
    }
  }

  /// Returns the number of steps.
  std::size_t scan_all() {
    std::size_t steps = 1;
    for (scan.begin(list); !scan.step();) ++steps;
    return steps;
  }

  std::array<Reader, 10> readers;
  HazardList list;
  HazardScan scan;
};

TEST_F(Hazards, AScanSeesThoseOfEveryThreadInACallAFewAtATime) {
  for (Reader& reader : readers) ASSERT_TRUE(reader.pin.try_enter());
  EXPECT_EQ(scan_all(), readers.size() / tuning::kHazardsPerStep);
  for (std::uint64_t target = 1; target <= 2 * readers.size(); ++target) {
    EXPECT_TRUE(scan.may_be_in_use(target)) << target;
  }
}

TEST_F(Hazards, ThoseOfAThreadThatHasLeftItsCallDoNotCount) {
  ASSERT_TRUE(readers[0].pin.try_enter());
  scan_all();
  EXPECT_TRUE(scan.may_be_in_use(1));
  readers[0].pin.leave();
  scan_all();
  for (std::uint64_t target = 1; target <= 2 * readers.size(); ++target) {
    EXPECT_FALSE(scan.may_be_in_use(target)) << target;
  }
}

TEST_F(Hazards, AFalsePositiveDoesNotLast) {
  for (Reader& reader : readers) ASSERT_TRUE(reader.pin.try_enter());
  int false_positives = 0;
  for (std::uint64_t target = 1'000; target < 6'000; ++target) {
    int scans = 0;
    for (scan_all(); scan.may_be_in_use(target) && scans < 100; ++scans) scan_all();
    ASSERT_LT(scans, 8) << target;
    false_positives += scans;
  }
  EXPECT_LT(false_positives, 150);
}

TEST(Pin, KeepsItsOwnerOutWhileItIsInACallOrBorrowed) {
  Pin pin;
  ASSERT_TRUE(pin.try_enter());
  EXPECT_FALSE(pin.try_enter());
  EXPECT_FALSE(pin.try_share());
  EXPECT_TRUE(Pin::is_inside(pin.count()));
  pin.leave();
  pin.ask_to_borrow();
  EXPECT_FALSE(pin.try_enter());
  EXPECT_FALSE(Pin::is_inside(pin.count()));
  pin.give_back();
  EXPECT_TRUE(pin.try_enter());
}

}  // namespace
}  // namespace reconq::detail
