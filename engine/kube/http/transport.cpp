#include "kube/http/transport.hpp"

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <utility>
#include <vector>

#include <reconq/detail/log.hpp>

#include "base/sleep.hpp"
#include "kube/config/config.hpp"
#include "kube/config/credential_source.hpp"
#include "kube/http/connection.hpp"
#include "kube/http/request_counter.hpp"
#include "kube/http/test_server.hpp"
#include "kube/http/warning.hpp"
#include "kube/json/packer.hpp"
#include "kube/request_deadline.hpp"
#include "kube/text.hpp"

namespace reconq::detail::kube {
namespace {

constexpr std::size_t kMaxIdleConnections = 25;
constexpr int kMaxResends = 10;
constexpr std::int64_t kMaxRetryAfterSeconds = 600;
constexpr Nanos kLeastPluginLimit = 60'000'000'000;

ClientOptions checked_options(ClientOptions options) {
  const auto require = [](bool met, const char* what) {
    if (!met) throw std::invalid_argument(concat({"reconq: ClientOptions::", what}));
  };
  require(options.timeout > Duration(), "timeout must be positive");
  require(options.max_object_bytes > 0, "max_object_bytes must be positive");
  require(!without_blanks(options.user_agent).empty() && !options.user_agent.starts_with('/') &&
              !has_control_character(options.user_agent),
          "user_agent must start with a name, and have no control characters");
  return options;
}

/// Returns nullopt for an HTTP date, which the API server never sends.
std::optional<std::int64_t> retry_after_header(std::string_view text) {
  if (text.empty() || text.find_first_not_of("0123456789") != std::string_view::npos) {
    return std::nullopt;
  }
  std::int64_t seconds = kMaxRetryAfterSeconds;  // Unchanged on overflow.
  std::from_chars(text.data(), text.data() + text.size(), seconds);
  return seconds;
}

/// What the server said when it refused a request.
struct ServerRefusal {
  int status = 0;
  std::string_view reason{};
  std::string_view message{};
  std::int64_t seconds = -1;  // Negative if it named none.
  bool names_object = false;

  void read(Json details) {
    reason = details["reason"].string().value_or("");
    message = details["message"].string().value_or("");
    names_object = !details["details"]["name"].string().value_or("").empty();
    const std::int64_t asked = details["details"]["retryAfterSeconds"].integer().value_or(0);
    if (asked > 0) seconds = std::max(seconds, asked);
  }

  [[nodiscard]] std::chrono::seconds delay() const {
    return std::chrono::seconds(std::clamp<std::int64_t>(seconds, 0, kMaxRetryAfterSeconds));
  }
};

Object status_in(std::string_view body) {
  try {
    return Object::parse(body);
  } catch (const std::invalid_argument&) {
    return {};
  }
}

}  // namespace

std::string request_label(const Request& request) {
  return concat(
      {request.method, " ", printable(request.path.substr(0, request.path.find('?')), 600)});
}

class Transport::Impl {
 public:
  explicit Impl(const ClientOptions& given)
      : options(checked_options(given)),
        config(options.respond ? test_config() : load_config(options)),
        credentials_(config,
                     std::max<Nanos>(kLeastPluginLimit, options.timeout.nanoseconds().count())) {}

  void stream(const Request& request, const std::function<void(std::string_view)>& on_data) {
    const RequestDeadline deadline{.during = request_label(request),
                                   .stop = request.stop,
                                   .at = RequestDeadline::after(request.timeout)};
    bool renewed = false;
    std::shared_ptr<const Credential> credential = log_in(request, deadline, nullptr);
    for (int resends = 0;;) {
      const HttpReply reply = send(request, *credential, deadline, on_data);
      if (reply.status / 100 == 2) return;

      ServerRefusal refusal{.status = reply.status,
                            .seconds = retry_after_header(reply.retry_after).value_or(-1)};
      // As in client-go, only the header asks for a request to be sent again.
      const bool busy = (reply.status == 429 || reply.status >= 500) && refusal.seconds >= 0;
      const Object status = status_in(reply.body);
      if (reply.status / 100 == 3) {
        refusal.message = "the server redirects it, and no redirect is followed";
      } else if (status.kind() == "Status") {
        refusal.read(status.json());
      } else {
        refusal.message = without_blanks(reply.body);
      }

      if (reply.status == 401 && !std::exchange(renewed, true)) {
        const auto refused = std::exchange(credential, log_in(request, deadline, credential.get()));
        if (!credential->same_as(*refused)) continue;
      }
      const Nanos delay = std::chrono::nanoseconds(refusal.delay()).count();
      const Nanos until = RequestDeadline::after(delay);
      if (!busy || !request.patient || ++resends > kMaxResends || until >= deadline.at ||
          delay > request.max_silence) {
        raise(refusal, deadline.during);
      }
      sleep_unless_stopped(delay, deadline.stop);
      deadline.check("the server");
      credential = log_in(request, deadline, nullptr);
    }
  }

  [[noreturn]] void raise(const ServerRefusal& refusal, std::string_view during) const {
    const int status = refusal.status;
    std::string reason = credentials_.scrub(refusal.reason, 100);
    std::string message =
        concat({"reconq: ", during, ": ",
                status == 0 ? "the server sent an error with no code" : std::to_string(status),
                reason.empty() ? "" : " ", reason, refusal.message.empty() ? "" : ": ",
                credentials_.scrub(refusal.message)});
    if (status == 401 && !config.cluster.address.tls) {
      message += " (no credentials are sent over plain http)";
    }
    const Duration delay = refusal.delay();
    if (status == 403) throw Forbidden(message, status, std::move(reason), delay);
    if (status == 404 && refusal.names_object)
      throw NoSuchObject(message, status, std::move(reason), delay);
    if (status == 404) throw NotFound(message, status, std::move(reason), delay);
    if (status == 409 && reason == "AlreadyExists")
      throw AlreadyExists(message, status, std::move(reason), delay);
    if (status == 409) throw Conflict(message, status, std::move(reason), delay);
    if (status == 0) throw Error(message, Error::Kind::bad_reply);
    throw Error(message, status, std::move(reason), delay);
  }

