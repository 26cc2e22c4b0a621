#include "kube/config/config.hpp"

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>
#include <system_error>

#include "kube/config/config_entry.hpp"
#include "kube/config/kubeconfig_node.hpp"
#include "kube/text.hpp"

namespace reconq::detail::kube {
namespace {

using NamedSettings = std::map<std::string, KubeconfigNode>;

/// The first file to set a name, or the current context, wins.
struct MergedFiles {
  NamedSettings clusters;
  NamedSettings users;
  NamedSettings contexts;
  std::optional<KubeconfigNode> current;
  std::string names;  ///< The names of all the files that were looked for.

  void add(const std::string& file, bool required) {
    names += concat({names.empty() ? "" : ", ", printable(file)});
    std::string text;
    try {
      text = read_settings_file(file);
    } catch (const std::system_error& error) {
      if (!required && (error.code() == std::errc::no_such_file_or_directory ||
                        error.code() == std::errc::not_a_directory)) {
        return;
      }
      throw ConfigError(
          concat({"reconq: ", printable(file), ": cannot be read: ", error.code().message()}));
    }
    const KubeconfigNode root = KubeconfigNode::parse(file, text);
    if (const std::string kind = root["kind"].text(); !kind.empty() && kind != "Config") {
      root["kind"].fail("must be Config");
    }
    add_entries(clusters, root, "cluster");
    add_entries(users, root, "user");
    add_entries(contexts, root, "context");
    if (!current && !root["current-context"].text().empty()) {
      current.emplace(root["current-context"]);
    }
  }

