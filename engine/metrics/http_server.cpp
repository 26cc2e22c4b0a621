#include "metrics/http_server.hpp"

#include <microhttpd.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <cstdarg>
#include <cstdio>
#include <exception>
#include <stdexcept>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include <reconq/detail/log.hpp>

static_assert(MHD_VERSION >= 0x00097100, "reconq::prometheus needs libmicrohttpd 0.9.71 or later");

namespace reconq::detail {
namespace {

constexpr unsigned kIdleSeconds = 30;
constexpr std::chrono::milliseconds kAcceptBackoff{100};

using Message = std::array<char, 256>;

// Set while this thread starts a server: libmicrohttpd tells only its logger why it could not.
thread_local Message* start_error = nullptr;

MHD_Result send_reply(MHD_Connection* connection, HttpReply reply) noexcept {
  const std::unique_ptr<MHD_Response, decltype(&MHD_destroy_response)> response(
      MHD_create_response_from_buffer(reply.body.size(), reply.body.data(), MHD_RESPMEM_MUST_COPY),
      MHD_destroy_response);
  if (!response) return MHD_NO;
  for (const auto& [name, value] : {std::pair{"Content-Type", reply.content_type},
                                    {"Allow", "GET, HEAD"},
                                    {"Connection", "close"}}) {
    if (MHD_add_response_header(response.get(), name, value) == MHD_NO) return MHD_NO;
  }
  return MHD_queue_response(connection, reply.status, response.get());
}

}  // namespace

class HttpServer::Impl {
 public:
  Impl(std::string name, const Endpoint& endpoint, Pages pages)
      : name_(std::move(name)), pages_(std::move(pages)) {
    connections_.reserve(kMaxConnections + 1);
    // Not epoll: when exactly 128 sockets are ready, 0.9.75 waits for another before it serves
    // them.
    unsigned flags = MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC | MHD_USE_ERROR_LOG;
    if (endpoint.is_v6()) flags |= MHD_USE_DUAL_STACK;
    Message why{};
    start_error = &why;
    daemon_.reset(MHD_start_daemon(flags, endpoint.port(), nullptr, nullptr, on_request, this,  //
                                   MHD_OPTION_EXTERNAL_LOGGER, on_message, this,                //
                                   MHD_OPTION_SOCK_ADDR, endpoint.socket_address(),             //
                                   MHD_OPTION_NOTIFY_CONNECTION, on_connection, this,           //
                                   MHD_OPTION_CONNECTION_TIMEOUT, kIdleSeconds,                 //
                                   MHD_OPTION_END));
    start_error = nullptr;
    if (!daemon_) {
      throw std::runtime_error("reconq: cannot listen on " + endpoint.text() + ": " + why.data());
    }
    port_ = MHD_get_daemon_info(daemon_.get(), MHD_DAEMON_INFO_BIND_PORT)->port;
  }

  [[nodiscard]] int port() const noexcept { return port_; }

 private:
  static MHD_Result on_request(void* self, MHD_Connection* connection, const char* path,
                               const char* method, const char* /*version*/, const char* /*body*/,
                               std::size_t* /*body_size*/, void** /*state*/) noexcept {
    const Impl& server = *static_cast<Impl*>(self);
    try {
      return send_reply(connection, server.reply_to(method, path));
    } catch (...) {
      log_exception(server.name_, path, "cannot answer", std::current_exception());
      return send_reply(connection, {MHD_HTTP_INTERNAL_SERVER_ERROR});
    }
  }

  // A connection's socket stays open until after its MHD_CONNECTION_NOTIFY_CLOSED.
  static void on_connection(void* self, MHD_Connection* connection, void** /*state*/,
                            MHD_ConnectionNotificationCode event) noexcept {
    Impl& server = *static_cast<Impl*>(self);
    if (event == MHD_CONNECTION_NOTIFY_CLOSED) {
      std::erase(server.connections_, connection);
    } else {
      server.connections_.push_back(connection);
      if (server.connections_.size() > kMaxConnections) server.close_oldest();
    }
  }

  [[gnu::format(printf, 2, 0)]] static void on_message(void* self, const char* format,
                                                       va_list arguments) noexcept {
    const bool out_of_descriptors = errno == EMFILE || errno == ENFILE;
    Message text{};
    static_cast<void>(std::vsnprintf(text.data(), text.size(), format, arguments));
    if (const std::string_view line = text.data(); line.ends_with('\n')) text[line.size() - 1] = 0;
    if (start_error != nullptr) {
      *start_error = text;
      return;
    }
    log(LogLevel::warning, static_cast<Impl*>(self)->name_, {}, text.data());
    // libmicrohttpd would try its accept again at once, and spin until a descriptor is free.
    if (out_of_descriptors) std::this_thread::sleep_for(kAcceptBackoff);
    errno = 0;  // So that the next message does not pause for the same failure.
  }

  [[nodiscard]] HttpReply reply_to(std::string_view method, std::string_view path) const {
    const auto page = pages_.find(path);
    if (page == pages_.end()) return {MHD_HTTP_NOT_FOUND, "not found\n"};
    if (method != "GET" && method != "HEAD") return {MHD_HTTP_METHOD_NOT_ALLOWED};
    return page->second();
  }

  // libmicrohttpd's own limit would stop accepting instead, and leave a probe waiting.
  void close_oldest() noexcept {
    const auto* info = MHD_get_connection_info(connections_[0], MHD_CONNECTION_INFO_CONNECTION_FD);
    ::shutdown(info->connect_fd, SHUT_RDWR);  // The next poll finds it closed, and frees it.
    connections_.erase(connections_.begin());
    log(LogLevel::warning, name_, {}, "too many connections are open, so the oldest was closed");
  }

  const std::string name_;
  const Pages pages_;
  int port_ = 0;
  std::vector<MHD_Connection*> connections_;  // Oldest first. The server's thread owns it.
  // Last, so that the thread has ended before the other members are destroyed.
  std::unique_ptr<MHD_Daemon, decltype(&MHD_stop_daemon)> daemon_{nullptr, MHD_stop_daemon};
};

HttpServer::HttpServer(std::string name, const Endpoint& endpoint, Pages pages)
    : impl_(std::make_unique<Impl>(std::move(name), endpoint, std::move(pages))) {}

HttpServer::~HttpServer() = default;

int HttpServer::port() const noexcept { return impl_->port(); }

}  // namespace reconq::detail
