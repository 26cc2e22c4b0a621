#include "kube/fake_server.hpp"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <cstdlib>
#include <mutex>
#include <set>
#include <sstream>
#include <stdexcept>
#include <thread>

namespace reconq::test {
namespace {

class FakePeer final : public FakeReply {
 public:
  FakePeer(int socket, SSL_CTX* context)
      : socket_(socket), tls_(context == nullptr ? nullptr : SSL_new(context), SSL_free) {}

  bool shake_hands() {
    return !tls_ || (SSL_set_fd(tls_.get(), socket_) == 1 && SSL_accept(tls_.get()) == 1);
  }

  /// As a Go server does.
  void say_goodbye() {
    if (tls_) SSL_shutdown(tls_.get());
  }

  bool read_request(FakeRequest& request) {
    while (input_.find("\r\n\r\n") == std::string::npos) {
      if (!read_more()) return false;
    }
    std::istringstream head(take(input_.find("\r\n\r\n") + 4));
    std::string line;
    head >> request.method >> request.target;
    std::getline(head, line);
    while (std::getline(head, line) && line != "\r") {
      line.pop_back();
      std::string name = line.substr(0, line.find(':'));
      for (char& c : name) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
      request.headers.emplace_back(name, line.substr(std::min(name.size() + 2, line.size())));
    }
    const std::size_t length = std::strtoul(request.header("content-length").c_str(), nullptr, 10);
    if (!await_input(length)) return false;
    request.body = take(length);
    if (X509* peer = tls_ ? SSL_get0_peer_certificate(tls_.get()) : nullptr) {
      std::array<char, 256> name{};
      X509_NAME_get_text_by_NID(X509_get_subject_name(peer), NID_commonName, name.data(), 256);
      request.client_name = name.data();
    }
    ended_ = false;
    return true;
  }

  bool raw(std::string_view bytes) override {
    while (!bytes.empty()) {
      const std::size_t size = std::min<std::size_t>(bytes.size(), 1U << 20U);
      const ssize_t sent = tls_ ? SSL_write(tls_.get(), bytes.data(), static_cast<int>(size))
                                : ::send(socket_, bytes.data(), size, MSG_NOSIGNAL);
      if (sent <= 0) return false;
      bytes.remove_prefix(static_cast<std::size_t>(sent));
    }
    return true;
  }

  bool await_input(std::size_t bytes) override {
    while (input_.size() < bytes) {
      if (!read_more()) return false;
    }
    return true;
  }

  void stall() override {
    while (read_more()) input_.clear();
  }

  [[nodiscard]] bool ended() const { return ended_; }

 private:
  bool read_more() {
    std::array<char, 16384> block{};
    const ssize_t count = tls_ ? SSL_read(tls_.get(), block.data(), static_cast<int>(block.size()))
                               : recv(socket_, block.data(), block.size(), 0);
    if (count > 0) input_.append(block.data(), static_cast<std::size_t>(count));
    return count > 0;
  }

  std::string take(std::size_t count) {
    std::string taken = input_.substr(0, count);
    input_.erase(0, count);
    return taken;
  }

  int socket_;
  std::unique_ptr<SSL, void (*)(SSL*)> tls_;
  std::string input_;
};

}  // namespace

class FakeServer::Impl {
 public:
  Impl(Handler handler, const FakeServerOptions& options) : handler_(std::move(handler)) {
    if (options.tls) start_tls(options);
    listener_ = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    sockaddr_in address{};
    address.sin_family = AF_INET;
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    socklen_t size = sizeof address;
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    if (bind(listener_, generic, size) != 0 || listen(listener_, SOMAXCONN) != 0 ||
        getsockname(listener_, generic, &size) != 0) {
      throw std::runtime_error("cannot listen on loopback");
    }
    port = ntohs(address.sin_port);
    acceptor_ = std::thread([this] { accept_all(); });
  }

  ~Impl() {
    shutdown(listener_, SHUT_RDWR);
    acceptor_.join();
    {
      const std::lock_guard lock(mutex);
      for (const int peer : open) shutdown(peer, SHUT_RDWR);
    }
    for (std::thread& thread : threads) thread.join();
    close(listener_);
  }

  bool await(const std::function<bool()>& met) {
    std::unique_lock lock(mutex);
    return changed_.wait_for(lock, std::chrono::seconds(30), met);
  }

  TestAuthority authority;
  ScratchDirectory directory;
  std::unique_ptr<SSL_CTX, void (*)(SSL_CTX*)> tls{nullptr, SSL_CTX_free};
  int port = 0;
  std::mutex mutex;
  int kubeconfigs = 0;
  std::vector<FakeRequest> requests;
  std::vector<std::thread> threads;
  std::set<int> open;

