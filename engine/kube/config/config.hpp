// Which server to talk to, and as whom: from kubeconfig files or a pod's service account.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "kube/access.hpp"
#include "kube/config/address.hpp"

namespace reconq::detail::kube {

/// A credential or a CA bundle, and the file to read newer ones from, if there is one.
struct Renewable {
  std::string value;
  std::string file;
};

struct ClusterConfig {
  ServerAddress address;
  Renewable authority;  ///< The CA bundle in PEM. If empty, the system's CAs are trusted.
  std::string tls_server_name;
  std::string proxy;  ///< If empty, none.
  bool insecure = false;
  bool compress = true;
};

struct PluginConfig {
  std::string api_version;
  std::string command;
  std::vector<std::string> arguments;
  std::vector<std::pair<std::string, std::string>> environment;
  std::string install_hint;
  /// The JSON members that describe the cluster, except its CA bundle. Empty unless the plugin asks
  /// for them with provideClusterInfo.
  std::string cluster_info;
};

struct UserConfig {
  Renewable token;
  Renewable certificate;
  Renewable key;
  std::string username;
  std::string password;
  std::optional<PluginConfig> plugin;
  std::vector<std::string> impersonation;  ///< Whole header lines.
};

struct Config {
  ClusterConfig cluster;
  UserConfig user;
  std::string default_namespace;
};

/// Throws ConfigError.
Config load_config(const ClientOptions& options);

/// Each throws std::runtime_error with only the cause, and never quotes the value.
using CredentialCheck = std::string (*)(std::string_view);
std::string checked_token(std::string_view text);
std::string checked_certificate(std::string_view text);
std::string checked_key(std::string_view text);

}  // namespace reconq::detail::kube
