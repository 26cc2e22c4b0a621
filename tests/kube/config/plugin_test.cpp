// Exec plugins, which here are shell scripts.
#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <future>
#include <vector>

#include "kube/client_support.hpp"
#include "kube/config/plugin.hpp"
#include "support/captured_log.hpp"

namespace reconq::test {
namespace {

class KubePlugin : public IsolatedTest {
 protected:
  /// The script runs in `home`. It has the count of its runs in $run, and `give STATUS_MEMBERS`.
  kube::Client with_script(const std::string& script, const std::string& exec = "",
                           const std::string& cluster = "", Duration timeout = 30s) {
    const std::string file = server.directory().write(
        "bin/plugin",
        "#!/bin/sh\ncd \"$HOME\"; echo $$ > pid; printf x >> runs; run=$(wc -c < runs)\n"
        R"(give() { printf '{"kind":"ExecCredential","apiVersion":"%s","status":{%s}}' ')" +
            version + "' \"$1\"; }\n" + script + "\n");
    std::filesystem::permissions(file, std::filesystem::perms::owner_all);
    return client_of(
        server.kubeconfig("exec: {apiVersion: " + version + ", command: bin/plugin, " + exec + "}",
                          cluster),
        timeout);
  }

  std::string token_of(const kube::Client& client) {
    get_one(client);
    return server.requests().back().header("authorization");
  }
  std::string written(const std::string& name) { return contents_of(home.path() + "/" + name); }
  bool has_ended(const std::string& pid_file) {
    const std::string state =
        contents_of("/proc/" + std::to_string(std::stoi(written(pid_file))) + "/stat");
    return state.empty() || state.find(") Z ") != std::string::npos;
  }

  static constexpr const char* kGiveNumbered = R"(give "\"token\":\"t$run\"")";
  std::string version = "client.authentication.k8s.io/v1";
  FakeServer server{[](const FakeRequest& request, FakeReply& reply) {
                      if (request.header("authorization") == "Bearer revoked1") {
                        reply.fail(401, "Unauthorized");
                      } else {
                        answer_ok(request, reply);
                      }
                    },
                    {.tls = true}};
};

TEST_F(KubePlugin, GetsItsArgumentsEnvironmentAndCluster) {
  version += "beta1";
  set("KEPT", "kept");
  set("MINE", "the host's");
  const kube::Client client = with_script(
      R"(printf %s "$KUBERNETES_EXEC_INFO" > info; give "\"token\":\"$1|$2|$MINE|$KEPT\"")",
      "args: ['a b', '$x'], env: [{name: MINE, value: 1}], provideClusterInfo: true",
      "extensions: [{name: client.authentication.k8s.io/exec, extension: {a: [1, '2', true, ~, "
      "1-]}}]");
  EXPECT_EQ(written("runs"), "");
  EXPECT_EQ(token_of(client), "Bearer a b|$x|1|kept");
  EXPECT_EQ(kube::Object::parse(written("info")),
            kube::Object::parse(
                R"({"kind":"ExecCredential","apiVersion":")" + version +
                R"(","spec":{"interactive":false,"cluster":{"server":")" + server.url() +
                R"(","config":{"a":[1,"2",true,null,"1-"]},"certificate-authority-data":")" +
                base64_of(server.authority().certificate()) + R"("}}})"));
}

TEST_F(KubePlugin, InheritsNoDescriptorNorInputAndIsNotToldOfTheClusterUnasked) {
  const int leaky = fcntl(STDERR_FILENO, F_DUPFD, 100);
  ASSERT_GE(leaky, 100);
  const kube::Client client = with_script(
      "test -e /proc/$$/fd/" + std::to_string(leaky) +
      " && exit 1\n"
      "test -e /proc/$$/fd/2 && test \"$(readlink /proc/$$/fd/0)\" = /dev/null || exit 2\n"
      "case $KUBERNETES_EXEC_INFO in *cluster*) exit 3; esac\n" +
      kGiveNumbered);
  EXPECT_EQ(token_of(client), "Bearer t1");
  close(leaky);
}

