#include "kube/lease/dropped_keys.hpp"

#include <gtest/gtest.h>

#include <chrono>
#include <string>

namespace reconq::test {
namespace {

using namespace std::chrono_literals;
using detail::kube::DroppedKeys;

class KubeDroppedKeys : public testing::Test {
 protected:
  static constexpr std::size_t kBucketCount = 1000;
  static constexpr std::size_t kShare = DroppedKeys::kManyKeys / kBucketCount;

  DroppedKeys dropped{kBucketCount, 60s};
  detail::kube::Moment now;
};

TEST_F(KubeDroppedKeys, TheSecondAgeingForgetsAKeyThatWasNotDroppedAgain) {
  dropped.add(0, "once", now);
  dropped.add(0, "twice", now);
  dropped.add(1, "elsewhere", now);
  dropped.age(0, now);
  dropped.add(0, "twice", now);
  dropped.age(0, now + 60s);
  EXPECT_EQ(dropped.take(0), DroppedKeys::Keys{"twice"});
  EXPECT_EQ(dropped.take(0), DroppedKeys::Keys{});
  EXPECT_EQ(dropped.take(1), DroppedKeys::Keys{"elsewhere"});
}

TEST_F(KubeDroppedKeys, NoKeyIsForgottenEarly) {
  dropped.add(0, "a", now);
  dropped.age(0, now);
  dropped.age(0, now + 59s);
  EXPECT_EQ(dropped.take(0), DroppedKeys::Keys{"a"});
}

TEST_F(KubeDroppedKeys, AFewOutlastAnyOutage) {
  for (std::size_t i = 0; i < kShare; ++i) dropped.add(0, std::to_string(i), now += 1h);
  EXPECT_EQ(dropped.take(0).size(), kShare);
}

TEST_F(KubeDroppedKeys, ChurnIsBoundedThoughNobodyAgesThem) {
  for (int i = 0; i < 10'000; ++i) dropped.add(0, std::to_string(i), now += 100ms);
  const DroppedKeys::Keys kept = dropped.take(0);
  EXPECT_LE(kept.size(), 1200U);
  for (int i = 9'400; i < 10'000; ++i) ASSERT_TRUE(kept.contains(std::to_string(i))) << i;
}

}  // namespace
}  // namespace reconq::test
