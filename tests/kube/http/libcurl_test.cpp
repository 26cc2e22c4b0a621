// What differs between versions of libcurl. Run these with LD_LIBRARY_PATH to try another one.
//
// This file replaces two functions that libcurl calls, so that the machine's own authorities and
// resolver play no part, and the one that names its TLS library. Outside these tests, all three
// pass each call on.
#include <dlfcn.h>
#include <netdb.h>

#include <curl/curl.h>
#include <openssl/x509_vfy.h>

#include <atomic>
#include <future>

#include "kube/client_support.hpp"

namespace {

/// If set, the one authority in any directory that libcurl tells OpenSSL to trust.
std::atomic<const char*> system_authority_file{nullptr};

constexpr std::string_view kSilentName = "silent.invalid";
std::atomic<int> silent_lookups{0};
std::atomic<bool> resolver_is_silent{false};

std::atomic<bool> reports_gnutls{false};

template <class Function>
Function* replaced_function(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
extern "C" int X509_STORE_load_path(X509_STORE* store, const char* path) {
  const char* file = system_authority_file;
  if (file != nullptr && std::filesystem::is_directory(path)) {
    return X509_STORE_load_file(store, file);
  }
  return replaced_function<decltype(X509_STORE_load_path)>("X509_STORE_load_path")(store, path);
}

extern "C" int getaddrinfo(const char* name, const char* service, const addrinfo* hints,
                           addrinfo** found) {
  if (name == nullptr || name != kSilentName) {
    return replaced_function<decltype(getaddrinfo)>("getaddrinfo")(name, service, hints, found);
  }
  ++silent_lookups;
  resolver_is_silent.wait(true);
  return EAI_AGAIN;
}

extern "C" curl_version_info_data* curl_version_info(CURLversion age) {
  if (!reports_gnutls)
    return replaced_function<decltype(curl_version_info)>("curl_version_info")(age);
  static curl_version_info_data other{};
  other.ssl_version = "GnuTLS/3.7.9";
  return &other;
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)

namespace reconq::test {
namespace {

class KubeLibcurl : public IsolatedTest {
 protected:
  ~KubeLibcurl() override {
    system_authority_file = nullptr;
    reports_gnutls = false;
  }

  const FakeServer server{answer_ok, {.tls = true}};
  const std::string servers_authority = server.directory().path() + "/ca.crt";
};

TEST_F(KubeLibcurl, ASystemAuthorityIsNotTrustedBesideTheClusters) {
  system_authority_file = servers_authority.c_str();
  if (get_error(client_of(bare_config(server.url(), ""))).status() != -1) {
    GTEST_SKIP() << "this libcurl was built with no directory of authorities";
  }
  ASSERT_EQ(server.requests().size(), 1U);
  const kube::Client client = client_of(bare_config(
      server.url(), "certificate-authority-data: " + base64_of(TestAuthority().certificate())));
  EXPECT_TRUE(says(get_error(client), "Connection", {"certificate"}));
  EXPECT_EQ(server.requests().size(), 1U);
}

TEST_F(KubeLibcurl, ACertificateThatGnuTlsWouldNotSendIsRefused) {
  const TestIdentity identity = server.authority().issue("me");
  const kube::Client client =
      client_of(server.kubeconfig("client-certificate-data: " + base64_of(identity.certificate) +
                                  ", client-key-data: " + base64_of(identity.key)));
  reports_gnutls = true;
  const kube::Error error = get_error(client);
  EXPECT_EQ(error.kind(), kube::Error::Kind::bad_config);
  EXPECT_TRUE(says(error, cause_of(error), {"GnuTLS", "client certificate", "OpenSSL"}));
  EXPECT_TRUE(server.requests().empty());

  get_one(client_of(server.kubeconfig()));
  EXPECT_EQ(server.requests().size(), 1U);
}

TEST_F(KubeLibcurl, ACancelDoesNotWaitForASilentResolver) {
  if (curl_version_info(CURLVERSION_NOW)->ares != nullptr) {
    GTEST_SKIP() << "this libcurl does not use getaddrinfo";
  }
  resolver_is_silent = true;
  const int before = silent_lookups;
  const std::string file = bare_config("https://" + std::string(kSilentName), "");
  std::stop_source stop;
  // The client is destroyed in there too.
  auto call =
      std::async(std::launch::async, [&] { return get_error(client_of(file), stop.get_token()); });
  EXPECT_TRUE(comes_true([&] { return silent_lookups > before; }));
  stop.request_stop();
  EXPECT_EQ(call.wait_for(10s), std::future_status::ready);
  resolver_is_silent = false;
  resolver_is_silent.notify_all();
  EXPECT_TRUE(says(call.get(), "Cancelled"));
}

}  // namespace
}  // namespace reconq::test
