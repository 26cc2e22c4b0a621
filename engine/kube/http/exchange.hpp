// One request and its reply, as libcurl's callbacks send and receive them.
#pragma once

#include <curl/curl.h>

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <exception>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "kube/http/transport.hpp"
#include "kube/request_deadline.hpp"
#include "kube/text.hpp"

namespace reconq::detail::kube {

struct HttpReply {
  int status = 0;
  std::string retry_after;
  std::vector<std::string> warnings;  ///< The value of each Warning header.
  /// The body of a reply other than 2xx. It is empty if it was too long or incomplete.
  std::string body;
  /// If it is not empty, the exchange failed. Scrub it before putting it in a message.
  std::string failure;
  Error::Kind kind = Error::Kind::connection;  ///< The kind of `failure`.
};

struct ReplyHandlers {
  /// Called once the headers have come, whatever the status.
  std::function<void(const HttpReply&)> on_headers;
  /// As for Transport::stream.
  const std::function<void(std::string_view)>& on_data;
};

struct Exchange {
  static constexpr std::size_t kMaxErrorBody = std::size_t{64} << 10U;
  static constexpr std::size_t kMaxWarnings = 256;

  const Request& request;
  const RequestDeadline& deadline;
  const ReplyHandlers& handlers;
  std::string_view unsent = request.body;
  Nanos silent_at = RequestDeadline::after(request.max_silence);
  HttpReply reply{};
  bool in_body = false;
  std::size_t pieces = 0;  // How many pieces of the body on_data has been given.
  std::exception_ptr thrown{};

  [[nodiscard]] bool succeeding() const noexcept { return reply.status / 100 == 2; }

  bool header(std::string_view line) {
    line = without_blanks(line);
    if (in_body) return true;  // A trailer.
    if (line.starts_with("HTTP/")) {
      reply = {};
      line = without_blanks(line.substr(std::min(line.find(' '), line.size())));
      std::from_chars(line.data(), line.data() + line.size(), reply.status);
    } else if (const std::size_t colon = line.find(':'); colon != std::string_view::npos) {
      const std::string name = lower_case(line.substr(0, colon));
      const std::string_view value = without_blanks(line.substr(colon + 1));
      if (name == "retry-after") reply.retry_after = value;
      if (name == "warning" && reply.warnings.size() < kMaxWarnings)
        reply.warnings.emplace_back(value);
    } else if (line.empty() && reply.status >= 200) {
      in_body = true;
      handlers.on_headers(reply);
      if (succeeding()) handlers.on_data({});
    }
    return true;
  }

  bool data(std::string_view piece) {
    // One read can decompress into a great many pieces.
    deadline.check("the server");
    if (!succeeding()) {
      reply.body += piece;
      return reply.body.size() <= kMaxErrorBody;
    }
    if (piece.empty()) return true;
    ++pieces;
    handlers.on_data(piece);
    return true;
  }

  void lull() {
    handlers.on_data({});
    silent_at = RequestDeadline::after(request.max_silence);
  }

  template <bool (Exchange::*Take)(std::string_view)>
  static std::size_t receive(char* bytes, std::size_t /*one*/, std::size_t count,
                             void* to) noexcept {
    Exchange& self = *static_cast<Exchange*>(to);
    bool wanted = false;
    try {
      wanted = !self.thrown && (self.*Take)({bytes, count});
    } catch (...) {
      self.thrown = std::current_exception();
    }
    self.silent_at = RequestDeadline::after(self.request.max_silence);
    return wanted ? count : count + 1;
  }

  static std::size_t send(char* bytes, std::size_t size, std::size_t count, void* from) noexcept {
    Exchange& self = *static_cast<Exchange*>(from);
    const std::size_t copied = self.unsent.copy(bytes, size * count);
    self.unsent.remove_prefix(copied);
    self.silent_at = RequestDeadline::after(self.request.max_silence);
    return copied;
  }

  /// libcurl sends a request again if a reused connection closes with no reply. But the server may
  /// have carried a write out, and each write has a body, so this refusal prevents that.
  static int rewind(void* from, curl_off_t /*offset*/, int /*origin*/) noexcept {
    const Exchange& self = *static_cast<Exchange*>(from);
    return self.unsent.size() == self.request.body.size() ? CURL_SEEKFUNC_OK : CURL_SEEKFUNC_FAIL;
  }
};

}  // namespace reconq::detail::kube
