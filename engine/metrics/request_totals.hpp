// Sums the requests of Kubernetes clients, since their series have no label to tell them apart. Not
// thread-safe.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include <reconq/prometheus.hpp>

namespace reconq::detail {

class RequestTotals {
 public:
  /// By code, host and method.
  using Counts = std::map<std::array<std::string, 3>, std::uint64_t>;

  /// Does nothing if the client, or a copy of it, was already added.
  void add(ClientSubject client);

  /// Counts never decrease, since Prometheus would take that for a restart.
  [[nodiscard]] Counts read();

 private:
  void retire_unused_clients();

  std::vector<ClientSubject> clients_;
  Counts retired_;
};

}  // namespace reconq::detail
