// A scriptable HTTP/1.1 server on loopback, for what a real API server cannot be made to do.
//
// Each connection has a thread, which calls the handler for each request, so handlers may overlap.
// Any thread may call any function. The destructor hangs up on everyone, and waits for handlers.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "kube/certificates.hpp"
#include "kube/fake_http.hpp"
#include "kube/scratch_directory.hpp"

namespace reconq::test {

struct FakeServerOptions {
  bool tls = false;
  bool require_client_certificate = false;
  /// What its certificate is good for.
  std::string names = "IP:127.0.0.1";
};

class FakeServer {
 public:
  using Handler = std::function<void(const FakeRequest&, FakeReply&)>;

  /// The one in its kubeconfig. It is sent only over TLS, and the server does not check it.
  static constexpr std::string_view kToken = "fake-s3cret-token";

  explicit FakeServer(Handler handler, const FakeServerOptions& options = {});
  FakeServer(const FakeServer&) = delete;
  FakeServer& operator=(const FakeServer&) = delete;
  ~FakeServer();

  [[nodiscard]] int port() const;
  [[nodiscard]] std::string url() const;
  /// It signed the server's certificate, and the server trusts the clients that it signs.
  [[nodiscard]] const TestAuthority& authority() const;
  [[nodiscard]] const ScratchDirectory& directory() const;

  /// Writes a new file in `directory`, and returns its path. `user` and `cluster` are the members
  /// of YAML flow mappings, such as "token: a, as: b". The server and its CA are added to
  /// `cluster`.
  [[nodiscard]] std::string kubeconfig() const;
  [[nodiscard]] std::string kubeconfig(std::string_view user, std::string_view cluster = {}) const;

  [[nodiscard]] std::vector<FakeRequest> requests() const;
  /// All that it has accepted.
  [[nodiscard]] std::size_t connections() const;
  /// Each is false if 30 seconds pass first.
  [[nodiscard]] bool await_requests(std::size_t at_least) const;
  [[nodiscard]] bool await_open_connections(std::size_t at_most) const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace reconq::test
