// Starts prometheus-cpp's HTTP server.
#pragma once

#include <prometheus/exposer.h>

#include <memory>
#include <string>

namespace reconq::detail {

/// Throws as Metrics::serve does. `options` is the name of the struct that gave the others.
std::unique_ptr<prometheus::Exposer> start_server(const std::string& options,
                                                  const std::string& address, int port);

}  // namespace reconq::detail
