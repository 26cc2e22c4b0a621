// Which server to talk to, and as whom: from kubeconfig files or a pod's service account.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "kube/access.hpp"
#include "kube/address.hpp"

namespace reconq::detail::kube {

struct ClusterConfig {
  ServerAddress address;
  std::string authority;  ///< PEM. If empty, the system's are trusted.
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
};

/// A credential, and the file to read newer ones from, if there is one.
struct Renewable {
  std::string value;
  std::string file;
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
  std::string default_namespace = "default";
};

/// Throws ConfigError.
Config load_config(const ClientOptions& options);

/// Each throws std::runtime_error with the cause alone, which never quotes the value.
std::string checked_token(std::string_view text);
std::string checked_certificate(std::string_view text);
std::string checked_key(std::string_view text);

}  // namespace reconq::detail::kube
