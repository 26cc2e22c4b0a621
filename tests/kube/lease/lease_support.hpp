// What the tests of leader election, shards and the replicator share.
#pragma once

#include <gtest/gtest.h>

#include <chrono>
#include <fstream>
#include <sstream>
#include <string>
#include <thread>

#include <reconq/kube.hpp>

#include "kube/cluster.hpp"

namespace reconq::test {

using namespace std::chrono_literals;

inline const kube::Resource kLeases{"coordination.k8s.io/v1", "leases"};

/// For what other processes and the server do, which nothing here can be told of.
[[nodiscard]] bool comes_true(const auto& condition) {
  const auto deadline = std::chrono::steady_clock::now() + 120s;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(20ms);
  }
  return true;
}

inline std::int64_t steady_nanos() {
  return std::chrono::steady_clock::now().time_since_epoch().count();
}

inline std::string text_in(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

class LeaseTest : public ClusterTest {
 protected:
  /// Short, though with room for a machine that stalls.
  [[nodiscard]] kube::LeaseOptions lease_of(const std::string& identity) const {
    return {.name = "test",
            .namespace_name = namespace_name,
            .identity = identity,
            .lease_duration = 6s,
            .renew_deadline = 3s,
            .retry_period = 200ms,
            .on_overrun = [] { ADD_FAILURE() << "a run overran its lease"; }};
  }

  /// Cuts the client `fragile` off from the Leases, as a partition would, or lets it back.
  void let_fragile_in(
      bool in, const std::string& role = R"({"kind":"ClusterRole","name":"cluster-admin"})") const {
    const kube::Resource bindings{"rbac.authorization.k8s.io/v1", "rolebindings"};
    if (!in) return void(admin.remove(bindings, namespace_name + "/fragile"));
    admin.create(bindings, kube::Object::parse(R"({"metadata":{"name":"fragile","namespace":")" +
                                               namespace_name + R"("},
            "roleRef":)" + role + R"(,
            "subjects":[{"kind":"User","name":"nobody"}]})"));
  }

  const kube::Client admin{{.kubeconfig = cluster.admin_kubeconfig()}};
  const kube::Client fragile{{.kubeconfig = cluster.nobody_kubeconfig()}};
};

}  // namespace reconq::test
