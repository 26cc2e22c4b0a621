#include "kube/http/connection.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <csignal>
#include <ctime>
#include <new>
#include <stop_token>
#include <thread>
#include <utility>

#include "kube/text.hpp"

namespace reconq::detail::kube {
namespace {

constexpr long kConnectSeconds = 30;
constexpr long kKeepAliveSeconds = 15;
constexpr long kReceiveBufferBytes = 64L << 10U;
// CURLOPT_QUICK_EXIT, of libcurl 7.87, and CURLMOPT_QUICK_EXIT, which takes over from it in 8.20.
// They are given by number, since the library that runs may be newer than its headers were.
constexpr auto kQuickExit = static_cast<CURLoption>(CURLOPTTYPE_LONG + 322);
constexpr auto kMultiQuickExit = static_cast<CURLMoption>(CURLOPTTYPE_LONG + 21);

/// Some builds of libcurl leave writes to their TLS library, which raises SIGPIPE.
class HeldSigpipe {
 public:
  HeldSigpipe() noexcept {
    sigemptyset(&pipe_);
    sigaddset(&pipe_, SIGPIPE);
    sigset_t before;
    held_ = pthread_sigmask(SIG_BLOCK, &pipe_, &before) == 0 && sigismember(&before, SIGPIPE) == 0;
  }
  HeldSigpipe(const HeldSigpipe&) = delete;
  HeldSigpipe& operator=(const HeldSigpipe&) = delete;
  ~HeldSigpipe() {
    if (!held_) return;
    const timespec no_wait{};
    sigtimedwait(&pipe_, nullptr, &no_wait);
    pthread_sigmask(SIG_UNBLOCK, &pipe_, nullptr);
  }

 private:
  sigset_t pipe_{};
  bool held_ = false;
};

void append_line(std::unique_ptr<curl_slist, void (*)(curl_slist*)>& list,
                 const std::string& line) {
  curl_slist* head = curl_slist_append(list.get(), line.c_str());
  if (head == nullptr) throw std::bad_alloc();
  if (!list) list.reset(head);
}

int begin_lookup(void* /*unused*/, void* /*unused*/, void* held_by_lookup) {
  *static_cast<bool*>(held_by_lookup) = true;
  return 0;
}

curl_socket_t open_private_socket(void* held_by_lookup, curlsocktype /*unused*/,
                                  curl_sockaddr* to) {
  *static_cast<bool*>(held_by_lookup) = false;
  return socket(to->family, to->socktype | SOCK_CLOEXEC, to->protocol);
}

std::string_view tls_library() noexcept {
  const char* name = curl_version_info(CURLVERSION_NOW)->ssl_version;
  return name != nullptr ? name : "no TLS";
}

[[noreturn]] void refuse_tls_library(std::string_view what) {
  throw Error(concat({"reconq: a libcurl that is built with ", tls_library(), " cannot be given ",
                      what, "; use one that is built with OpenSSL"}),
              Error::Kind::bad_config);
}

Error::Kind kind_for_curl(CURLcode code) {
  switch (code) {
    case CURLE_OPERATION_TIMEDOUT:
      return Error::Kind::timeout;
    case CURLE_SSL_CERTPROBLEM:
    case CURLE_BAD_FUNCTION_ARGUMENT:  // Newer versions' code for a key that cannot be used.
      return Error::Kind::credentials;
    case CURLE_SSL_CACERT_BADFILE:
    case CURLE_URL_MALFORMAT:
      return Error::Kind::bad_config;
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_WEIRD_SERVER_REPLY:
    case CURLE_BAD_CONTENT_ENCODING:
      return Error::Kind::bad_reply;
    default:
      return Error::Kind::connection;
  }
}

}  // namespace

Connection::Connection(const ClusterConfig& cluster, std::vector<std::string> headers)
    : cluster_(cluster), fixed_headers_(std::move(headers)) {
  // curl_global_cleanup is never called, since the program may use libcurl too.
  static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  if (started == CURLE_OK) {
    multi_.reset(curl_multi_init());
    easy_.reset(curl_easy_init());
  }
  if (!multi_ || !easy_) throw Error("reconq: libcurl cannot start", Error::Kind::connection);
  configure();
}

Connection::~Connection() {
  if (held_by_lookup_)
    curl_easy_setopt(easy_.get(), CURLOPT_ERRORBUFFER, static_cast<char*>(nullptr));
  auto clean_up = [easy = std::move(easy_), multi = std::move(multi_)]() mutable {
    const HeldSigpipe held;
    easy.reset();
    multi.reset();
  };
  if (!held_by_lookup_) {
    clean_up();
    return;
  }
  try {
    std::thread(std::move(clean_up)).detach();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): this thread has then waited.
  }
}

