// Starts prometheus-cpp's HTTP server.
#pragma once

#include <prometheus/exposer.h>

#include <memory>

#include <reconq/prometheus.hpp>

namespace reconq::detail {

/// Throws as Metrics::serve does.
std::unique_ptr<prometheus::Exposer> start_server(const ServeOptions& options);

}  // namespace reconq::detail
