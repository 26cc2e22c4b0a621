// Serves a few pages over HTTP with libmicrohttpd, one request to a connection.
//
// One thread polls every connection and waits for none, so an idle or slow client delays nobody.
// Pages are made on that thread, one at a time. Memory is bounded by kMaxConnections requests and
// replies. The thread blocks SIGPIPE for itself, and no signal's handler changes.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "metrics/endpoint.hpp"

namespace reconq::detail {

struct HttpReply {
  unsigned status = 200;
  std::string body{};
  const char* content_type = "text/plain; charset=utf-8";
};

class HttpServer {
 public:
  /// The handler for each path. If one throws, that is logged and the request gets a 500.
  using Pages = std::map<std::string, std::function<HttpReply()>, std::less<>>;

  /// A connection beyond this limit closes the oldest one. So a new client always gets in, and
  /// clients cannot use up the program's file descriptors.
  static constexpr std::size_t kMaxConnections = 128;

  /// `name` is the source of its log records. Throws std::runtime_error if it cannot listen.
  HttpServer(std::string name, const Endpoint& endpoint, Pages pages);
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;
  /// Waits for a page that is being made, but not for clients.
  ~HttpServer();

  [[nodiscard]] int port() const noexcept;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace reconq::detail
