#include "kube/cluster.hpp"

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <random>
#include <sstream>
#include <stdexcept>
#include <system_error>
#include <thread>
#include <utility>

#include <curl/curl.h>

namespace reconq::test {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

std::string variable(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
  return value != nullptr ? value : "";
}

// Read before main, since a test may change them.
const std::string kPath = variable("PATH");
const std::string kAssets = variable("KUBEBUILDER_ASSETS");

// The servers are short-lived, and Go's collector takes much of their time.
constexpr const char* kLessCollection = "GOGC=400";

std::string program(const std::string& name) {
  std::istringstream directories(kAssets + ":" + kPath);
  for (std::string directory; std::getline(directories, directory, ':');) {
    const fs::path path = fs::path(directory) / name;
    if (!directory.empty() && ::access(path.c_str(), X_OK) == 0) return path;
  }
  throw std::runtime_error(name +
                           " is in neither KUBEBUILDER_ASSETS nor PATH: run scripts/test kube");
}

std::string random_token() {
  std::random_device random;
  return "token-" + std::to_string(random()) + std::to_string(random()) + std::to_string(random());
}

std::size_t append(char* bytes, std::size_t /*size*/, std::size_t count, void* text) {
  static_cast<std::string*>(text)->append(bytes, count);
  return count;
}

Cluster::Reply send(const std::string& method, const std::string& url, const std::string& body = {},
                    const std::string& token = {}, const std::string& ca_file = {}) {
  const std::unique_ptr<CURL, void (*)(CURL*)> owner(curl_easy_init(), curl_easy_cleanup);
  CURL* curl = owner.get();
  curl_slist* headers =
      curl_slist_append(nullptr, method == "PATCH" ? "Content-Type: application/merge-patch+json"
                                                   : "Content-Type: application/json");
  if (!token.empty()) {
    headers = curl_slist_append(headers, ("Authorization: Bearer " + token).c_str());
    curl_easy_setopt(curl, CURLOPT_CAINFO, ca_file.c_str());
  }
  Cluster::Reply reply;
  curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, method.c_str());
  if (!body.empty()) curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body.c_str());
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
  curl_easy_setopt(curl, CURLOPT_PROXY, "");
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_TIMEOUT, 60L);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, append);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &reply.body);
  const CURLcode code = curl_easy_perform(curl);
  curl_slist_free_all(headers);
  if (code != CURLE_OK) return {0, curl_easy_strerror(code)};
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &reply.status);
  return reply;
}

// Returns why it never answered 200, or nothing.
template <class Ask>
std::optional<std::string> await_ready(const Process& process, Ask ask) {
  const auto deadline = std::chrono::steady_clock::now() + 180s;
  while (process.running()) {
    const Cluster::Reply reply = ask();
    if (reply.status == 200) return std::nullopt;
    if (std::chrono::steady_clock::now() > deadline) return "was never ready: " + reply.body;
    std::this_thread::sleep_for(100ms);
  }
  return "ended before it was ready";
}

}  // namespace

Cluster::Directory::Directory() {
  std::string name = fs::temp_directory_path() / "reconq-cluster-XXXXXX";
  if (::mkdtemp(name.data()) == nullptr) {
    throw std::system_error(errno, std::generic_category(), name);
  }
  path = fs::absolute(name);
  // It reads the name, and waits for the pipe to close. After a crash, etcd may still be writing.
  // NOLINTNEXTLINE(bugprone-command-processor): the command is a constant.
  remover = ::popen(
      R"(trap '' HUP INT TERM; exec >/dev/null 2>&1; IFS= read -r name || exit; read -r _
         rm -rf -- "$name" || { sleep 1; rm -rf -- "$name"; })",
      "we");
  if (remover == nullptr) throw std::system_error(errno, std::generic_category(), "popen");
  std::fprintf(remover, "%s\n", path.c_str());
  std::fflush(remover);
}

Cluster::Directory::~Directory() { ::pclose(remover); }

