// The address and port that a server listens on.
#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <cstdint>
#include <string>

namespace reconq::detail {

class Endpoint {
 public:
  /// Throws std::invalid_argument that names a field of the struct called `options`.
  /// On a kernel without IPv6, "::" stands for "0.0.0.0".
  Endpoint(const std::string& options, const std::string& address, int port);

  [[nodiscard]] bool is_v6() const noexcept { return v6_.sin6_family == AF_INET6; }
  [[nodiscard]] const sockaddr* socket_address() const noexcept;
  [[nodiscard]] std::uint16_t port() const noexcept { return ntohs(v4_.sin_port); }
  /// Such as 127.0.0.1:8080 or [::1]:8080.
  [[nodiscard]] const std::string& text() const noexcept { return text_; }

 private:
  // The port is set in both addresses, and the address family only in the one in use.
  sockaddr_in v4_{};
  sockaddr_in6 v6_{};
  std::string text_;
};

}  // namespace reconq::detail
