#include <prometheus/registry.h>

#include <memory>

#include <reconq/prometheus.hpp>

#include "metrics/server.hpp"

namespace reconq {

// A path with no series to give answers 200, and one that is not registered 404.
struct HealthServer::Impl {
  std::shared_ptr<prometheus::Registry> nothing = std::make_shared<prometheus::Registry>();
  std::unique_ptr<prometheus::Exposer> server;
  int port = 0;
};

HealthServer::HealthServer(const HealthOptions& options) : impl_(std::make_unique<Impl>()) {
  impl_->server = detail::start_server("HealthOptions", options.address, options.port);
  impl_->server->RegisterCollectable(impl_->nothing, "/healthz");
  impl_->port = impl_->server->GetListeningPorts().at(0);
}

HealthServer::~HealthServer() = default;

int HealthServer::port() const noexcept { return impl_->port; }

void HealthServer::set_ready() { impl_->server->RegisterCollectable(impl_->nothing, "/readyz"); }

}  // namespace reconq