  static void add_entries(NamedSettings& all, const KubeconfigNode& root, const std::string& kind) {
    std::set<std::string> seen;
    for (const KubeconfigNode& entry : root[kind + "s"].items()) {
      const std::string name = entry["name"].text();
      if (!seen.insert(name).second) entry["name"].fail("is that of an earlier " + kind);
      all.emplace(name, entry[kind].called(concat({kind, "s[", printable(name, 200), "].", kind})));
    }
  }
};

const KubeconfigNode& named_by(const KubeconfigNode& name, const NamedSettings& all,
                               std::string_view kind) {
  const auto found = all.find(name.text());
  if (found == all.end()) {
    name.fail(concat({"is \"", printable(name.text(), 200), "\", but there is no such ", kind}));
  }
  return found->second;
}

// Rejects a kubeconfig's contents given in place of a path. Error messages quote paths, and so
// would leak the credentials.
void refuse_contents(std::string_view paths, std::string_view what) {
  const bool encoded = from_base64(paths).value_or("").find("clusters") != std::string::npos;
  if (!encoded && paths.find_first_of("\r\n") == std::string_view::npos &&
      !paths.starts_with('{') && paths.find(": ") == std::string_view::npos) {
    return;
  }
  throw ConfigError(concat({"reconq: ", what, " must be a file's path, and not its contents"}));
}

bool in_pod(const ClientOptions& options) {
  std::error_code ignored;
  return !environment_value("KUBERNETES_SERVICE_HOST").empty() &&
         std::filesystem::exists(options.service_account_directory, ignored);
}

MergedFiles merge_files(const ClientOptions& options) {
  refuse_contents(options.kubeconfig, "ClientOptions::kubeconfig");
  if (options.kubeconfig.empty()) refuse_contents(environment_value("KUBECONFIG"), "KUBECONFIG");
  MergedFiles files;
  if (!options.kubeconfig.empty()) {
    files.add(options.kubeconfig, true);
  } else if (const std::string list = environment_value("KUBECONFIG"); !list.empty()) {
    for (const std::string& file : pieces_of(list, ':')) files.add(file, false);
  } else if (const std::string home = environment_value("HOME"); !home.empty()) {
    // A pod's user often has no access to the image's home directory. But if the file is known to
    // exist, it may name another cluster, so failing to read it must not fall back to the
    // in-cluster configuration.
    const std::string file = home + "/.kube/config";
    std::error_code ignored;
    if (!in_pod(options) || std::filesystem::exists(file, ignored)) files.add(file, false);
  }
  return files;
}

Config read_context(const MergedFiles& files, const KubeconfigNode& context) {
  Config config;
  const KubeconfigNode cluster_name = context["cluster"];
  if (cluster_name.text().empty()) cluster_name.fail("is missing");
  const KubeconfigNode& cluster = named_by(cluster_name, files.clusters, "cluster");
  config.cluster = read_cluster(cluster);
  if (!context["user"].text().empty()) {
    config.user =
        read_user(named_by(context["user"], files.users, "user"), cluster, config.cluster);
  }
  config.default_namespace = context["namespace"].line();
  // The server would list nothing in such a namespace, and not say why.
  if (config.default_namespace.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") !=
      std::string::npos) {
    context["namespace"].fail("may have only lower-case letters, digits and hyphens");
  }
  return config;
}

template <class Check>
std::string read_account_file(const std::string& file, Check check) {
  try {
    return check(read_settings_file(file));
  } catch (const std::system_error& error) {
    throw ConfigError(
        concat({"reconq: ", printable(file),
                ": the service account's file cannot be read: ", error.code().message()}));
  } catch (const std::runtime_error& error) {
    throw ConfigError(concat({"reconq: ", printable(file), ": the file ", error.what()}));
  }
}

Config read_service_account(const ClientOptions& options, const std::string& host) {
  const std::string port = environment_value("KUBERNETES_SERVICE_PORT");
  if (port.empty() || port.find_first_not_of("0123456789") != std::string::npos) {
    throw ConfigError("reconq: KUBERNETES_SERVICE_PORT must be a port number");
  }
  Config config;
  try {
    const bool bare_ipv6 = host.find(':') != std::string::npos && !host.starts_with('[');
    config.cluster.address =
        parse_server(concat({"https://", bare_ipv6 ? "[" + host + "]" : host, ":", port}));
  } catch (const std::runtime_error&) {
    throw ConfigError(
        "reconq: KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT are not a host and a port");
  }
  std::error_code ignored;  // It leaves an empty path, whose files then cannot be read.
  const std::string directory =
      std::filesystem::absolute(options.service_account_directory, ignored).string();
  config.user.token.file = directory + "/token";
  config.user.token.value = read_account_file(config.user.token.file, checked_token);
  config.cluster.authority.file = directory + "/ca.crt";
  config.cluster.authority.value =
      read_account_file(config.cluster.authority.file, checked_certificate);
  return config;
}

/// Empty if the process is not in a pod, or the pod's namespace is unknown.
std::string pod_namespace(const ClientOptions& options) {
  if (!in_pod(options)) return "";
  if (std::string name = environment_value("POD_NAMESPACE"); !name.empty()) return name;
  const std::string file = options.service_account_directory + "/namespace";
  if (std::error_code ignored; !std::filesystem::exists(file, ignored)) return "";
  return read_account_file(file,
                           [](std::string_view text) { return std::string(without_blanks(text)); });
}

Config choose_config(const ClientOptions& options) {
  const MergedFiles files = merge_files(options);
  const std::string where = files.names.empty() ? "no kubeconfig" : files.names;
  if (!options.context.empty()) {
    const auto found = files.contexts.find(options.context);
    if (found != files.contexts.end()) return read_context(files, found->second);
    throw ConfigError(concat({"reconq: ", where, ": contexts has none named \"",
                              printable(options.context, 200), "\""}));
  }
  if (files.current)
    return read_context(files, named_by(*files.current, files.contexts, "context"));

  const std::string host = environment_value("KUBERNETES_SERVICE_HOST");
  if (options.kubeconfig.empty() && !host.empty()) return read_service_account(options, host);
  throw ConfigError(concat({"reconq: ", where, ": no current-context was found",
                            options.kubeconfig.empty()
                                ? ", and KUBERNETES_SERVICE_HOST is not set as it is in a pod"
                                : ""}));
}

std::string checked_pem(std::string_view text, std::string_view label, const char* what) {
  const std::string tail = concat({label, "-----"});
  const std::size_t end = text.rfind(tail);
  if (text.find("-----BEGIN ") == std::string_view::npos || end == text.find(tail)) {
    throw std::runtime_error(concat({"holds no whole ", what, " in PEM form"}));
  }
  return std::string(text);
}

}  // namespace

Config load_config(const ClientOptions& options) {
  Config config = choose_config(options);
  if (config.default_namespace.empty()) config.default_namespace = pod_namespace(options);
  if (config.default_namespace.empty()) config.default_namespace = "default";
  if (!config.cluster.proxy.empty()) return config;
  if (const char* variable = proxy_variable(config.cluster.address)) {
    try {
      config.cluster.proxy = parse_proxy(environment_value(variable));
    } catch (const std::runtime_error& error) {
      throw ConfigError(concat({"reconq: ", variable, " ", error.what()}));
    }
  }
  return config;
}

std::string checked_token(std::string_view text) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  const std::string_view token = without_blanks(text);
  if (token.empty()) throw std::runtime_error("is empty");
  if (has_control_character(token)) {
    throw std::runtime_error("has a line break or another control character");
  }
  return std::string(token);
}

std::string checked_certificate(std::string_view text) {
  return checked_pem(text, "CERTIFICATE", "certificate");
}

std::string checked_key(std::string_view text) {
  // OpenSSL would ask for the pass phrase on the terminal.
  if (text.find("ENCRYPTED") != std::string_view::npos) {
    throw std::runtime_error("holds an encrypted key, which is not supported");
  }
  return checked_pem(text, "PRIVATE KEY", "private key");
}

}  // namespace reconq::detail::kube