TEST_F(KubePlugin, RunsOnceForManyThreads) {
  const kube::Client client =
      with_script(std::string("until test -e go; do sleep 0.01; done\n") + kGiveNumbered);
  std::vector<std::future<void>> calls(8);
  for (auto& call : calls) call = std::async(std::launch::async, [&] { get_one(client); });
  EXPECT_TRUE(comes_true([&] { return !written("runs").empty(); }));
  home.write("go", "");
  for (auto& call : calls) call.get();
  EXPECT_EQ(token_of(client), "Bearer t1");
  EXPECT_EQ(written("runs"), "x");
}

TEST_F(KubePlugin, RunsAgainOnlyOnceItsTokenHasExpired) {
  const kube::Client client = with_script(
      // An hour ago by a clock that is ahead, and then in an hour by one that is behind.
      "when=$(date -u -d '+2 hours' +%FT%T.5+03:00)\n"
      "test $run = 1 || when=$(date -u -d '-2 hours' +%FT%T-03:00)\n"
      R"(give "\"token\":\"t$run\",\"expirationTimestamp\":\"$when\"")");
  EXPECT_EQ(token_of(client), "Bearer t1");
  EXPECT_EQ(token_of(client), "Bearer t2");
  EXPECT_EQ(token_of(client), "Bearer t2");
}

