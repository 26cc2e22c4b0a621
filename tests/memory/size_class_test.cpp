#include "memory/size_class.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <cstddef>

namespace reconq::detail {
namespace {

TEST(SizeClass, ARecordGetsTheSmallestClassThatHoldsItAndWastesUnderAQuarter) {
  for (std::size_t bytes = 24; bytes <= 65'536; ++bytes) {
    const SizeClass size = SizeClass::of_record(bytes);
    ASSERT_LT(size.index(), SizeClass::kCount) << bytes;
    ASSERT_TRUE(size.holds_records() && !size.is_plain()) << bytes;
    ASSERT_GE(size.bytes(), bytes);
    ASSERT_EQ(size.bytes() % 8, 0U) << bytes;
    ASSERT_LT(size.bytes() - bytes, std::max<std::size_t>(8, bytes / 4)) << bytes;
    const SizeClass smaller(size.index() - 1);
    ASSERT_TRUE(!smaller.holds_records() || smaller.bytes() < bytes) << bytes;
  }
}

TEST(SizeClass, APlainBlockIsThePowerOfTwoThatHoldsIt) {
  for (std::size_t bytes = 1; bytes <= 65'536; ++bytes) {
    ASSERT_TRUE(SizeClass::plain(bytes).is_plain()) << bytes;
    ASSERT_EQ(SizeClass::plain(bytes).bytes(),
              std::max(std::bit_ceil(bytes), SizeClass::kSmallest));
  }
}

TEST(SizeClass, LaneBlocksShareAClassWithNothingElse) {
  for (std::size_t bytes = 24; bytes <= 512; ++bytes) {
    const SizeClass size = SizeClass::of_lane_block(bytes);
    ASSERT_FALSE(size.is_plain() || size.holds_records()) << bytes;
    ASSERT_EQ(size.bytes(), std::bit_ceil(bytes));
  }
}

}  // namespace
}  // namespace reconq::detail
