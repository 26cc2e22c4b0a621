#include "metrics/server.hpp"

#include <arpa/inet.h>
#include <netinet/in.h>

#include <stdexcept>
#include <string>

#include "timer/require.hpp"

namespace reconq::detail {
namespace {

// The server would read more into free text: further ports, or every interface.
std::string endpoint_of(const std::string& options, const std::string& address, int port) {
  in6_addr parsed{};
  const bool whole = address.find('\0') == std::string::npos;
  const bool is_v4 = inet_pton(AF_INET, address.c_str(), &parsed) == 1;
  require(
      whole && (is_v4 || inet_pton(AF_INET6, address.c_str(), &parsed) == 1),
      (options + "::address must be an IPv4 or IPv6 address, such as 127.0.0.1 or ::1").c_str());
  require(port >= 0 && port <= 65535, (options + "::port must be from 0 to 65535").c_str());
  return (is_v4 ? address : '[' + address + ']') + ':' + std::to_string(port);
}

}  // namespace

std::unique_ptr<prometheus::Exposer> start_server(const std::string& options,
                                                  const std::string& address, int port) {
  const std::string endpoint = endpoint_of(options, address, port);
  try {
    return std::make_unique<prometheus::Exposer>(endpoint);
  } catch (const std::runtime_error&) {
    throw std::runtime_error("reconq: cannot listen on " + endpoint +
                             ": the port is taken or forbidden, or the address is not local");
  }
}

}  // namespace reconq::detail
