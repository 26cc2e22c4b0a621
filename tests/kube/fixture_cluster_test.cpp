// What the other tests take on trust from the fixture.
#include <stdexcept>
#include <string>

#include <gtest/gtest.h>

#include "kube/cluster.hpp"

namespace reconq::test {
namespace {

using Fixture = ClusterTest;

TEST_F(Fixture, KeepsDataAcrossARestartAndExpiresCompactedVersions) {
  const std::string maps = "/api/v1/namespaces/" + namespace_name + "/configmaps";
  const std::string made = cluster.request("POST", maps, R"({"metadata":{"name":"a"}})").body;
  const std::string field = R"("resourceVersion":")";
  const std::string compact = cluster.request("GET", maps + "?pretty=false").body;
  ASSERT_NE(compact.find(field), std::string::npos) << made;
  const std::string version =
      std::to_string(std::stol(compact.substr(compact.find(field) + field.size())));

  cluster.stop_server(Cluster::Stop::gracefully);
  EXPECT_EQ(cluster.request("GET", maps).status, 0);
  cluster.start_server({"--watch-cache=false"});
  EXPECT_EQ(cluster.request("GET", maps + "/a").status, 200);

  const std::string as_it_was = maps + "?resourceVersionMatch=Exact&resourceVersion=" + version;
  EXPECT_EQ(cluster.request("GET", as_it_was).status, 200);
  cluster.compact();
  EXPECT_EQ(cluster.request("GET", as_it_was).status, 410);
}

// It needs no server that is running.
TEST(FixtureFailure, ShowsTheLogOfAStartThatFails) {
  try {
    Cluster::shared().start_server({"--no-such-flag"});
    FAIL() << "it started";
  } catch (const std::runtime_error& error) {
    EXPECT_NE(std::string(error.what()).find("unknown flag: --no-such-flag"), std::string::npos)
        << error.what();
  }
}

}  // namespace
}  // namespace reconq::test