template <class Value>
void Connection::set(CURLoption option, Value value) {
  const CURLcode code = curl_easy_setopt(easy_.get(), option, value);
  if (code == CURLE_OK) return;
  if (option == CURLOPT_CAINFO_BLOB && code == CURLE_NOT_BUILT_IN) {
    refuse_tls_library("a certificate authority");
  }
  throw Error(concat({"reconq: libcurl refuses its option ", std::to_string(option), ": ",
                      curl_easy_strerror(code)}),
              Error::Kind::connection);
}

void Connection::set_pem(CURLoption option, const std::string& pem) {
  curl_blob blob{.data = const_cast<char*>(pem.data()), .len = pem.size(), .flags = CURL_BLOB_COPY};
  set(option, pem.empty() ? nullptr : &blob);
}

void Connection::configure() {
  curl_multi_setopt(multi_.get(), CURLMOPT_MAXCONNECTS, 1L);
  // A request that is cancelled or times out does not wait for its name lookup.
  curl_multi_setopt(multi_.get(), kMultiQuickExit, 1L);
  if (curl_easy_setopt(easy_.get(), kQuickExit, 1L) != CURLE_OK) {
    set(CURLOPT_RESOLVER_START_FUNCTION, &begin_lookup);
    set(CURLOPT_RESOLVER_START_DATA, static_cast<void*>(&held_by_lookup_));
  }
  set(CURLOPT_ERRORBUFFER, error_.data());
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
#if LIBCURL_VERSION_NUM >= 0x075500
  set(CURLOPT_PROTOCOLS_STR, "http,https");
#else
  set(CURLOPT_PROTOCOLS, long{CURLPROTO_HTTP | CURLPROTO_HTTPS});
#endif
  set(CURLOPT_PATH_AS_IS, 1L);
  set(CURLOPT_OPENSOCKETFUNCTION, &open_private_socket);
  set(CURLOPT_OPENSOCKETDATA, static_cast<void*>(&held_by_lookup_));
  set(CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
  set(CURLOPT_TCP_KEEPALIVE, 1L);
  set(CURLOPT_TCP_KEEPIDLE, kKeepAliveSeconds);
  set(CURLOPT_TCP_KEEPINTVL, kKeepAliveSeconds);
  set(CURLOPT_BUFFERSIZE, kReceiveBufferBytes);
  if (cluster_.compress) set(CURLOPT_ACCEPT_ENCODING, "gzip");
  // Both are set even when empty, so that libcurl does not read the environment.
  set(CURLOPT_PROXY, cluster_.proxy.c_str());
  set(CURLOPT_NOPROXY, "");
  set(CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
  set(CURLOPT_HEADERFUNCTION, &Exchange::receive<&Exchange::header>);
  set(CURLOPT_WRITEFUNCTION, &Exchange::receive<&Exchange::data>);
  set(CURLOPT_READFUNCTION, &Exchange::send);
  set(CURLOPT_SEEKFUNCTION, &Exchange::rewind);

  set(CURLOPT_SSLVERSION, long{CURL_SSLVERSION_TLSv1_2});
  set(CURLOPT_SSL_VERIFYPEER, cluster_.insecure ? 0L : 1L);
  set(CURLOPT_SSL_VERIFYHOST, cluster_.insecure ? 0L : 2L);
  if (!cluster_.authority.value.empty()) {
    // Each request's CURLOPT_CAINFO_BLOB overrides the system's file, but not its directory. For a
    // null directory libcurl 8.21 and 8.22 take the system's, so this names one that can hold
    // nothing. It fails only where the TLS library has no such directory.
    curl_easy_setopt(easy_.get(), CURLOPT_CAPATH, "/dev/null");
    set(CURLOPT_CAINFO, static_cast<const char*>(nullptr));
  }

  const ServerAddress& address = cluster_.address;
  std::string host = address.host;
  if (const std::string& name = cluster_.tls_server_name; !name.empty()) {
    // libcurl checks the name that is in the URL.
    host = name.find(':') == std::string::npos ? name : concat({"[", name, "]"});
    append_line(route_, concat({"::", address.host, ":", address.port}));
    set(CURLOPT_CONNECT_TO, route_.get());
    fixed_headers_.push_back(concat({"Host: ", address.host, ":", address.port}));
  }
  origin_ = concat({address.tls ? "https://" : "http://", host, ":", address.port, address.prefix});
}

void Connection::prepare(Exchange& exchange, const Credential& credential,
                         const std::string& authority) {
  const Request& request = exchange.request;
  set(CURLOPT_URL, (origin_ + request.path).c_str());
  headers_.reset();
  for (const std::string& line : fixed_headers_) append_line(headers_, line);
  if (!credential.token.empty()) append_line(headers_, "Authorization: Bearer " + credential.token);
  if (!credential.basic.empty()) append_line(headers_, "Authorization: Basic " + credential.basic);
  if (request.body.empty()) {
    set(CURLOPT_HTTPGET, 1L);
  } else {
    set(CURLOPT_POST, 1L);
    set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
    append_line(headers_, concat({"Content-Type: ", request.content_type}));
    append_line(headers_, "Expect:");
  }
  set(CURLOPT_CUSTOMREQUEST, request.method);
  set(CURLOPT_HTTPHEADER, headers_.get());
  // libcurl reuses no connection that was made with another client certificate or CA bundle.
  if (!authority.empty()) set_pem(CURLOPT_CAINFO_BLOB, authority);
  // With GnuTLS, libcurl takes a certificate's bytes and never sends them.
  if (!credential.certificate.empty() && tls_library().starts_with("GnuTLS")) {
    refuse_tls_library("a client certificate");
  }
  set_pem(CURLOPT_SSLCERT_BLOB, credential.certificate);
  set_pem(CURLOPT_SSLKEY_BLOB, credential.key);
  for (const CURLoption option :
       {CURLOPT_HEADERDATA, CURLOPT_WRITEDATA, CURLOPT_READDATA, CURLOPT_SEEKDATA}) {
    set(option, static_cast<void*>(&exchange));
  }
}

CURLcode Connection::run(Exchange& exchange, const RequestDeadline& deadline) {
  const auto check = [&](CURLMcode code) {
    if (code != CURLM_OK) deadline.fail(Error::Kind::connection, curl_multi_strerror(code));
  };
  const auto remove = [this](CURL* easy) {
    const HeldSigpipe held;
    if (!held_by_lookup_) curl_multi_remove_handle(multi_.get(), easy);
  };
  check(curl_multi_add_handle(multi_.get(), easy_.get()));
  const std::unique_ptr<CURL, decltype(remove)> added(easy_.get(), remove);
  const std::stop_callback wake(deadline.stop, [this] { curl_multi_wakeup(multi_.get()); });
  for (;;) {
    deadline.check("the server");
    int count = 0;
    const std::size_t pieces_before = exchange.pieces;
    {
      const HeldSigpipe held;
      std::size_t pieces = 0;
      do {  // Each turn reads one TLS record.
        pieces = exchange.pieces;
        check(curl_multi_perform(multi_.get(), &count));
      } while (count != 0 && exchange.pieces != pieces);
    }
    if (exchange.thrown) std::rethrow_exception(exchange.thrown);
    if (exchange.pieces != pieces_before) exchange.lull();
    if (const CURLMsg* done = curl_multi_info_read(multi_.get(), &count)) {
      held_by_lookup_ = false;
      const CURLcode code = done->data.result;
      if (code == CURLE_OK) curl_easy_getinfo(easy_.get(), CURLINFO_ACTIVESOCKET, &socket_);
      return code;
    }
    if (RequestDeadline::now() >= exchange.silent_at) {
      deadline.fail(Error::Kind::timeout,
                    concat({"the server was silent for ",
                            std::to_string(exchange.request.max_silence / 1'000'000), " ms"}));
    }
    check(curl_multi_poll(multi_.get(), nullptr, 0, deadline.milliseconds_until(exchange.silent_at),
                          nullptr));
  }
}

HttpReply Connection::exchange(const Request& request, const Credential& credential,
                               const std::string& authority, const RequestDeadline& deadline,
                               const ReplyHandlers& handlers) {
  socket_ = CURL_SOCKET_BAD;
  error_[0] = '\0';
  Exchange state{.request = request, .deadline = deadline, .handlers = handlers};
  prepare(state, credential, authority);
  const CURLcode code = run(state, deadline);
  HttpReply& reply = state.reply;
  if (state.in_body && !state.succeeding()) {
    // The HTTP status is more useful than an error in reading the body, so keep the status.
    if (code != CURLE_OK) reply.body.clear();
  } else if (code == CURLE_SEND_FAIL_REWIND || (code == CURLE_OK && !state.in_body)) {
    reply.failure = "the connection closed with no whole reply";
  } else if (code != CURLE_OK) {
    reply.failure = error_[0] != '\0' ? error_.data() : curl_easy_strerror(code);
    reply.kind = kind_for_curl(code);
    // OpenSSL's message is unhelpful when the CA has the right name but another key, as happens
    // after a cluster is recreated.
    if (code == CURLE_SSL_CONNECT_ERROR) {
      reply.failure.insert(0, "the TLS handshake failed (check the certificate authority): ");
    }
  }
  return std::move(reply);
}

bool Connection::reusable() const noexcept {
  // Anything to read on an idle connection, even a TLS alert, means that the server has hung up.
  // Check now, because a write request that failed on it would not be retried.
  pollfd idle{.fd = socket_, .events = POLLIN, .revents = 0};
  return socket_ != CURL_SOCKET_BAD && poll(&idle, 1, 0) == 0;
}

}  // namespace reconq::detail::kube
