// Runs an example as it would be deployed: from its manifests, with only the rights that they give.
#pragma once

#include <curl/curl.h>
#include <yaml-cpp/yaml.h>

#include <cctype>
#include <fstream>
#include <string>
#include <tuple>

#include <reconq/kube/values.hpp>

#include "kube/cluster.hpp"
#include "kube/lease/lease_support.hpp"

namespace reconq::test {

// NOLINTNEXTLINE(misc-no-recursion)
inline nlohmann::json value_of(const YAML::Node& node) {
  if (node.IsScalar()) {
    const bool quoted = node.Tag() == "!";
    return !quoted && nlohmann::json::accept(node.Scalar()) ? nlohmann::json::parse(node.Scalar())
                                                            : nlohmann::json(node.Scalar());
  }
  nlohmann::json value = node.IsMap() ? nlohmann::json::object() : nlohmann::json::array();
  for (const auto& child : node) {
    if (node.IsMap()) {
      value[child.first.Scalar()] = value_of(child.second);
    } else {
      value.push_back(value_of(child));
    }
  }
  return value;
}

inline void apply_manifest(const kube::Client& admin, const std::string& path) {
  for (const YAML::Node& document : YAML::LoadAllFromFile(path)) {
    const kube::Object object = kube::to_object(value_of(document));
    std::string plural = std::string(object.kind()) + 's';
    for (char& letter : plural) letter = static_cast<char>(std::tolower(letter));
    admin.apply({std::string(object.api_version()), plural}, object);
  }
}

/// The server takes rights from a cache, which may lag behind the bindings. Each example has one
/// binding for its ConfigMaps and another for its Leases.
inline bool has_its_rights(const kube::Client& client, const std::string& name) try {
  std::ignore = client.list({"v1", "configmaps"});
  std::ignore = client.get({"coordination.k8s.io/v1", "leases"}, name + "/absent");
  return true;
} catch (const kube::Error& error) {
  return error.status() == 404;
}

/// Writes a kubeconfig for the service account `name`, in the namespace `name`. Returns its path.
inline std::string log_in_as(const Cluster& cluster, const kube::Client& admin,
                             const std::string& name) {
  const kube::Object grant =
      admin.create({"v1", "serviceaccounts"},
                   kube::to_object({{"apiVersion", "authentication.k8s.io/v1"},
                                    {"kind", "TokenRequest"},
                                    {"metadata", {{"name", name}, {"namespace", name}}}}),
                   {.subresource = "token"});
  std::string path = cluster.file(name + ".kubeconfig");
  std::ofstream(path) << "current-context: c\n"
                      << "contexts: [{name: c, context: {cluster: c, user: u, namespace: " << name
                      << "}}]\n"
                      << "clusters: [{name: c, cluster: {server: '" << cluster.url()
                      << "', certificate-authority: '" << cluster.ca_file() << "'}}]\n"
                      << "users: [{name: u, user: {token: " << grant["status"]["token"].dump()
                      << "}}]\n";
  const kube::Client client({.kubeconfig = path});
  EXPECT_TRUE(comes_true([&] { return has_its_rights(client, name); }));
  return path;
}

/// Empty unless the request succeeds.
inline std::string page_at(const std::string& port, const std::string& path) {
  std::string body;
  CURL* const curl = curl_easy_init();
  curl_easy_setopt(curl, CURLOPT_URL, ("http://127.0.0.1:" + port + path).c_str());
  curl_easy_setopt(curl, CURLOPT_PROXY, "");
  curl_easy_setopt(curl, CURLOPT_FAILONERROR, 1L);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &body);
  curl_easy_setopt(
      curl, CURLOPT_WRITEFUNCTION, +[](char* piece, std::size_t, std::size_t bytes, void* text) {
        static_cast<std::string*>(text)->append(piece, bytes);
        return bytes;
      });
  curl_easy_perform(curl);
  curl_easy_cleanup(curl);
  return body;
}

}  // namespace reconq::test