Cluster::Port::Port() : socket(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  const int on = 1;
  if (::bind(socket, generic, size) != 0 || ::getsockname(socket, generic, &size) != 0 ||
      ::setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0) {
    throw std::system_error(errno, std::generic_category(), "no free port");
  }
  number = std::to_string(ntohs(address.sin_port));
}

Cluster::Port::~Port() { ::close(socket); }

Cluster& Cluster::shared() {
  static Cluster cluster;
  return cluster;
}

Cluster::Cluster() : admin_token_(random_token()), nobody_token_(random_token()) {
  make_credentials();
  start_etcd();
  start_server();
}

Cluster::~Cluster() = default;

std::string Cluster::url() const { return "https://127.0.0.1:" + server_port_.number; }

std::string Cluster::etcd_url() const { return "http://127.0.0.1:" + etcd_port_.number; }

void Cluster::make_credentials() const {
  // A file of our own, since the machine's would add extensions.
  std::ofstream(file("openssl.cnf")) << "[req]\ndistinguished_name=name\n[name]\n";
  const auto certify = [&](const std::string& name, const std::string& subject,
                           const std::vector<std::string>& extensions) {
    std::vector<std::string> command{program("openssl"), "req", "-x509", "-nodes", "-days", "2"};
    command.insert(command.end(), {"-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"});
    command.insert(command.end(), {"-config", file("openssl.cnf"), "-subj", subject});
    command.insert(command.end(), {"-keyout", file(name + ".key"), "-out", file(name + ".crt")});
    if (name != "ca") command.insert(command.end(), {"-CA", ca_file(), "-CAkey", file("ca.key")});
    for (const std::string& each : extensions) command.insert(command.end(), {"-addext", each});
    if (Process(command, file("openssl.log")).wait() != 0) fail("openssl made no certificate");
  };
  certify("ca", "/CN=reconq-test-ca", {"basicConstraints=critical,CA:TRUE"});
  certify("server", "/CN=kube-apiserver",
          {"subjectAltName=IP:127.0.0.1,DNS:kubernetes", "extendedKeyUsage=serverAuth"});
  certify("client", "/O=system:masters/CN=certified", {"extendedKeyUsage=clientAuth"});

  std::ofstream(file("tokens.csv")) << admin_token_ << ",admin,1,system:masters\n"
                                    << nobody_token_ << ",nobody,2\n";
  for (const auto& [path, token] : {std::pair(admin_kubeconfig(), admin_token_),
                                    std::pair(nobody_kubeconfig(), nobody_token_)}) {
    std::ofstream(path) << "apiVersion: v1\nkind: Config\ncurrent-context: test\n"
                        << "clusters:\n- name: test\n  cluster:\n    server: " << url()
                        << "\n    certificate-authority: " << ca_file()
                        << "\nusers:\n- name: test\n  user:\n    token: " << token
                        << "\ncontexts:\n- name: test\n  context: {cluster: test, user: test}\n";
  }
}

void Cluster::start_etcd() {
  const std::string peer = "http://127.0.0.1:" + peer_port_.number;
  etcd_.emplace(
      std::vector<std::string>{
          program("etcd"), "--data-dir=" + file("etcd"), "--listen-client-urls=" + etcd_url(),
          "--advertise-client-urls=" + etcd_url(), "--listen-peer-urls=" + peer,
          "--initial-advertise-peer-urls=" + peer, "--initial-cluster=default=" + peer,
          // It elects itself this much sooner.
          "--heartbeat-interval=20", "--election-timeout=100"},
      file("etcd.log"),
      // As variables, which an etcd that does not know them ignores. The second brings bookmarks.
      std::vector<std::string>{"ETCD_UNSAFE_NO_FSYNC=true",
                               "ETCD_EXPERIMENTAL_WATCH_PROGRESS_NOTIFY_INTERVAL=1s",
                               kLessCollection});
  if (const auto why = await_ready(*etcd_, [&] { return send("GET", etcd_url() + "/health"); })) {
    fail("etcd " + *why);
  }
}

void Cluster::stop_server(Stop how) {
  if (server_ && how == Stop::gracefully) {
    server_->signal(SIGTERM);
    server_->wait();
  }
  server_.reset();
  as_at_first_ = false;
}