  const ClientOptions options;
  const Config config;
  RequestCounter counter;

 private:
  /// A connection, and the value of era_ when it was taken.
  using Lent = std::pair<std::unique_ptr<Connection>, std::uint64_t>;

  std::shared_ptr<const Credential> log_in(const Request& request, RequestDeadline deadline,
                                           const Credential* refused) {
    deadline.at = std::min(deadline.at, RequestDeadline::after(request.max_silence));
    try {
      return credentials_.get(deadline, refused);
    } catch (const Error&) {
      counter.add(RequestCounter::kNoReply, request.method);
      throw;
    }
  }

  HttpReply send(const Request& request, const Credential& credential,
                 const RequestDeadline& deadline,
                 const std::function<void(std::string_view)>& on_data) {
    deadline.check("the server");
    auto [connection, era] = options.respond ? Lent() : take();
    bool answered = false;
    const auto on_headers = [&](const HttpReply& reply) {
      answered = true;
      counter.add(reply.status, request.method);
      log_warnings(reply, request, deadline.during);
    };
    try {
      const ReplyHandlers handlers{.on_headers = on_headers, .on_data = on_data};
      if (!connection) return exchange_in_test(options, request, deadline, handlers);
      HttpReply reply =
          connection->exchange(request, credential, credentials_.authority(), deadline, handlers);
      if (!reply.failure.empty()) deadline.fail(reply.kind, credentials_.scrub(reply.failure));
      give_back(connection, era);
      return reply;
    } catch (const Error& error) {
      if (!answered) counter.add(RequestCounter::kNoReply, request.method);
      if (error.kind() == Error::Kind::timeout) distrust_all();
      throw;
    }
  }

  void log_warnings(const HttpReply& reply, const Request& request, std::string_view during) const {
    for (const std::string& header : reply.warnings) {
      for (const std::string& text : warnings_in(header)) {
        log(LogLevel::warning, kLogSource, request.key,
            concat({during, ": the server warns: ", credentials_.scrub(text)}));
      }
    }
  }

  Lent take() {
    for (;;) {
      std::unique_lock lock(mutex_);
      const std::uint64_t era = era_;
      if (idle_.empty()) {
        lock.unlock();
        std::vector<std::string> headers = config.user.impersonation;
        headers.push_back("User-Agent: " + options.user_agent);
        headers.emplace_back("Accept: application/json");
        return {std::make_unique<Connection>(config.cluster, std::move(headers)), era};
      }
      std::unique_ptr<Connection> newest = std::move(idle_.back());
      idle_.pop_back();
      lock.unlock();
      if (newest->reusable()) return {std::move(newest), era};
    }
  }

  /// Returns the connection to the pool. If the pool does not want it, it stays with the caller, to
  /// be closed outside the lock.
  void give_back(std::unique_ptr<Connection>& connection, std::uint64_t era) {
    if (!connection->reusable()) return;
    const std::lock_guard lock(mutex_);
    if (era == era_ && idle_.size() < kMaxIdleConnections) idle_.push_back(std::move(connection));
  }

  /// Called after a timeout. Whatever stalled one connection, such as a lost route, has probably
  /// stalled the others too.
  void distrust_all() {
    std::vector<std::unique_ptr<Connection>> closing;
    const std::lock_guard lock(mutex_);
    ++era_;
    closing.swap(idle_);
  }

  CredentialSource credentials_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Connection>> idle_;
  std::uint64_t era_ = 0;  // Counts timeouts.
};

Transport::Transport(const ClientOptions& options) : impl_(std::make_unique<Impl>(options)) {}

Transport::~Transport() = default;

const ClientOptions& Transport::options() const noexcept { return impl_->options; }

std::string Transport::program() const {
  return options().user_agent.substr(0, options().user_agent.find('/'));
}

const std::string& Transport::default_namespace() const noexcept {
  return impl_->config.default_namespace;
}

std::vector<RequestCount> Transport::request_counts() const {
  return impl_->counter.counts(impl_->config.cluster.address.label);
}

void Transport::stream(const Request& request,
                       const std::function<void(std::string_view)>& on_data) {
  impl_->stream(request, on_data);
}

Object Transport::fetch(const Request& request) {
  const auto bad_reply = [&](std::string_view why) {
    return Error(concat({"reconq: ", request_label(request), ": ", why}), Error::Kind::bad_reply);
  };
  const std::size_t limit = options().max_object_bytes;
  std::string text;
  stream(request, [&](std::string_view piece) {
    if (piece.size() > limit - text.size()) {
      throw bad_reply(
          concat({"the reply is longer than max_object_bytes, ", std::to_string(limit)}));
    }
    text += piece;
  });
  try {
    Packer packer;
    return packer.pack(packer.parse(text));
  } catch (const std::invalid_argument& error) {
    throw bad_reply(concat({"the reply cannot be read: ", error.what()}));
  }
}

void Transport::throw_status(Json status, std::string_view during) const {
  const std::int64_t code = status["code"].integer().value_or(0);
  ServerRefusal refusal{.status = code >= 100 && code <= 999 ? static_cast<int>(code) : 0};
  refusal.read(status);
  impl_->raise(refusal, printable(during));
}

}  // namespace reconq::detail::kube
