// The three example programs, run as children.
#include <csignal>
#include <string>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "support/child.hpp"

namespace reconq::test {
namespace {

using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

std::string program(const std::string& name) { return RECONQ_EXAMPLES_DIR "/" + name; }

void expect_output(const std::string& name, const std::string& expected) {
  const Exit exit = run_child(program(name), {});
  EXPECT_EQ(exit.status, 0);
  EXPECT_EQ(exit.err, "");
  EXPECT_EQ("\n" + exit.out, expected);
}

TEST(Programs, FederatedWorkerPrintsItsTimeline) {
  expect_output("federated_worker", R"(
  0s  -- the object is created
  0s  shop/web: clusters not synced
 15s  -- the clusters sync
 20s  shop/web: still rolling out
 25s  -- the retry delay is cut to 3 s
 30s  shop/web: still rolling out
 33s  shop/web: still rolling out
 35s  -- a cluster goes down
 36s  shop/web: error
 41s  shop/web: error
 51s  shop/web: error
 60s  -- the object is edited, which resets its backoff
 60s  shop/web: error
 65s  shop/web: error
 70s  -- the cluster is back, and the rollout ends
 75s  shop/web: ok
100s  -- a status write fails, and the backoff goes on
120s  shop/web: ok
280s  -- another fails, after the backoff has expired
285s  shop/web: ok
300s  -- the end
)");
}

TEST(Programs, PeriodicSyncPrintsItsTimeline) {
  expect_output("periodic_sync", R"(
00:00  -- a local service is added
00:01  apps at this-process: synced
00:02  apps at this-process: synced
00:03  apps at this-process: synced
00:04  -- it is removed, and a remote one is added
00:05  metrics at old-host: failed
01:05  metrics at old-host: failed
03:05  metrics at old-host: failed
07:05  metrics at old-host: failed
15:05  metrics at old-host: failed
20:00  -- an update cuts the backoff short
20:01  metrics at new-host: synced
20:30  -- an update of a healthy service waits for its turn
21:01  metrics at newer-host: synced
22:01  metrics at newer-host: synced
23:00  -- it is removed
60:00  -- the end
0 keys are left
)");
}

void expect_graceful_end(int signal) {
  Child child(program("operated_controller"), {});
  ASSERT_TRUE(child.await_error_output("logs: scheduled on seed-eu\n"));
  ASSERT_TRUE(child.await_error_output("logs: provisioned\n"));
  ASSERT_TRUE(child.await_error_output("photos: no seed in region mars\n"));
  child.signal(signal);
  const Exit exit = child.wait();
  EXPECT_EQ(exit.status, 0);
  EXPECT_THAT(exit.err, StartsWith("starting: 0 scheduler and 0 provisioner workers\n"));
  EXPECT_THAT(exit.err, HasSubstr("stopping: 2 scheduler and 3 provisioner workers\n"));
  EXPECT_THAT(exit.err, EndsWith("provisioner dropped 0 ready and 0 delayed keys, with 0 stuck\n"
                                 "scheduler dropped 0 ready and 1 delayed keys, with 0 stuck\n"
                                 "stopped: 0 scheduler and 0 provisioner workers\n"));
  EXPECT_THAT(exit.err, Not(HasSubstr("drafts")));
}

TEST(Programs, OperatedControllerEndsGracefullyOnSigint) { expect_graceful_end(SIGINT); }

TEST(Programs, OperatedControllerEndsGracefullyOnSigterm) { expect_graceful_end(SIGTERM); }

TEST(Programs, OperatedControllerEndsGracefullyOnASignalAsItStarts) {
  Child child(program("operated_controller"), {});
  ASSERT_TRUE(child.await_error_output("starting"));
  child.signal(SIGTERM);
  const Exit exit = child.wait();
  EXPECT_EQ(exit.status, 0);
  EXPECT_THAT(exit.err, EndsWith("stopped: 0 scheduler and 0 provisioner workers\n"));
}

}  // namespace
}  // namespace reconq::test
