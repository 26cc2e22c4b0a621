// A server's URL, and the proxy that leads to it. A bad URL throws std::runtime_error with only the
// cause. The message never quotes the URL, which may hold a password.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace reconq::detail::kube {

struct ServerAddress {
  bool tls = true;
  std::string host;  ///< An IPv6 address has its brackets.
  std::string port;
  std::string prefix;  ///< Goes before every request path. It has no final slash.
  std::string label;   ///< The host, with the port only if the URL has one.
};

/// The scheme defaults to https.
ServerAddress parse_server(std::string_view url);
/// The scheme defaults to http.
std::string parse_proxy(std::string_view url);
/// The password in a proxy's URL, in each form that a proxy might echo.
std::vector<std::string> proxy_secrets(const std::string& url);
/// The name of the environment variable that holds the proxy for `server`, or null for none.
const char* proxy_variable(const ServerAddress& server);

}  // namespace reconq::detail::kube
