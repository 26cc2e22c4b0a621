// Reading kubeconfigs and the environment. Nothing here connects.
#include "kube/config/config.hpp"

#include <sys/fsuid.h>

#include "kube/client_support.hpp"
#include "kube/text.hpp"

namespace reconq::test {
namespace {

using detail::kube::Config;
using detail::kube::load_config;

std::string config_text(const std::string& cluster, const std::string& user = "") {
  return "current-context: x\n"
         "contexts: [{name: x, context: {cluster: c, user: u}}]\n"
         "clusters: [{name: c, cluster: {" +
         cluster +
         "}}]\n"
         "users: [{name: u, user: {" +
         user + "}}]\n";
}

class KubeConfig : public IsolatedTest {
 protected:
  Config load(const std::string& text) {
    return load_config({.kubeconfig = home.write("config", text)});
  }
  kube::Error refusal(const std::string& text) {
    return error_of([&] { load(text); });
  }
  kube::Error refusal_of_defaults() {
    return error_of([&] { load_config(defaults()); });
  }
  void make_account() {
    home.write("account/token", "pod-s3cret\n");
    home.write("account/ca.crt", TestAuthority().certificate());
    home.write("account/namespace", "pods\n");
    set("KUBERNETES_SERVICE_HOST", "127.0.0.1");
    set("KUBERNETES_SERVICE_PORT", "6443");
  }
};

TEST_F(KubeConfig, SourcesRankAsOptionThenVariableThenHomeThenPod) {
  EXPECT_TRUE(
      says(refusal_of_defaults(), "BadConfig", {".kube/config", "KUBERNETES_SERVICE_HOST"}));
  make_account();
  EXPECT_EQ(load_config(defaults()).user.token.value, "pod-s3cret");
  home.write(".kube/config",
             "apiVersion: v1\nclusters: null\ncontexts: []\ncurrent-context: \"\"\n"
             "kind: Config\npreferences: {}\nusers: null\n");
  EXPECT_EQ(load_config(defaults()).default_namespace, "pods");
  home.write(".kube/config", config_text("server: home"));
  EXPECT_EQ(load_config(defaults()).cluster.address.host, "home");
  set("KUBECONFIG", home.write("listed", config_text("server: listed")));
  EXPECT_EQ(load_config(defaults()).cluster.address.host, "listed");
  EXPECT_EQ(load(config_text("server: given")).cluster.address.host, "given");
}

TEST_F(KubeConfig, ABrokenOrNamedFileNeverFallsBackToThePod) {
  make_account();
  EXPECT_TRUE(says(refusal(""), "BadConfig", {"no current-context"}));
  kube::ClientOptions options = defaults();
  options.context = "other";
  EXPECT_TRUE(says(error_of([&] { load_config(options); }), "BadConfig", {"\"other\""}));
  options = defaults();
  options.kubeconfig = home.path() + "/absent";
  EXPECT_THROW(kube::Client{options}, kube::ConfigError);
  home.write(".kube/config", "current-context: gone\n");
  EXPECT_TRUE(says(refusal_of_defaults(), "BadConfig", {"config:1: current-context", "gone"}));
  set("KUBECONFIG", home.path());
  EXPECT_TRUE(says(refusal_of_defaults(), "BadConfig", {home.path(), "directory"}));
}

TEST_F(KubeConfig, APodNeedsNoHomeThatItCanEnter) {
  using std::filesystem::perms;
  make_account();
  const std::string file = home.write("private/.kube/config", config_text("server: home"));
  const std::string own_home = home.path() + "/private";
  set("HOME", own_home);
  std::filesystem::permissions(home.path(), perms::all);
  for (const auto& entry : std::filesystem::recursive_directory_iterator(home.path())) {
    std::filesystem::permissions(entry, perms::all);
  }
  const auto outcome_without = [&](const std::string& path) {
    std::filesystem::permissions(path, perms::none);
    // Root may read anything, until this thread takes another user's rights. Others ignore it.
    const int before = setfsuid(65534);
    std::string token;
    const kube::Error error = error_of([&] { token = load_config(defaults()).user.token.value; });
    setfsuid(static_cast<uid_t>(before));
    std::filesystem::permissions(path, perms::all);
    return error.status() == -1 ? token : error.what();
  };
  const std::string denied = "reconq: " + file + ": cannot be read: Permission denied";
  EXPECT_EQ(outcome_without(own_home), "pod-s3cret");
  EXPECT_EQ(outcome_without(own_home + "/.kube"), "pod-s3cret");
  // Each of these may be meant for another cluster.
  EXPECT_EQ(outcome_without(file), denied);
  set("KUBECONFIG", file);
  EXPECT_EQ(outcome_without(own_home), denied);
}

TEST_F(KubeConfig, AContextWithNoNamespaceTakesThePods) {
  const auto namespace_of = [&](const std::string& text) {
    kube::ClientOptions options = defaults();
    options.kubeconfig = home.write("config", text);
    return load_config(options).default_namespace;
  };
  const std::string unnamed = config_text("server: h");
  const std::string named =
      std::string(unnamed).insert(unnamed.find("cluster: c"), "namespace: default, ");
  make_account();
  EXPECT_EQ(namespace_of(unnamed), "pods");
  EXPECT_EQ(namespace_of(named), "default");
  set("POD_NAMESPACE", "told");
  EXPECT_EQ(namespace_of(unnamed), "told");
  set("KUBERNETES_SERVICE_HOST", std::nullopt);
  EXPECT_EQ(namespace_of(unnamed), "default");
}

TEST_F(KubeConfig, ContentsInPlaceOfAPathAreNotShown) {
  for (const char* text : {"users:\n- user:\n    token: s3cret", R"({"token":"s3cret"})",
                           "kind: Config token: s3cret"}) {
    set("KUBECONFIG", text);
    EXPECT_STREQ(refusal_of_defaults().what(),
                 "reconq: KUBECONFIG must be a file's path, and not its contents");
    EXPECT_STREQ(error_of([&] { load_config({.kubeconfig = text}); }).what(),
                 "reconq: ClientOptions::kubeconfig must be a file's path, and not its contents");
  }
}

TEST_F(KubeConfig, TheFirstFileWinsAndPathsStartFromTheirOwnFile) {
  home.write("one/token", "first");
  home.write("two/token", "second");
  const std::string one =
      home.write("one/config", "users: [{name: u, user: {tokenFile: token}}]\ncurrent-context: ''");
  const std::string two =
      home.write("two/config", config_text("server: two", "tokenFile: token, as: x"));
  const std::string three = home.write(
      "three", "current-context: y\ncontexts: [{name: y, context: {cluster: c, namespace: n}}]");
  set("KUBECONFIG", ":" + one + "::" + home.path() + "/absent:" + home.write("empty", "") + ":" +
                        two + ":" + three + ":");
  const Config config = load_config(defaults());
  EXPECT_EQ(config.cluster.address.host, "two");
  EXPECT_EQ(config.user.token.value, "first");
  EXPECT_TRUE(config.user.impersonation.empty());
  EXPECT_EQ(config.default_namespace, "default");
  kube::ClientOptions options = defaults();
  options.context = "y";
  EXPECT_EQ(kube::Client(options).default_namespace(), "n");
}

TEST_F(KubeConfig, ReadsEachFormOfOneFile) {
  const std::string yaml =
      "current-context: x\ncontexts:\n- name: x\n  context:\n    cluster: c\n    user: u\n"
      "clusters:\n- name: c\n  cluster:\n    server: https://h\n    certificate-authority: null\n"
      "    extensions: []\nusers:\n- name: u\n  user:\n    as-groups: null\n    exec: null\n";
  std::string windows = "\xEF\xBB\xBF";
  std::string wide = "\xFF\xFE";
  std::string old_mac;
  for (const char c : yaml + "    token: 007\n") {
    windows += c == '\n' ? "\r\n" : std::string(1, c);
    old_mac += c == '\n' ? '\r' : c;
    wide += {c, '\0'};
  }
  const std::string json =
      "{\n\t\"current-context\": \"x\",\n\t\"contexts\": "
      R"([{"name":"x","context":{"cluster":"c","user":"u"}}],)"
      R"("clusters":[{"name":"c","cluster":{"server":"https:\/\/h"}}],)"
      R"("users":[{"name":"u","user":{"token":"007"}}]})";
  for (const std::string& text :
       {windows, wide, old_mac, json, "---\n" + yaml + "    token: |\n      007\n",
        "base: &b {token: '007'}\n" + yaml + "    <<: *b\n",
        "base: &b {token: old}\n" + yaml + "    <<: [*b]\n    token: 007 # mine\n"}) {
    const Config config = load(text);
    EXPECT_EQ(config.cluster.address.host + config.user.token.value, "h007") << text;
  }
}

TEST_F(KubeConfig, InlineDataBeatsAFile) {
  const TestIdentity identity = TestAuthority().issue("me");
  std::string folded = base64_of(identity.key);
  folded.insert(64, "\n  ");
  const Config config =
      load(config_text("server: h, certificate-authority: absent, certificate-authority-data: " +
                           base64_of(identity.certificate),
                       "client-key: absent, client-key-data: '" + folded +
                           "', client-certificate-data: " + base64_of(identity.certificate)));
  EXPECT_EQ(config.cluster.authority.value, identity.certificate);
  EXPECT_EQ(config.user.key.value, identity.key);
}

TEST_F(KubeConfig, ReadsEachFormOfServer) {
  for (const auto& [url, expected] :
       std::map<std::string, std::string>{{"h:6443", "https h 6443 "},
                                          {"HTTP://h/", "http h 80 "},
                                          {"https://[::1]:1/k8s/c-1/", "https [::1] 1 /k8s/c-1"},
                                          {" https://h ", "https h 443 "}}) {
    const auto address = load(config_text("server: '" + url + "'")).cluster.address;
    EXPECT_EQ((address.tls ? "https " : "http ") + address.host + " " + address.port + " " +
                  address.prefix,
              expected);
  }
  EXPECT_EQ(load(config_text("server: 'https://h/x'")).cluster.address.label, "h");
  EXPECT_EQ(load(config_text("server: 'https://[::1]:443'")).cluster.address.label, "[::1]:443");
}

TEST_F(KubeConfig, ABadClusterNamesItsFileLineAndField) {
  const std::string ca = base64_of(TestAuthority().certificate());
  for (const auto& [cluster, expected] : std::map<std::string, std::string>{
           {"", "server is missing"},
           {"server: [a]", "server must be a string"},
           {"server: 'file:///s3cret'", "server must be https"},
           {"server: 'https://me:s3cret@h'", "server must hold no user"},
           {"server: 'https://me:s3cret@h:port'", "server is not a URL"},
           {"server: h, server: i", "server is there twice"},
           {"server: h, proxy-url: 'ftp://me:s3cret@p'", "proxy-url must be"},
           {"server: h, tls-server-name: a/b", "tls-server-name is not"},
           {"server: h, disable-compression: maybe", "disable-compression must be true or false"},
           {"server: h, certificate-authority: absent", "certificate-authority names"},
           {"server: h, certificate-authority: config", "certificate-authority names"},
           {"server: h, certificate-authority: " + ca, "certificate-authority must name a file"},
           {"server: h, certificate-authority-data: DATA+OMITTED",
            "certificate-authority-data holds no"},
           {"server: h, certificate-authority-data: " + ca.substr(0, 200),
            "certificate-authority-data holds no"},
           {"server: h, certificate-authority-data: s3cret!",
            "certificate-authority-data is not valid base64"},
           {"server: h, insecure-skip-tls-verify: true, certificate-authority-data: " + ca,
            "insecure-skip-tls-verify cannot"}}) {
    EXPECT_TRUE(says(refusal(config_text(cluster)), "BadConfig",
                     {home.path() + "/config:3: clusters[c].cluster." + expected}));
  }
}

TEST_F(KubeConfig, ABadUserNamesItsFileLineAndField) {
  const std::string exec = "exec: {apiVersion: client.authentication.k8s.io/v1, ";
  home.write("lines", "s3cret\nX-Injected: 1\n");
  home.write("blank", "\n");
  for (const auto& [user, expected] : std::map<std::string, std::string>{
           {R"(token: "s3cret\r\nX-Injected: 1")", "token has a line break"},
           {R"(token: "s3cret\0")", "token has a zero byte"},
           {"token:s3cret, token:s3cret", "token is there twice"},
           {"tokenFile: lines", "tokenFile names"},
           {"tokenFile: blank", "tokenFile names"},
           {"tokenFile: eyJs3cret", "tokenFile must name a file"},
           {"token: s3cret, username: me", "username cannot"},
           {"password: s3cret", "username is missing"},
           {"client-key-data: " + base64_of(TestAuthority().issue("me").key),
            "client-certificate is missing"},
           {"client-key-data: " + base64_of("-----BEGIN ENCRYPTED PRIVATE KEY-----"),
            "client-key-data holds an encrypted"},
           {R"(as: "a\nb")", "as has a line break"},
           {"as-groups: [g]", "as must name"},
           {"as: a, as-groups: g", "as-groups must be a list"},
           {"auth-provider: {name: oidc}", "auth-provider is not supported"},
           {"exec: {command: c}", "exec.apiVersion must be"},
           {exec + "}", "exec.command is missing"},
           {exec + "command: c, interactiveMode: Always}", "exec.interactiveMode is Always"},
           {exec + "command: c, interactiveMode: never}", "exec.interactiveMode must be"},
           {exec + "command: c, env: [{value: s3cret}]}", "exec.env[0].name must be"}}) {
    EXPECT_TRUE(says(refusal(config_text("server: h", user)), "BadConfig",
                     {home.path() + "/config:4: users[u].user." + expected}));
  }
}

TEST_F(KubeConfig, ABadDocumentIsRefusedWithoutBeingQuoted) {
  for (const auto& [text, expected] : std::map<std::string, std::string>{
           {"a: b\ntoken: s3cret: x\n", "config:2: the file is not valid YAML"},
           {"token: \"\\xs3cret\"\n", "config:1: the file is not valid YAML"},
           {"a: b\ntoken: \"s3cret\nas: me\n", "not valid YAML: illegal EOF in scalar"},
           {"users:\n- user:\n\ttoken: s3cret\n", "not tabs"},
           {"%YAML s3cret\n---\n", "not valid YAML"},
           {"token: *s3cret\n", "not valid YAML"},
           {std::string(5000, '['), "not valid YAML"},
           {"s3cret", "the file must be a mapping"},
           {"&a {<<: *a}", "merges too many"},
           {"kind: Secret", "kind must be Config"},
           {"users: {name: u}", "users must be a list"},
           {"users:\n- name: u\n- name: u\n", "config:3: users[1].name is that of an earlier"},
           {"current-context: x\ncontexts: [{name: x}]", "contexts[x].context.cluster is missing"},
           {"current-context: x\ncontexts: [{name: x, context: {cluster: c, namespace: "
            "a\xC2\xA0}}]\n"
            "clusters: [{name: c, cluster: {server: h}}]",
            "config:2: contexts[x].context.namespace may have only"},
           {"current-context: x\ncontexts: [{name: x, context: {cluster: c, user: v}}]\n"
            "clusters: [{name: c, cluster: {server: h}}]",
            "there is no such user"},
           {config_text("server: h, extensions: [{name: client.authentication.k8s.io/exec, "
                        "extension: &a [*a, *a]}]",
                        "exec: {apiVersion: client.authentication.k8s.io/v1, command: c, "
                        "provideClusterInfo: true}"),
            "is too large"}}) {
    EXPECT_TRUE(says(refusal(text), "BadConfig", {expected}));
  }
}

TEST_F(KubeConfig, APodTakesAnIpv6HostAndNamesWhatIsMissing) {
  make_account();
  set("KUBERNETES_SERVICE_HOST", "::1");
  set("POD_NAMESPACE", "told");
  EXPECT_EQ(load_config(defaults()).cluster.address.host, "[::1]");
  EXPECT_EQ(load_config(defaults()).default_namespace, "told");
  home.write("account/ca.crt", "");
  EXPECT_TRUE(says(refusal_of_defaults(), "BadConfig", {"account/ca.crt", "no whole certificate"}));
  std::filesystem::remove(home.path() + "/account/token");
  EXPECT_TRUE(says(refusal_of_defaults(), "BadConfig", {"account/token", "cannot be read"}));
  set("KUBERNETES_SERVICE_PORT", std::nullopt);
  EXPECT_TRUE(says(refusal_of_defaults(), "BadConfig", {"KUBERNETES_SERVICE_PORT"}));
}

TEST_F(KubeConfig, ProxyVariablesSpareLoopbackAndWhatNoProxyLists) {
  const auto proxy = [&](const std::string& url, const std::string& more = "") {
    return load(config_text("server: '" + url + "'" + more)).cluster.proxy;
  };
  set("https_proxy", "127.0.0.1:1");
  set("HTTP_PROXY", "socks5://127.0.0.1:2");
  set("NO_PROXY",
      "A.test, .b.test,*.c.test,d.test:8443,192.0.2.0/25,192.0.2.200,2001:db8::/33,,x/y");
  for (const char* url :
       {"localhost", "127.9.9.9", "[::1]", "a.test", "x.a.test", "x.b.test", "x.c.test",
        "d.test:8443", "192.0.2.127", "192.0.2.200:1", "[2001:db8::5]"}) {
    EXPECT_EQ(proxy(url), "") << url;
  }
  for (const char* url : {"xa.test", "b.test", "d.test", "192.0.2.128", "[2001:db8:8000::]"}) {
    EXPECT_EQ(proxy(url), "http://127.0.0.1:1/") << url;
  }
  EXPECT_EQ(proxy("http://e.test"), "socks5h://127.0.0.1:2/");
  EXPECT_EQ(proxy("a.test", ", proxy-url: 'http://127.0.0.1'"), "http://127.0.0.1:80/");
  set("HTTPS_PROXY", "http://me:s3cret@bad host");
  EXPECT_TRUE(says(error_of([&] { proxy("e.test"); }), "BadConfig", {"HTTPS_PROXY is not a URL"}));
  set("NO_PROXY", "*");
  EXPECT_EQ(proxy("e.test"), "");
}

}  // namespace
}  // namespace reconq::test
