// What the tests of Client share.
#pragma once

#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <functional>
#include <initializer_list>
#include <iterator>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <thread>

#include <gtest/gtest.h>

#include <reconq/kube/client.hpp>

#include "kube/cause.hpp"
#include "kube/fake_server.hpp"

namespace reconq::test {

using namespace std::chrono_literals;

inline const kube::Resource kMaps{"v1", "configmaps"};

inline void answer_ok(const FakeRequest& /*request*/, FakeReply& reply) {
  reply.send(200, R"({"ok":true})");
}

inline kube::Client client_of(const std::string& kubeconfig, Duration timeout = 30s) {
  return kube::Client({.kubeconfig = kubeconfig, .timeout = timeout});
}

inline void get_one(const kube::Client& client, const std::stop_token& stop = {}) {
  (void)client.get(kMaps, "ns/a", {.stop = stop});
}

/// What `call` throws. If it throws no Error, one with the status -1.
inline kube::Error error_of(const std::function<void()>& call) {
  try {
    call();
  } catch (const kube::Error& error) {
    return error;
  }
  return {"nothing was thrown", -1, "nothing was thrown"};
}

inline kube::Error get_error(const kube::Client& client, const std::stop_token& stop = {}) {
  return error_of([&] { get_one(client, stop); });
}

/// Also checks that the message is one line with no secret. Each in these tests has "s3cret" in it.
inline testing::AssertionResult says(const kube::Error& error, std::string_view reason,
                                     std::initializer_list<std::string_view> parts = {}) {
  const std::string_view message = error.what();
  bool good = cause_of(error) == reason && message.starts_with("reconq: ") &&
              message.find("s3cret") == std::string_view::npos &&
              message.find_first_of("\r\n\x1b") == std::string_view::npos;
  for (const std::string_view part : parts) good &= message.find(part) != std::string_view::npos;
  return testing::AssertionResult(good) << cause_of(error) << ", " << message;
}

inline std::string contents_of(const std::string& file) {
  std::ifstream in(file);
  return {std::istreambuf_iterator<char>(in), {}};
}

inline bool comes_true(const std::function<bool()>& met) {
  const auto deadline = std::chrono::steady_clock::now() + 30s;
  while (!met()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(1ms);
  }
  return true;
}

/// Hides the machine's own kubeconfig, service account and proxies.
// NOLINTBEGIN(concurrency-mt-unsafe): no other thread reads the environment meanwhile.
class IsolatedTest : public testing::Test {
 protected:
  IsolatedTest() {
    for (const char* name :
         {"KUBECONFIG", "KUBERNETES_SERVICE_HOST", "KUBERNETES_SERVICE_PORT", "POD_NAMESPACE",
          "HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "NO_PROXY", "no_proxy"}) {
      set(name, std::nullopt);
    }
    set("HOME", home.path());
  }

  ~IsolatedTest() override {
    for (const auto& [name, value] : before_) put(name, value);
  }

  void set(const std::string& name, const std::optional<std::string>& value) {
    const char* old = std::getenv(name.c_str());
    before_.emplace(name, old == nullptr ? std::nullopt : std::optional<std::string>(old));
    put(name, value);
  }

  [[nodiscard]] kube::ClientOptions defaults() const {
    return {.service_account_directory = home.path() + "/account"};
  }

  /// A kubeconfig with no CA but the one in `cluster`.
  std::string bare_config(const std::string& url, const std::string& cluster) {
    return home.write("config",
                      "current-context: x\ncontexts: [{name: x, context: {cluster: c, user: u}}]\n"
                      "users: [{name: u, user: {token: s3cret}}]\n"
                      "clusters: [{name: c, cluster: {server: '" +
                          url + "', " + cluster + "}}]");
  }

  ScratchDirectory home;

 private:
  static void put(const std::string& name, const std::optional<std::string>& value) {
    value ? setenv(name.c_str(), value->c_str(), 1) : unsetenv(name.c_str());
  }

  std::map<std::string, std::optional<std::string>> before_;
};
// NOLINTEND(concurrency-mt-unsafe)

}  // namespace reconq::test
