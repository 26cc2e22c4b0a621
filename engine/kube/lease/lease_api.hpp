// Reads and writes the Leases of one namespace. Any thread may call it.
#pragma once

#include <chrono>
#include <cstddef>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "kube/access.hpp"

namespace reconq::detail::kube {

/// Returns spec.holderIdentity, which is empty if the Lease is free.
std::string_view holder_of(const Object& lease) noexcept;

/// Formats a Kubernetes MicroTime, which has six fractional digits.
std::string micro_time(std::chrono::system_clock::time_point time);

/// `lease` with these members of its spec changed, given as JSON with no braces.
Object with_spec(const Object& lease, const std::string& members);

/// Throws Conflict for a Lease that this replica thought it held.
[[noreturn]] void throw_lost(const std::string& name);

class LeaseApi {
 public:
  LeaseApi(Client client, std::string namespace_name, Duration timeout);

  /// A Lease that does not exist yet. `metadata` has further members, each after a comma.
  [[nodiscard]] Object blank(std::string_view name, const std::string& metadata = {}) const;

  [[nodiscard]] std::optional<Object> get(std::string_view name, const std::stop_token& stop) const;
  /// The timeout grows with the number of pages that `buckets` and their members may fill.
  [[nodiscard]] std::vector<Object> list(const std::string& labels, std::size_t buckets,
                                         const std::stop_token& stop) const;
  /// Creates the Lease if it came from blank(), and otherwise updates it. Returns nullopt if
  /// another write came first.
  std::optional<Object> compare_and_swap(const Object& lease, const std::stop_token& stop) const;
  /// Deletes the Lease, unless it has changed since it was read.
  void remove(const Object& lease, const std::stop_token& stop) const;

 private:
  Client client_;
  Resource resource_{"coordination.k8s.io/v1", "leases"};
  std::string namespace_;
  Duration timeout_;
};

}  // namespace reconq::detail::kube
