// An HTTP client of loopback that can be as idle or as slow as a test needs.
#pragma once

#include <arpa/inet.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

#include "support/helpers.hpp"

namespace reconq::test {

class HttpConnection {
 public:
  explicit HttpConnection(int port, int family = AF_INET)
      : socket_(::socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
    // Small buffers at both ends, so that a long reply stalls until it is read.
    set(SOL_SOCKET, SO_RCVBUF, 16384);
    set(IPPROTO_TCP, TCP_MAXSEG, 1200);
    set(SOL_SOCKET, SO_RCVTIMEO, timeval{.tv_sec = 20, .tv_usec = 0});
    sockaddr_in v4{};
    sockaddr_in6 v6{};
    v4.sin_family = AF_INET;
    v6.sin6_family = AF_INET6;
    v4.sin_port = v6.sin6_port = htons(static_cast<std::uint16_t>(port));
    v4.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    v6.sin6_addr = in6addr_loopback;
    if (!(family == AF_INET ? connect_to(v4) : connect_to(v6))) {
      ::close(socket_);
      throw std::runtime_error("cannot connect");
    }
  }
  HttpConnection(const HttpConnection&) = delete;
  HttpConnection& operator=(const HttpConnection&) = delete;
  ~HttpConnection() { ::close(socket_); }

  void send(std::string_view text) const {
    EXPECT_GT(::send(socket_, text.data(), text.size(), MSG_NOSIGNAL), 0);
  }

  void ask_for(const std::string& path, const std::string& method = "GET") const {
    send(method + ' ' + path + " HTTP/1.1\r\nHost: test\r\nConnection: close\r\n\r\n");
  }

  /// Waits for the reply to begin, and reads none of it.
  [[nodiscard]] bool is_answered() const {
    char first = 0;
    return ::recv(socket_, &first, 1, MSG_PEEK) == 1;
  }

  /// All that comes before the server closes. Throws after a long silence.
  [[nodiscard]] std::string reply() const {
    std::string text;
    std::array<char, 4096> buffer{};
    ssize_t count = 0;
    while ((count = ::read(socket_, buffer.data(), buffer.size())) > 0) {
      text.append(buffer.data(), static_cast<std::size_t>(count));
    }
    if (count < 0 && errno == EAGAIN) throw std::runtime_error("the server is silent");
    return text;
  }

  void reset_on_close() const { set(SOL_SOCKET, SO_LINGER, linger{.l_onoff = 1, .l_linger = 0}); }

 private:
  void set(int level, int option, const auto& value) const {
    ::setsockopt(socket_, level, option, &value, sizeof value);
  }

  [[nodiscard]] bool connect_to(const auto& address) const {
    return ::connect(socket_, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
  }

  int socket_;
};

inline std::string http_get(int port, const std::string& path, int family = AF_INET) {
  const HttpConnection connection(port, family);
  connection.ask_for(path);
  return connection.reply();
}

inline int status_in(const std::string& reply) { return std::stoi(reply.substr(9, 3)); }

inline std::string body_in(const std::string& reply) {
  return reply.substr(reply.find("\r\n\r\n") + 4);
}

}  // namespace reconq::test
