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
#include <utility>
#include <vector>

#include "kube/certificates.hpp"

namespace reconq::test {

/// A new directory, which goes with all that is in it.
class ScratchDirectory {
 public:
  ScratchDirectory();
  ScratchDirectory(const ScratchDirectory&) = delete;
  ScratchDirectory& operator=(const ScratchDirectory&) = delete;
  ~ScratchDirectory();

  [[nodiscard]] const std::string& path() const { return path_; }
  /// Replaces the file at a stroke, making directories as needed, and returns its path.
  std::string write(const std::string& name, std::string_view text) const;  // NOLINT(*-nodiscard)

 private:
  std::string path_;
};

struct FakeRequest {
  std::string method;
  std::string target;                                        ///< The path and query, as sent.
  std::vector<std::pair<std::string, std::string>> headers;  ///< Names are in lower case.
  std::string body;
  std::string client_name;     ///< The common name in the client's certificate.
  std::size_t index = 0;       ///< Among all the server's requests, from 0.
  std::size_t connection = 0;  ///< Likewise.

  /// Several are joined with commas. Empty if there is none.
  [[nodiscard]] std::string header(std::string_view name) const;
  [[nodiscard]] std::string path() const;
  /// Unescaped. Empty if there is none.
  [[nodiscard]] std::string query(std::string_view name) const;
};

/// Each send returns false once the client has gone. If a handler ends no reply, by `send` or
/// `end_chunks`, the connection is dropped when it returns.
class FakeReply {
 public:
  virtual ~FakeReply() = default;

  /// `headers` are whole lines, each with its "\r\n".
  bool send(int status, std::string_view body, std::string_view headers = {});
  /// A Status object.
  bool fail(int status, std::string_view reason, std::string_view message = "refused",
            std::string_view headers = {});
  bool begin_chunks(int status = 200, std::string_view headers = {});
  bool chunk(std::string_view bytes);
  bool end_chunks();
  virtual bool raw(std::string_view bytes) = 0;
  /// Returns when the client hangs up, or the server is destroyed.
  virtual void stall() = 0;
  /// Returns when that much of the next request has come, or with false if it never will.
  virtual bool await_input(std::size_t bytes) = 0;
  /// Closes the connection when the handler returns, even after a whole reply.
  void drop() { ended_ = false; }

 protected:
  bool ended_ = false;
};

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
