#include "metrics/endpoint.hpp"

#include <arpa/inet.h>
#include <unistd.h>

#include <cerrno>

#include "base/require.hpp"

namespace reconq::detail {
namespace {

bool kernel_has_ipv6() noexcept {
  const int probe = ::socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (probe < 0) return errno != EAFNOSUPPORT;
  ::close(probe);
  return true;
}

}  // namespace

Endpoint::Endpoint(const std::string& options, const std::string& address, int port) {
  const bool whole = address.find('\0') == std::string::npos;
  const bool v6 = inet_pton(AF_INET6, address.c_str(), &v6_.sin6_addr) == 1;
  require(
      whole && (v6 || inet_pton(AF_INET, address.c_str(), &v4_.sin_addr) == 1),
      (options + "::address must be an IPv4 or IPv6 address, such as 127.0.0.1 or ::1").c_str());
  require(port >= 0 && port <= 65535, (options + "::port must be from 0 to 65535").c_str());

  if (v6 && (!IN6_IS_ADDR_UNSPECIFIED(&v6_.sin6_addr) || kernel_has_ipv6())) {
    v6_.sin6_family = AF_INET6;
  } else {
    v4_.sin_family = AF_INET;
  }
  v4_.sin_port = v6_.sin6_port = htons(static_cast<std::uint16_t>(port));
  text_ = (v6 ? '[' + address + ']' : address) + ':' + std::to_string(port);
}

const sockaddr* Endpoint::socket_address() const noexcept {
  return is_v6() ? reinterpret_cast<const sockaddr*>(&v6_)
                 : reinterpret_cast<const sockaddr*>(&v4_);
}

}  // namespace reconq::detail
