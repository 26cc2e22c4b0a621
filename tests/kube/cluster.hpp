// A real etcd and kube-apiserver on loopback, with RBAC on and no controllers or nodes.
//
// One thread at a time may stop or start the server. Any thread may call the const functions.
// Whatever fails throws std::runtime_error, with the end of the servers' logs if they may tell why.
#pragma once

#include <atomic>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <gtest/gtest.h>

#include "kube/process.hpp"

namespace reconq::test {

class Cluster {
 public:
  struct Reply {
    long status = 0;  ///< 0 if no answer came, and the body says why.
    std::string body;
  };

  enum class Stop : std::uint8_t { kill, gracefully };

  /// The program's one cluster, which the first call starts.
  static Cluster& shared();

  Cluster();
  Cluster(const Cluster&) = delete;
  Cluster& operator=(const Cluster&) = delete;
  ~Cluster();

  /// `https://127.0.0.1:PORT`.
  [[nodiscard]] std::string url() const;
  /// A path in the cluster's temporary directory, where tests may keep files too.
  [[nodiscard]] std::string file(std::string_view name) const { return directory_.path / name; }
  [[nodiscard]] std::string ca_file() const { return file("ca.crt"); }

  /// The user "admin", who may do anything.
  [[nodiscard]] std::string admin_kubeconfig() const { return file("admin.kubeconfig"); }
  [[nodiscard]] const std::string& admin_token() const { return admin_token_; }
  /// The user "nobody", who has no rights until a test binds a role.
  [[nodiscard]] std::string nobody_kubeconfig() const { return file("nobody.kubeconfig"); }
  [[nodiscard]] const std::string& nobody_token() const { return nobody_token_; }
  /// The user "certified", who may do anything. Both files are PEM.
  [[nodiscard]] std::string client_certificate_file() const { return file("client.crt"); }
  [[nodiscard]] std::string client_key_file() const { return file("client.key"); }

  /// Leaves etcd running, and the port refusing connections.
  void stop_server(Stop how = Stop::kill);
  /// Kills any that runs, starts one on the same port with these flags too, and waits until ready.
  void start_server(const std::vector<std::string>& flags = {});
  /// Starts the server anew, unless it is running with no added flags.
  void restore_server();

  /// Drops all of etcd's history. A watch gets 410 from this only with --watch-cache=false.
  void compact() const;

  /// Copies etcd's data as it is now.
  void back_up_etcd() const;
  /// Kills both servers, and starts them on that copy. Its revision is not raised.
  void restore_etcd();

  /// Creates a namespace, with the service account that pods need, and returns its name.
  [[nodiscard]] std::string fresh_namespace() const;

  /// As the admin, straight through libcurl. A body is JSON, and for PATCH a merge patch.
  [[nodiscard]] Reply request(const std::string& method, const std::string& path,
                              const std::string& body = {}) const;

  /// The end of each log.
  [[nodiscard]] std::string logs() const;

 private:
  // Removed when the test's process ends, however that ends.
  struct Directory {
    Directory();
    Directory(const Directory&) = delete;
    Directory& operator=(const Directory&) = delete;
    ~Directory();

    std::filesystem::path path;
    std::FILE* remover = nullptr;
  };

  // Bound and not listening, which lets a server listen there and keeps others away meanwhile.
  struct Port {
    Port();
    Port(const Port&) = delete;
    Port& operator=(const Port&) = delete;
    ~Port();

    int socket = -1;
    std::string number;
  };

  void make_credentials() const;
  void start_etcd();
  [[nodiscard]] std::string etcd_url() const;
  [[noreturn]] void fail(const std::string& what) const;

  Directory directory_;
  Port etcd_port_;
  Port peer_port_;
  Port server_port_;
  std::string admin_token_;
  std::string nobody_token_;
  std::optional<Process> etcd_;
  std::optional<Process> server_;
  bool as_at_first_ = false;
  mutable std::atomic<int> namespaces_{0};
};

/// Each test begins with the server running as at first, and with a namespace of its own.
class ClusterTest : public testing::Test {
 protected:
  ClusterTest() {
    cluster.restore_server();
    namespace_name = cluster.fresh_namespace();
  }

  Cluster& cluster = Cluster::shared();
  std::string namespace_name;
};

}  // namespace reconq::test
