#include "kube/lease/observed_lease.hpp"

#include <gtest/gtest.h>

#include <chrono>
#include <string>

namespace reconq::test {
namespace {

class KubeObservedLease : public testing::Test {
 protected:
  static detail::kube::Moment at(int second) {
    return detail::kube::Moment(std::chrono::seconds(second));
  }

  void see(int second, int version, const std::string& holder) {
    const auto lease = kube::Object::parse(
        R"({"metadata":{"resourceVersion":")" + std::to_string(version) +
        R"("},"spec":{"leaseDurationSeconds":15,"holderIdentity":")" + holder + "\"}}");
    seen.note(&lease, at(second), std::chrono::seconds(15));
  }

  detail::kube::ObservedLease seen;
};

TEST_F(KubeObservedLease, ALeaseThatIsReleasedIsFreeAtOnce) {
  see(0, 9, "a");
  see(1, 10, "");
  EXPECT_TRUE(seen.free(at(1)));
}

TEST_F(KubeObservedLease, ALeaseThatARestoreFreesMustRunOutFirst) {
  see(0, 10, "a");
  see(1, 9, "");
  EXPECT_FALSE(seen.free(at(15)));
  see(2, 11, "");
  EXPECT_FALSE(seen.settled(at(15)));
  EXPECT_TRUE(seen.free(at(16)));
}

TEST_F(KubeObservedLease, AVersionThatIsGivenOutAgainDoesNotHideANewHolder) {
  see(0, 10, "a");
  see(14, 10, "b");
  EXPECT_FALSE(seen.free(at(28)));
  see(28, 10, "b");
  EXPECT_TRUE(seen.free(at(29)));
}

}  // namespace
}  // namespace reconq::test
