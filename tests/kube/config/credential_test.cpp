// What a Client trusts, and what it presents.
#include <atomic>

#include "kube/client_support.hpp"
#include "support/captured_log.hpp"

namespace reconq::test {
namespace {

class KubeLogin : public IsolatedTest {
 protected:
  FakeRequest sent_by(const kube::Client& client) {
    get_one(client);
    return server.requests().back();
  }

  FakeServer server{answer_ok, {.tls = true}};
  const ScratchDirectory& files = server.directory();
};

TEST_F(KubeLogin, AServerThatIsNotTrustedGetsNoRequest) {
  EXPECT_TRUE(
      says(get_error(client_of(bare_config(server.url(), ""))), "Connection", {"certificate"}));
  // OpenSSL's default store, which must not count beside the kubeconfig's CA.
  set("SSL_CERT_FILE", files.path() + "/ca.crt");
  const std::string other =
      "certificate-authority-data: " + base64_of(TestAuthority().certificate());
  EXPECT_TRUE(
      says(get_error(client_of(bare_config(server.url(), other))), "Connection", {"certificate"}));
  EXPECT_TRUE(server.requests().empty());
}

TEST_F(KubeLogin, VerificationCanBeSkippedAndAPrefixIsKept) {
  const FakeRequest request =
      sent_by(client_of(bare_config(server.url() + "/k8s/c/", "insecure-skip-tls-verify: true")));
  EXPECT_EQ(request.target, "/k8s/c/api/v1/namespaces/ns/configmaps/a");
  EXPECT_EQ(request.header("authorization"), "Bearer s3cret");
}

TEST_F(KubeLogin, TlsServerNameIsTheNameThatIsChecked) {
  const FakeServer named(answer_ok, {.tls = true, .names = "DNS:api.localhost"});
  EXPECT_TRUE(says(get_error(client_of(named.kubeconfig())), "Connection", {"127.0.0.1"}));
  EXPECT_TRUE(says(get_error(client_of(server.kubeconfig("", "tls-server-name: api.localhost"))),
                   "Connection", {"api.localhost"}));
  get_one(client_of(named.kubeconfig("", "tls-server-name: api.localhost")));
  ASSERT_EQ(named.requests().size(), 1U);
  EXPECT_EQ("https://" + named.requests()[0].header("host"), named.url());
}

TEST_F(KubeLogin, ATokenFileIsFollowedAndMayBeBrieflyBad) {
  const CapturedLog log;
  const std::string file = files.write("token", "one\r\n");
  const kube::Client client = client_of(server.kubeconfig("tokenFile: token, token: inline"));
  EXPECT_EQ(sent_by(client).header("authorization"), "Bearer one");
  files.write("token", "two");
  EXPECT_EQ(sent_by(client).header("authorization"), "Bearer two");
  for (const char* bad : {"", "three\r\nX-Injected: 1"}) {
    files.write("token", bad);
    EXPECT_EQ(sent_by(client).header("authorization"), "Bearer two");
  }
  std::filesystem::remove(file);
  EXPECT_EQ(sent_by(client).header("authorization"), "Bearer two");
  EXPECT_EQ(server.connections(), 1U);
  ASSERT_EQ(log.records().size(), 1U);
  EXPECT_EQ(log.records()[0].message, "the last good token is used, because its file is empty");
}

TEST_F(KubeLogin, AnAuthorityFileIsFollowedAndMayBeBrieflyBad) {
  const CapturedLog log;
  const std::string former = TestAuthority().certificate();
  const std::string file = home.write("account/ca.crt", former);
  home.write("account/token", "one");
  set("KUBERNETES_SERVICE_HOST", "127.0.0.1");
  set("KUBERNETES_SERVICE_PORT", std::to_string(server.port()));
  for (const kube::Client& client :
       {kube::Client(defaults()),
        client_of(bare_config(server.url(), "certificate-authority: " + file))}) {
    const std::size_t before = server.requests().size();
    EXPECT_TRUE(says(get_error(client), "Connection", {"certificate"}));
    home.write("account/ca.crt", server.authority().certificate());
    get_one(client);
    std::filesystem::remove(file);
    get_one(client);
    // Not even the connection that is open is trusted any longer.
    home.write("account/ca.crt", former);
    EXPECT_TRUE(says(get_error(client), "Connection", {"certificate"}));
    const std::vector<FakeRequest> requests = server.requests();
    ASSERT_EQ(requests.size(), before + 2);
    EXPECT_EQ(requests[before].connection, requests[before + 1].connection);
  }
  EXPECT_EQ(log.records().size(), 2U);
}

TEST_F(KubeLogin, APodUsesItsServiceAccountAsItRotates) {
  home.write("account/token", "one");
  home.write("account/ca.crt", server.authority().certificate());
  set("KUBERNETES_SERVICE_HOST", "127.0.0.1");
  set("KUBERNETES_SERVICE_PORT", std::to_string(server.port()));
  const kube::Client client(defaults());
  EXPECT_EQ(client.default_namespace(), "default");
  EXPECT_EQ(sent_by(client).header("authorization"), "Bearer one");
  home.write("account/token", "two");
  EXPECT_EQ(sent_by(client).header("authorization"), "Bearer two");
}

TEST_F(KubeLogin, A401IsSentAgainOnceAndOnlyWithNewCredentials) {
  std::atomic<bool> rotating{false};
  const FakeServer strict(
      [&](const FakeRequest& request, FakeReply& reply) {
        if (rotating) home.write("token", "s3cret" + std::to_string(request.index));
        reply.fail(401, "Unauthorized", request.header("authorization"));
      },
      {.tls = true});
  const kube::Client client =
      client_of(strict.kubeconfig("tokenFile: " + home.write("token", "s3cret")));
  EXPECT_EQ(get_error(client).status(), 401);
  EXPECT_EQ(strict.requests().size(), 1U);
  rotating = true;
  EXPECT_TRUE(says(get_error(client), "Unauthorized", {"Bearer [hidden]"}));
  ASSERT_EQ(strict.requests().size(), 3U);
  EXPECT_EQ(strict.requests()[2].header("authorization"), "Bearer s3cret1");
}

TEST_F(KubeLogin, ACertificateIsFollowedAsItRotates) {
  const FakeServer strict(answer_ok, {.tls = true, .require_client_certificate = true});
  EXPECT_TRUE(says(get_error(client_of(strict.kubeconfig())), "Connection"));
  const auto install = [&](const TestIdentity& identity) {
    strict.directory().write("me.crt", identity.certificate);
    strict.directory().write("me.key", identity.key);
  };
  const TestIdentity first = strict.authority().issue("first");
  const TestIdentity second = strict.authority().issue("second");
  install(first);
  const kube::Client client =
      client_of(strict.kubeconfig("client-certificate: me.crt, client-key: me.key"));
  get_one(client);
  install({.certificate = second.certificate, .key = first.key});
  EXPECT_TRUE(says(get_error(client), "Credentials", {"key"}));
  install(second);
  get_one(client);
  ASSERT_EQ(strict.requests().size(), 2U);
  EXPECT_EQ(strict.requests()[0].client_name, "first");
  EXPECT_EQ(strict.requests()[1].client_name, "second");
}

TEST_F(KubeLogin, SendsAPasswordAndImpersonates) {
  const FakeRequest request = sent_by(client_of(
      server.kubeconfig("username: me, password: 'p:w', as: you, as-uid: 7, as-groups: [a, b], "
                        "as-user-extra: {'x.io/Team': [c, d]}")));
  EXPECT_EQ(request.header("authorization"), "Basic " + base64_of("me:p:w"));
  EXPECT_EQ(request.header("impersonate-user"), "you");
  EXPECT_EQ(request.header("impersonate-uid"), "7");
  EXPECT_EQ(request.header("impersonate-group"), "a,b");
  EXPECT_EQ(request.header("impersonate-extra-x.io%2f%54eam"), "c,d");
}

TEST_F(KubeLogin, NoCredentialGoesOverPlainHttp) {
  const FakeServer plain(
      [](const FakeRequest&, FakeReply& reply) { reply.fail(401, "Unauthorized"); });
  for (const char* user :
       {"token: s3cret", "username: me, password: s3cret",
        "exec: {apiVersion: client.authentication.k8s.io/v1, command: ./absent}"}) {
    EXPECT_TRUE(says(get_error(client_of(plain.kubeconfig(user))), "Unauthorized", {"plain http"}));
    EXPECT_EQ(plain.requests().back().header("authorization"), "");
  }
}

TEST_F(KubeLogin, ARedirectIsNotFollowed) {
  const FakeServer moved(
      [&](const FakeRequest&, FakeReply& reply) {
        reply.send(307, "s3cret", "Location: " + server.url() + "/?s3cret\r\n");
      },
      {.tls = true});
  EXPECT_TRUE(says(get_error(client_of(moved.kubeconfig())), "", {"307", "no redirect"}));
  EXPECT_EQ(server.connections(), 0U);
}

TEST_F(KubeLogin, AnEchoedCredentialIsHiddenWhereverTheMessageIsCut) {
  const FakeServer echo(
      [](const FakeRequest& request, FakeReply& reply) {
        const std::string said =
            std::string(960 + request.index % 45, 'x') + request.header("authorization");
        reply.fail(500, "Oops", said);
      },
      {.tls = true});
  const kube::Client client = client_of(echo.kubeconfig("token: s3cret-and-a-long-tail"));
  for (int i = 0; i < 45; ++i) EXPECT_TRUE(says(get_error(client), "Oops", {"xxx"}));

  const FakeServer page(
      [](const FakeRequest& request, FakeReply& reply) {
        reply.send(502, "<p>s3cret, " + request.header("authorization"));
      },
      {.tls = true});
  EXPECT_TRUE(says(get_error(client_of(page.kubeconfig("username: me, password: s3cret"))), "",
                   {"<p>[hidden], Basic [hidden]"}));
}

TEST_F(KubeLogin, AProxyGetsItsOwnPasswordAndNotTheToken) {
  const FakeServer proxy([](const FakeRequest& request, FakeReply& reply) {
    reply.send(407, "s3cret! " + request.header("proxy-authorization"));
  });
  const std::string setting =
      "proxy-url: 'http://me:s3cret%21@127.0.0.1:" + std::to_string(proxy.port()) + "'";
  EXPECT_TRUE(says(get_error(client_of(server.kubeconfig(
                       "token: t0k", setting + ", tls-server-name: api.localhost"))),
                   "Connection", {"407"}));
  const FakeRequest tunnel = proxy.requests().at(0);
  EXPECT_EQ(tunnel.method + " https://" + tunnel.target, "CONNECT " + server.url());
  EXPECT_EQ(tunnel.header("proxy-authorization"), "Basic " + base64_of("me:s3cret!"));
  EXPECT_EQ(tunnel.header("authorization"), "");

  const FakeServer plain(answer_ok);
  EXPECT_TRUE(says(get_error(client_of(plain.kubeconfig("", setting))), "",
                   {"407: [hidden] Basic [hidden]"}));
  EXPECT_EQ(plain.connections() + server.connections(), 0U);

  set("https_proxy", proxy.url());
  set("ALL_PROXY", proxy.url());
  get_one(client_of(server.kubeconfig()));
  EXPECT_EQ(proxy.requests().size(), 2U);
}

}  // namespace
}  // namespace reconq::test
