// Sums the requests of Kubernetes clients, since their series have no label to tell them apart.
// Plain sequential code.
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

  /// Does nothing for a copy of a client that it has.
  void add(ClientSubject client);

  /// No count ever falls, which Prometheus would take for a restart.
  [[nodiscard]] Counts read();

 private:
  void retire_unused_clients();

  std::vector<ClientSubject> clients_;
  Counts retired_;
};

}  // namespace reconq::detail
