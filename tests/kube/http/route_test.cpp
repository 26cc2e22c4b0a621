// Reaching a server through a proxy, and over IPv6.
#include "kube/client_support.hpp"
#include "kube/relay.hpp"

namespace reconq::test {
namespace {

class KubeRoute : public IsolatedTest {
 protected:
  /// Two requests, which a Relay can serve only if they share its one connection.
  void get_twice(const std::string& cluster) {
    const kube::Client client = client_of(server.directory().write(
        "routed",
        "current-context: c\ncontexts: [{name: c, context: {cluster: c, user: u}}]\n"
        "users: [{name: u, user: {token: t0k}}]\n"
        "clusters: [{name: c, cluster: {certificate-authority: ca.crt, " +
            cluster + "}}]\n"));
    get_one(client);
    get_one(client);
    ASSERT_EQ(server.requests().size(), 2U);
    EXPECT_EQ(server.requests()[1].header("authorization"), "Bearer t0k");
    EXPECT_EQ(server.requests()[1].header("proxy-authorization"), "");
  }

  void get_twice_through(const std::string& scheme, const Relay& proxy) {
    get_twice("server: 'https://api.localhost:6443', proxy-url: '" + scheme +
              "://me:pw@127.0.0.1:" + std::to_string(proxy.port()) + "'");
  }

  FakeServer server{answer_ok, {.tls = true, .names = "DNS:api.localhost,IP:::1"}};
};

TEST_F(KubeRoute, TunnelsThroughAnHttpProxy) {
  Relay proxy(Relay::Kind::http, server.port());
  get_twice_through("http", proxy);
  const std::string greeting = proxy.greeting();
  EXPECT_TRUE(greeting.starts_with("CONNECT api.localhost:6443 ")) << greeting;
  EXPECT_NE(greeting.find(base64_of("me:pw")), std::string::npos) << greeting;
  EXPECT_EQ(greeting.find("t0k"), std::string::npos) << greeting;
}

TEST_F(KubeRoute, LeavesTheNameToASocksProxy) {
  Relay proxy(Relay::Kind::socks5, server.port());
  get_twice_through("socks5", proxy);
  EXPECT_EQ(proxy.greeting(), "me:pw@api.localhost:6443");
}

TEST_F(KubeRoute, VerifiesAnIpv6Address) {
  const Relay front(Relay::Kind::ipv6, server.port());
  if (front.port() == 0) GTEST_SKIP() << "this machine has no ::1";
  const std::string host = "[::1]:" + std::to_string(front.port());
  get_twice("server: 'https://" + host + "'");
  EXPECT_EQ(server.requests().at(0).header("host"), host);
}

}  // namespace
}  // namespace reconq::test
