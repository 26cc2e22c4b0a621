// No credential appears in an error's message or a log record. Each here has "s3cret" in it.
#include "kube/client_support.hpp"
#include "support/captured_log.hpp"

namespace reconq::test {
namespace {

class KubeSecrecy : public IsolatedTest {
 protected:
  ~KubeSecrecy() override {
    for (const LogRecord& record : log.records()) {
      expect_no_secret(record.source + " " + record.key + " " + record.message);
    }
  }

  static void expect_no_secret(const std::string& text, const std::string& input = "") {
    EXPECT_EQ(text.find("s3cret"), std::string::npos) << text << "\n" << input;
  }

  const CapturedLog log;
};

TEST_F(KubeSecrecy, NoTypoInAKubeconfigShowsACredential) {
  const std::string head = "current-context: x\n";
  const std::string yaml = R"(contexts:
- context:
    cluster: c
    user: u
  name: x
clusters:
- cluster:
    server: https://h
    proxy-url: http://me:s3cret@p
  name: c
users:
- name: u
  user:
    tokenFile: t
    token: s3cret
- name: v
  user:
    password: "s3cret"
)";
  const std::string flow = R"(contexts: [{name: x, context: {cluster: c, user: u}}]
clusters: [{name: c, cluster: {server: 'h', proxy-url: 'me:s3cret@p'}}]
users: [{name: "u", user: {username: me, password: s3cret}}]
)";
  int refused = 0;
  for (const std::string& whole : {yaml + head, head + flow}) {
    EXPECT_NO_THROW(client_of(home.write("config", whole)));
    // Each character is left out, or has another typed before it.
    for (std::size_t at = 0; at < whole.size(); ++at) {
      for (const std::string typed : {"", " ", "\"", "\\"}) {
        const std::string text = std::string(whole).replace(at, typed.empty() ? 1 : 0, typed);
        const kube::Error error = error_of([&] { client_of(home.write("config", text)); });
        refused += error.kind() == kube::Error::Kind::bad_config ? 1 : 0;
        expect_no_secret(error.what(), text);
      }
    }
  }
  EXPECT_GT(refused, 500);
}

TEST_F(KubeSecrecy, NorDoesACredentialInTheWrongPlace) {
  const FakeServer server(answer_ok, {.tls = true});
  const std::string exec = "exec: {apiVersion: client.authentication.k8s.io/v1, command: ";
  for (const std::string& user :
       {std::string("tokenFile: s3cret"), std::string("client-key: s3cret"),
        exec + "./absent --token s3cret}", exec + "TOKEN=s3cret reconq-absent-plugin}"}) {
    const kube::Error error = error_of([&] { get_one(client_of(server.kubeconfig(user))); });
    EXPECT_EQ(error.status(), 0) << user;
    expect_no_secret(error.what());
  }
  get_one(client_of(server.kubeconfig("token: t, tokenFile: s3cret")));
  EXPECT_EQ(log.records().size(), 1U);

  set("KUBECONFIG", base64_of(contents_of(server.kubeconfig())));
  EXPECT_STREQ(error_of([&] { (void)kube::Client(defaults()); }).what(),
               "reconq: KUBECONFIG must be a file's path, and not its contents");
}

TEST_F(KubeSecrecy, NorAServerThatEchoesEachKindOfCredential) {
  const FakeServer echo(
      [](const FakeRequest& request, FakeReply& reply) {
        const std::string said = request.header("authorization");
        reply.fail(403, said, said, "Warning: 299 - \"" + said + "\"\r\n");
      },
      {.tls = true});
  const std::string output =
      home.write("output", R"({"kind":"ExecCredential","status":{"token":"s3cret"},)"
                           R"("apiVersion":"client.authentication.k8s.io/v1"})");
  for (const std::string& user :
       {std::string("token: s3cret"), "tokenFile: " + home.write("token", "s3cret"),
        std::string("username: me, password: s3cret"),
        "exec: {apiVersion: client.authentication.k8s.io/v1, command: cat, args: [" + output +
            "]}"}) {
    const kube::Error error = get_error(client_of(echo.kubeconfig(user)));
    expect_no_secret(error.what() + error.reason());
    EXPECT_TRUE(std::string_view(error.what()).ends_with(" [hidden]")) << error.what();
  }
  ASSERT_EQ(log.records().size(), 4U);
  for (const LogRecord& record : log.records()) {
    EXPECT_TRUE(record.message.ends_with(" [hidden]")) << record.message;
  }
}

}  // namespace
}  // namespace reconq::test
