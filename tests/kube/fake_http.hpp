// A request as a FakeServer's handler sees it, and the ways to answer it.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace reconq::test {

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

}  // namespace reconq::test