 private:
  void start_tls(const FakeServerOptions& options) {
    const TestIdentity own = authority.issue("fake server", options.names);
    const std::string file = directory.write("fake-server.pem", own.certificate + own.key);
    const std::string trusted = directory.write("ca.crt", authority.certificate());
    tls.reset(SSL_CTX_new(TLS_server_method()));
    if (SSL_CTX_use_certificate_file(tls.get(), file.c_str(), SSL_FILETYPE_PEM) != 1 ||
        SSL_CTX_use_PrivateKey_file(tls.get(), file.c_str(), SSL_FILETYPE_PEM) != 1 ||
        SSL_CTX_load_verify_file(tls.get(), trusted.c_str()) != 1) {
      throw std::runtime_error("cannot set up TLS");
    }
    // OpenSSL parses a certificate's extensions on first use, and shares them through atomics that
    // TSan cannot see. So that use comes here, before there are threads.
    X509_get_extension_flags(SSL_CTX_get0_certificate(tls.get()));
    const auto* roots = X509_STORE_get0_objects(SSL_CTX_get_cert_store(tls.get()));
    X509_get_extension_flags(X509_OBJECT_get0_X509(sk_X509_OBJECT_value(roots, 0)));
    SSL_CTX_set_num_tickets(tls.get(), 0);
    const int required = options.require_client_certificate ? SSL_VERIFY_FAIL_IF_NO_PEER_CERT : 0;
    SSL_CTX_set_verify(tls.get(), SSL_VERIFY_PEER | required, nullptr);
  }

  void accept_all() {
    // For this thread and its own alone, so that a SIGPIPE in the client still fails a test.
    sigset_t blocked;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    pthread_sigmask(SIG_BLOCK, &blocked, nullptr);
    for (;;) {
      const int peer = accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC);
      if (peer < 0 && (errno == EINTR || errno == ECONNABORTED)) continue;
      if (peer < 0) return;
      const int on = 1;
      setsockopt(peer, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
      const std::lock_guard lock(mutex);
      open.insert(peer);
      threads.emplace_back([this, peer, number = threads.size()] {
        serve(peer, number);
        const std::lock_guard closing(mutex);
        open.erase(peer);
        close(peer);
        changed_.notify_all();
      });
    }
  }

  void serve(int socket, std::size_t number) {
    FakePeer peer(socket, tls.get());
    if (!peer.shake_hands()) return;
    do {
      FakeRequest request;
      if (!peer.read_request(request)) return;
      {
        const std::lock_guard lock(mutex);
        request.index = requests.size();
        request.connection = number;
        requests.push_back(request);
        changed_.notify_all();
      }
      handler_(request, peer);
    } while (peer.ended());
    peer.say_goodbye();
  }

  Handler handler_;
  int listener_ = -1;
  std::condition_variable changed_;
  std::thread acceptor_;
};

FakeServer::FakeServer(Handler handler, const FakeServerOptions& options)
    : impl_(std::make_unique<Impl>(std::move(handler), options)) {}

FakeServer::~FakeServer() = default;

int FakeServer::port() const { return impl_->port; }

std::string FakeServer::url() const {
  return (impl_->tls ? "https://127.0.0.1:" : "http://127.0.0.1:") + std::to_string(port());
}

const TestAuthority& FakeServer::authority() const { return impl_->authority; }

const ScratchDirectory& FakeServer::directory() const { return impl_->directory; }

std::string FakeServer::kubeconfig() const { return kubeconfig("token: " + std::string(kToken)); }

std::string FakeServer::kubeconfig(std::string_view user, std::string_view cluster) const {
  std::ostringstream text;
  text << "current-context: fake\n"
       << "contexts: [{name: fake, context: {cluster: fake, user: fake}}]\n"
       << "clusters: [{name: fake, cluster: {server: '" << url() << "'"
       << (impl_->tls ? ", certificate-authority: ca.crt" : "") << (cluster.empty() ? "" : ", ")
       << cluster << "}}]\n"
       << "users: [{name: fake, user: {" << user << "}}]\n";
  const std::lock_guard lock(impl_->mutex);
  return directory().write("kubeconfig" + std::to_string(impl_->kubeconfigs++), text.str());
}

std::vector<FakeRequest> FakeServer::requests() const {
  const std::lock_guard lock(impl_->mutex);
  return impl_->requests;
}

std::size_t FakeServer::connections() const {
  const std::lock_guard lock(impl_->mutex);
  return impl_->threads.size();
}

bool FakeServer::await_requests(std::size_t at_least) const {
  return impl_->await([&] { return impl_->requests.size() >= at_least; });
}

bool FakeServer::await_open_connections(std::size_t at_most) const {
  return impl_->await([&] { return impl_->open.size() <= at_most; });
}

}  // namespace reconq::test
