#include "kube/config/address.hpp"

#include <arpa/inet.h>
#include <curl/curl.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <memory>
#include <new>
#include <optional>
#include <stdexcept>

#include "kube/text.hpp"

namespace reconq::detail::kube {
namespace {

class ParsedUrl {
 public:
  ParsedUrl(std::string_view url, std::string_view default_scheme) {
    if (!url_) throw std::bad_alloc();
    const std::string whole = url.find("://") == std::string_view::npos
                                  ? concat({default_scheme, "://", url})
                                  : std::string(url);
    if (has_control_character(whole) || whole.find(' ') != std::string::npos ||
        curl_url_set(url_.get(), CURLUPART_URL, whole.c_str(), CURLU_NON_SUPPORT_SCHEME) !=
            CURLUE_OK) {
      throw std::runtime_error("is not a URL");
    }
  }

  [[nodiscard]] std::string part(CURLUPart which, unsigned flags = 0) const {
    char* text = nullptr;
    if (curl_url_get(url_.get(), which, &text, flags) != CURLUE_OK) return "";
    const std::unique_ptr<char, decltype(&curl_free)> owner(text, &curl_free);
    return text;
  }

 private:
  std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> url_{curl_url(), &curl_url_cleanup};
};

/// An IPv4 address is held as the IPv6 one that it maps to.
using IpBytes = std::array<unsigned char, 16>;

std::optional<IpBytes> ip_of(std::string_view host) {
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  const std::string text =
      concat({host.find(':') == std::string_view::npos ? "::ffff:" : "", host});
  IpBytes bytes{};
  if (host.find_first_of(".:") == std::string_view::npos ||
      inet_pton(AF_INET6, text.c_str(), bytes.data()) != 1) {
    return std::nullopt;
  }
  return bytes;
}

bool in_network(const IpBytes& ip, std::string_view network, std::string_view length) {
  const std::optional<IpBytes> base = ip_of(network);
  unsigned char written = 0;
  const auto [end, error] = std::from_chars(length.data(), length.data() + length.size(), written);
  const unsigned bits = written + (network.find(':') == std::string_view::npos ? 96U : 0U);
  if (!base || error != std::errc() || end != length.data() + length.size() || bits > 128) {
    return false;
  }
  for (unsigned bit = 0; bit < bits; ++bit) {
    if (((ip[bit / 8] ^ (*base)[bit / 8]) & (0x80U >> bit % 8)) != 0) return false;
  }
  return true;
}

/// Whether a NO_PROXY entry matches the server, by Go's rules. libcurl's own rules vary with its
/// version.
bool exempts(std::string_view entry, const ServerAddress& server) {
  if (entry == "*") return true;
  const std::string host = lower_case(server.host);
  const std::optional<IpBytes> ip = ip_of(host);
  if (const std::size_t slash = entry.find('/'); slash != std::string_view::npos) {
    return ip && in_network(*ip, entry.substr(0, slash), entry.substr(slash + 1));
  }
  if (const std::size_t colon = entry.rfind(':');
      colon != std::string_view::npos && !ip_of(entry)) {
    if (entry.substr(colon + 1) != server.port) return false;
    entry = entry.substr(0, colon);
  }
  if (ip) return ip == ip_of(entry);
  if (entry.starts_with("*.")) entry.remove_prefix(1);
  if (entry.starts_with('.')) return host.ends_with(entry);
  return !entry.empty() && (host == entry || host.ends_with(concat({".", entry})));
}

const char* first_variable_set(const char* upper, const char* lower) {
  if (!environment_value(upper).empty()) return upper;
  return environment_value(lower).empty() ? nullptr : lower;
}

}  // namespace

ServerAddress parse_server(std::string_view url) {
  const ParsedUrl parsed(url, "https");
  const std::string scheme = parsed.part(CURLUPART_SCHEME);
  if (scheme != "https" && scheme != "http") throw std::runtime_error("must be https or http");
  if (!parsed.part(CURLUPART_USER).empty() || !parsed.part(CURLUPART_PASSWORD).empty()) {
    throw std::runtime_error("must hold no user name or password: those belong to the user");
  }
  const std::string host = parsed.part(CURLUPART_HOST);
  const std::string written_port = parsed.part(CURLUPART_PORT);
  ServerAddress address{.tls = scheme == "https",
                        .host = host,
                        .port = parsed.part(CURLUPART_PORT, CURLU_DEFAULT_PORT),
                        .prefix = parsed.part(CURLUPART_PATH),
                        .label = concat({host, written_port.empty() ? "" : ":", written_port})};
  while (address.prefix.ends_with('/')) address.prefix.pop_back();
  return address;
}

std::string parse_proxy(std::string_view url) {
  const ParsedUrl parsed(url, "http");
  const std::string scheme = parsed.part(CURLUPART_SCHEME);
  if (scheme != "http" && scheme != "https" && scheme != "socks5" && scheme != "socks5h") {
    throw std::runtime_error("must be http, https or socks5");
  }
  std::string whole = parsed.part(CURLUPART_URL, CURLU_DEFAULT_PORT);
  // With kubectl, a socks5 proxy resolves the host name, which libcurl calls socks5h.
  if (scheme == "socks5") whole.insert(scheme.size(), 1, 'h');
  return whole;
}

std::vector<std::string> proxy_secrets(const std::string& url) {
  if (url.empty()) return {};
  const ParsedUrl parsed(url, "http");
  const std::string user = parsed.part(CURLUPART_USER, CURLU_URLDECODE);
  const std::string password = parsed.part(CURLUPART_PASSWORD, CURLU_URLDECODE);
  if (user.empty() && password.empty()) return {};
  return {to_base64(user + ":" + password), parsed.part(CURLUPART_PASSWORD),
          password.empty() ? user : password};
}

const char* proxy_variable(const ServerAddress& server) {
  for (const char* loopback : {"localhost", "127.0.0.0/8", "::1"}) {
    if (exempts(loopback, server)) return nullptr;
  }
  if (const char* name = first_variable_set("NO_PROXY", "no_proxy")) {
    const std::string entries = lower_case(environment_value(name));
    for (const std::string& entry : pieces_of(entries, ',')) {
      if (exempts(without_blanks(entry), server)) return nullptr;
    }
  }
  return server.tls ? first_variable_set("HTTPS_PROXY", "https_proxy")
                    : first_variable_set("HTTP_PROXY", "http_proxy");
}

}  // namespace reconq::detail::kube