void Cluster::start_server(const std::vector<std::string>& flags) {
  stop_server();
  std::vector<std::string> command{
      program("kube-apiserver"), "--etcd-servers=" + etcd_url(), "--bind-address=127.0.0.1",
      "--advertise-address=127.0.0.1", "--secure-port=" + server_port_.number,
      "--permit-address-sharing", "--endpoint-reconciler-type=none",
      "--cert-dir=" + file("certificates"), "--tls-cert-file=" + file("server.crt"),
      "--tls-private-key-file=" + file("server.key"), "--client-ca-file=" + ca_file(),
      "--token-auth-file=" + file("tokens.csv"), "--authorization-mode=RBAC",
      "--service-account-issuer=" + url(), "--service-account-key-file=" + file("server.crt"),
      "--service-account-signing-key-file=" + file("server.key"),
      "--service-cluster-ip-range=10.96.0.0/24",
      // Without it, an open watch holds up a graceful stop for a minute.
      "--shutdown-watch-termination-grace-period=2s"};
  command.insert(command.end(), flags.begin(), flags.end());
  server_.emplace(std::move(command), file("kube-apiserver.log"),
                  std::vector<std::string>{kLessCollection});
  if (const auto why = await_ready(*server_, [&] { return request("GET", "/readyz"); })) {
    fail("kube-apiserver " + *why);
  }
  as_at_first_ = flags.empty();
}

void Cluster::restore_server() {
  if (!as_at_first_ || !server_->running()) start_server();
}

void Cluster::compact() const {
  // A write outside the server's prefix, so that even the latest version that it gave out expires.
  const std::string write = R"({"key":"eA==","value":"eA=="})";
  send("POST", etcd_url() + "/v3/kv/put", write);
  const std::string written = send("POST", etcd_url() + "/v3/kv/put", write).body;
  const std::size_t start = written.find(R"("revision":)");
  if (start == std::string::npos) fail("etcd gave no revision: " + written);
  const std::string revision = written.substr(start, written.find_first_of(",}", start) - start);
  const Reply reply =
      send("POST", etcd_url() + "/v3/kv/compaction", R"({"physical":true,)" + revision + "}");
  if (reply.status != 200) fail("etcd did not compact: " + reply.body);
}

void Cluster::back_up_etcd() const {
  if (!etcd_) fail("etcd is not running");
  etcd_->freeze();
  fs::copy(file("etcd"), file("backup"), fs::copy_options::recursive);
  etcd_->signal(SIGCONT);
}

void Cluster::restore_etcd() {
  stop_server();
  etcd_.reset();
  fs::remove_all(file("etcd"));
  fs::rename(file("backup"), file("etcd"));
  start_etcd();
  start_server();
}

std::string Cluster::fresh_namespace() const {
  // Relaxed: only the count is shared.
  std::string name = "test-" + std::to_string(namespaces_.fetch_add(1, std::memory_order_relaxed));
  const auto create = [&](const std::string& path, const std::string& called) {
    const Reply reply = request("POST", path, R"({"metadata":{"name":")" + called + R"("}})");
    if (reply.status != 201) fail("POST " + path + " failed: " + reply.body);
  };
  create("/api/v1/namespaces", name);
  create("/api/v1/namespaces/" + name + "/serviceaccounts", "default");
  return name;
}

Cluster::Reply Cluster::request(const std::string& method, const std::string& path,
                                const std::string& body) const {
  return send(method, url() + path, body, admin_token_, ca_file());
}

std::string Cluster::logs() const {
  constexpr std::size_t kTail = 4000;
  std::string all;
  for (const std::string name : {"openssl.log", "etcd.log", "kube-apiserver.log"}) {
    std::ostringstream log;
    log << std::ifstream(file(name)).rdbuf();
    const std::string text = log.str();
    all += "\n--- " + name + "\n" + text.substr(text.size() > kTail ? text.size() - kTail : 0);
  }
  return all;
}

void Cluster::fail(const std::string& what) const { throw std::runtime_error(what + logs()); }

}  // namespace reconq::test
