#include "kube/config/config_entry.hpp"

#include <system_error>

#include "kube/text.hpp"

namespace reconq::detail::kube {
namespace {

Renewable read_named_file(const KubeconfigNode& name, CredentialCheck check) {
  const std::string path = name.path();
  if (path.empty()) return {};
  try {
    return {.value = check(read_settings_file(path)), .file = path};
  } catch (const std::system_error& error) {
    // A value that is not a file's name may be a credential in the wrong field, so do not show it.
    const std::string written = name.text();
    const bool pasted = written.size() > 255 || written.starts_with("-----") ||
                        written.starts_with("LS0t") || written.starts_with("eyJ");
    if (pasted) name.fail("must name a file, but seems to hold a file's contents");
    name.fail(concat({"names a file that cannot be read: ", error.code().message(),
                      written.starts_with('/')
                          ? ""
                          : " (a relative path starts from the kubeconfig's directory)"}));
  } catch (const std::runtime_error& error) {
    name.fail(concat({"names ", printable(path), ", which ", error.what()}));
  }
}

Renewable read_pem(const KubeconfigNode& entry, const std::string& field, CredentialCheck check) {
  const KubeconfigNode data = entry[field + "-data"];
  if (data.text().empty()) return read_named_file(entry[field], check);
  const std::optional<std::string> pem = from_base64(data.text());
  if (!pem) data.fail("is not valid base64");
  return {.value = data.checked(check, *pem), .file = ""};
}

std::vector<std::string> read_impersonation(const KubeconfigNode& user) {
  std::vector<std::string> headers;
  const auto add = [&](std::string_view name, const std::string& value) {
    // libcurl's way to send a header with no value.
    const bool blank = without_blanks(value).empty();
    headers.push_back(concat({"Impersonate-", name, blank ? ";" : ": " + value}));
  };
  if (const std::string uid = user["as-uid"].line(); !uid.empty()) add("Uid", uid);
  for (const KubeconfigNode& group : user["as-groups"].items()) add("Group", group.line());
  for (const auto& [key, values] : user["as-user-extra"].members()) {
    std::string name = "Extra-";
    for (const char c : key) {
      // Capitals are escaped too, since the server lower-cases a header's name before it unescapes
      // it.
      if ((c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || c == '-' || c == '.' || c == '_') {
        name += c;
      } else {
        name += '%';
        name += hex_of(c);
      }
    }
    for (const KubeconfigNode& value : values.items()) add(name, value.line());
  }
  const std::string name = user["as"].line();
  if (without_blanks(name).empty() && (!headers.empty() || !name.empty())) {
    user["as"].fail("must name the user to impersonate");
  }
  if (!name.empty()) add("User", name);
  return headers;
}

std::string cluster_info(const KubeconfigNode& cluster, const ClusterConfig& server) {
  std::string info = R"("server":)" + quote(cluster["server"].text());
  const auto add = [&](std::string_view name, const std::string& value) {
    if (!value.empty()) info += concat({",", quote(name), ":", quote(value)});
  };
  add("tls-server-name", server.tls_server_name);
  add("proxy-url", cluster["proxy-url"].text());
  if (server.insecure) info += R"(,"insecure-skip-tls-verify":true)";
  if (!server.compress) info += R"(,"disable-compression":true)";
  for (const KubeconfigNode& extension : cluster["extensions"].items()) {
    if (extension["name"].text() != "client.authentication.k8s.io/exec") continue;
    info += R"(,"config":)" + extension["extension"].json();
    break;
  }
  return info;
}

PluginConfig read_plugin(const KubeconfigNode& exec, const KubeconfigNode& cluster,
                         const ClusterConfig& server) {
  PluginConfig plugin;
  plugin.api_version = exec["apiVersion"].text();
  if (plugin.api_version != "client.authentication.k8s.io/v1" &&
      plugin.api_version != "client.authentication.k8s.io/v1beta1") {
    exec["apiVersion"].fail("must be client.authentication.k8s.io/v1 or v1beta1");
  }
  const KubeconfigNode mode = exec["interactiveMode"];
  if (mode.text() == "Always") mode.fail("is Always, but a controller has no terminal to offer");
  if (!mode.text().empty() && mode.text() != "Never" && mode.text() != "IfAvailable") {
    mode.fail("must be Never or IfAvailable");
  }
  plugin.command = exec["command"].line();
  if (plugin.command.empty()) exec["command"].fail("is missing");
  if (plugin.command.find('/') != std::string::npos) plugin.command = exec["command"].path();
  for (const KubeconfigNode& argument : exec["args"].items())
    plugin.arguments.push_back(argument.text());
  for (const KubeconfigNode& variable : exec["env"].items()) {
    const std::string name = variable["name"].line();
    if (name.empty() || name.find('=') != std::string::npos) {
      variable["name"].fail("must be the name of a variable");
    }
    plugin.environment.emplace_back(name, variable["value"].text());
  }
  if (exec["provideClusterInfo"].flag()) plugin.cluster_info = cluster_info(cluster, server);
  plugin.install_hint = exec["installHint"].text();
  return plugin;
}

Renewable read_token(const KubeconfigNode& user) {
  const KubeconfigNode token = user["token"];
  if (token.text().empty()) return read_named_file(user["tokenFile"], checked_token);
  // Once the token file can be read, it overrides the inline token.
  return {.value = token.checked(checked_token, token.text()), .file = user["tokenFile"].path()};
}

}  // namespace

ClusterConfig read_cluster(const KubeconfigNode& cluster) {
  ClusterConfig config;
  const KubeconfigNode server = cluster["server"];
  if (server.text().empty()) server.fail("is missing");
  config.address = server.checked(parse_server, without_blanks(server.text()));
  if (const KubeconfigNode proxy = cluster["proxy-url"]; !proxy.text().empty()) {
    config.proxy = proxy.checked(parse_proxy, without_blanks(proxy.text()));
  }
  config.compress = !cluster["disable-compression"].flag();
  if (!config.address.tls) return config;

  config.authority = read_pem(cluster, "certificate-authority", checked_certificate);
  config.insecure = cluster["insecure-skip-tls-verify"].flag();
  if (config.insecure && !config.authority.value.empty()) {
    cluster["insecure-skip-tls-verify"].fail("cannot be used with a certificate-authority");
  }
  config.tls_server_name = cluster["tls-server-name"].line();
  if (lower_case(config.tls_server_name)
          .find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.:") != std::string::npos) {
    cluster["tls-server-name"].fail("is not a host name");
  }
  return config;
}

UserConfig read_user(const KubeconfigNode& user, const KubeconfigNode& cluster,
                     const ClusterConfig& server) {
  UserConfig config;
  config.impersonation = read_impersonation(user);
  if (!server.address.tls) return config;

  if (user["auth-provider"]) {
    user["auth-provider"].fail("is not supported: use an exec plugin, such as kubelogin");
  }
  config.token = read_token(user);
  config.certificate = read_pem(user, "client-certificate", checked_certificate);
  config.key = read_pem(user, "client-key", checked_key);
  if (config.certificate.value.empty() != config.key.value.empty()) {
    user[config.key.value.empty() ? "client-key" : "client-certificate"].fail(
        "is missing: a certificate and its key go together");
  }
  config.username = user["username"].line();
  config.password = user["password"].line();
  if (config.username.empty() && !config.password.empty()) user["username"].fail("is missing");
  if (!config.username.empty() && !config.token.value.empty()) {
    user["username"].fail("cannot be used with a token");
  }
  if (user["exec"] && config.token.value.empty() && config.username.empty() &&
      config.key.value.empty()) {
    config.plugin = read_plugin(user["exec"], cluster, server);
  }
  return config;
}

}  // namespace reconq::detail::kube
