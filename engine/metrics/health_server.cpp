#include <atomic>
#include <memory>

#include <reconq/prometheus.hpp>

#include "metrics/http_server.hpp"

namespace reconq {

struct HealthServer::Impl {
  explicit Impl(const HealthOptions& options)
      : server("health server", {"HealthOptions", options.address, options.port},
               {{"/healthz", ok}, {"/readyz", [this] { return readiness(); }}}) {}

  static detail::HttpReply ok() { return {200, "ok"}; }

  [[nodiscard]] detail::HttpReply readiness() const {
    return ready.load(std::memory_order_relaxed) ? ok() : detail::HttpReply{503, "not ready"};
  }

  std::atomic<bool> ready{false};  // Relaxed: it publishes nothing but itself.
  detail::HttpServer server;
};

HealthServer::HealthServer(const HealthOptions& options) : impl_(std::make_unique<Impl>(options)) {}

HealthServer::~HealthServer() = default;

int HealthServer::port() const noexcept { return impl_->server.port(); }

void HealthServer::set_ready() { impl_->ready.store(true, std::memory_order_relaxed); }

}  // namespace reconq