TEST_F(KubePlugin, RunsAgainAfterA401) {
  EXPECT_EQ(token_of(with_script(R"(give "\"token\":\"revoked$run\"")")), "Bearer revoked2");
}

TEST_F(KubePlugin, MayGiveACertificate) {
  const TestIdentity identity = server.authority().issue("plugged");
  home.write("status", R"("expirationTimestamp":"9999-12-31T23:59:59Z","clientCertificateData":)" +
                           kube::quote(identity.certificate) + R"(,"clientKeyData":)" +
                           kube::quote(identity.key));
  EXPECT_EQ(token_of(with_script("give \"$(cat status)\"")), "");
  EXPECT_EQ(server.requests().back().client_name, "plugged");
}

TEST_F(KubePlugin, IsLeftOutBesideAToken) {
  EXPECT_EQ(token_of(client_of(server.kubeconfig("token: own, exec: {command: ./absent}"))),
            "Bearer own");
}

TEST_F(KubePlugin, AFailureIsExplainedWithoutItsOutput) {
  for (const auto& [script, expected] : std::map<std::string, std::string>{
           {R"(give '"token":"s3cret"'; exit 3)", "exited with status 3"},
           {"kill -9 $$", "killed by signal 9"},
           {"echo s3cret", "one JSON object"},
           {"yes s3cret", "more than 1 MiB"},
           {R"(echo '{"kind":"ExecCredential","apiVersion":"s3cret"}')", "ExecCredential of"},
           {"give ''", "must give a token"},
           {R"(give '"token":7')", "status.token that is not a string"},
           {R"(give '"token":"s3cret\nX-Injected: 1"')", "status.token that has a line break"},
           {R"(give '"clientKeyData":"s3cret"')", "status.clientKeyData that holds no"},
           {R"(give '"token":"t","expirationTimestamp":"s3cret"')", "RFC 3339"}}) {
    EXPECT_TRUE(
        says(get_error(with_script(script)), "Credentials", {"GET /api", "bin/plugin", expected}));
  }
  const std::string absent =
      "exec: {apiVersion: " + version +
      ", command: reconq-absent-plugin, args: [s3cret], installHint: Ask Ann}";
  EXPECT_TRUE(says(get_error(client_of(server.kubeconfig(absent))), "Credentials",
                   {"cannot be run", "Ask Ann"}));
  EXPECT_EQ(server.connections(), 0U);
}

TEST_F(KubePlugin, AFailureIsNeitherKeptNorLoggedOnceARequestHasIt) {
  const CapturedLog log;
  const kube::Client client = with_script(std::string("test $run = 1 && exit 1\n") + kGiveNumbered);
  EXPECT_TRUE(says(get_error(client), "Credentials"));
  EXPECT_EQ(token_of(client), "Bearer t2");
  EXPECT_TRUE(log.records().empty());
}

TEST_F(KubePlugin, OutlivesTheRequestsThatGiveUpOnIt) {
  const kube::Client client =
      with_script(std::string("until test -e go; do sleep 0.01; done\n") + kGiveNumbered);
  std::stop_source stop;
  auto first = std::async(std::launch::async, [&] { return get_error(client, stop.get_token()); });
  ASSERT_TRUE(comes_true([&] { return !written("runs").empty(); }));
  stop.request_stop();
  EXPECT_TRUE(says(first.get(), "Cancelled"));
  for (int i = 0; i < 3; ++i) {
    EXPECT_TRUE(says(error_of([&] { (void)client.get(kMaps, "a", {.timeout = 20ms}); }), "Timeout",
                     {"exec plugin"}));
  }
  home.write("go", "");
  EXPECT_EQ(token_of(client), "Bearer t1");
  EXPECT_EQ(written("runs"), "x");
}

TEST_F(KubePlugin, OutlivesTheClientsTimeoutButNotTheClient) {
  const CapturedLog log;
  {
    const kube::Client client = with_script("sleep 100 & echo $! > child; wait", "", "", 20ms);
    EXPECT_TRUE(says(get_error(client), "Timeout", {"exec plugin"}));
    ASSERT_TRUE(comes_true([&] { return !written("child").empty(); }));
    EXPECT_TRUE(says(get_error(client), "Timeout", {"exec plugin"}));
    EXPECT_FALSE(has_ended("child"));
  }
  EXPECT_TRUE(comes_true([&] { return has_ended("child"); }));
  EXPECT_EQ(written("runs"), "x");
  EXPECT_TRUE(log.records().empty());
}

TEST_F(KubePlugin, IsKilledAtItsLimitEvenWithItsOutputClosed) {
  detail::kube::PluginConfig plugin;
  plugin.command = "sh";
  plugin.arguments = {"-c", "exec sleep 1000 >&-"};
  try {
    detail::kube::run_plugin(plugin, "", 200'000'000, {});
    ADD_FAILURE() << "nothing was thrown";
  } catch (const std::runtime_error& error) {
    EXPECT_STREQ(error.what(), "the exec plugin sh was killed after 200 ms");
  }
}

TEST_F(KubePlugin, IsToldOfARotatedAuthority) {
  const kube::Client client =
      with_script(std::string(R"(printf %s "$KUBERNETES_EXEC_INFO" > info; )") + kGiveNumbered,
                  "provideClusterInfo: true");
  const std::string both = TestAuthority().certificate() + server.authority().certificate();
  server.directory().write("ca.crt", both);
  EXPECT_EQ(token_of(client), "Bearer t1");
  EXPECT_NE(written("info").find(base64_of(both)), std::string::npos);
}

TEST_F(KubePlugin, MayLeaveADaemonThatHoldsItsOutput) {
  const kube::Client client =
      with_script(std::string("sleep 100 2>&1 & echo $! > child\n") + kGiveNumbered);
  EXPECT_EQ(token_of(client), "Bearer t1");
  ASSERT_FALSE(has_ended("child"));
  kill(std::stoi(written("child")), SIGKILL);
}

TEST_F(KubePlugin, WorksInAHostThatIgnoresSigchld) {
  const auto before = std::signal(SIGCHLD, SIG_IGN);
  EXPECT_EQ(token_of(with_script(kGiveNumbered)), "Bearer t1");
  std::signal(SIGCHLD, before);
}

}  // namespace
}  // namespace reconq::test
