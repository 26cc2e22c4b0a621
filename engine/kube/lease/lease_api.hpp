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

/// Empty if it is free.
std::string_view holder_of(const Object& lease) noexcept;

/// As a Lease wants it, with six digits of fraction.
std::string micro_time(std::chrono::system_clock::time_point time);

/// `lease` with these members of its spec changed, given as JSON with no braces.
Object with_spec(const Object& lease, const std::string& members);

/// For a Lease that this replica took to be its own.
[[noreturn]] void throw_lost(const std::string& name);

class LeaseApi {
 public:
  LeaseApi(Client client, std::string namespace_name, Duration timeout);

  /// A Lease that does not exist yet. `metadata` has further members, each after a comma.
  [[nodiscard]] Object blank(std::string_view name, const std::string& metadata = {}) const;

  [[nodiscard]] std::optional<Object> get(std::string_view name, const std::stop_token& stop) const;
  /// It has more time if `buckets` and their members may fill several pages.
  [[nodiscard]] std::vector<Object> list(const std::string& labels, std::size_t buckets,
                                         const std::stop_token& stop) const;
  /// Creates a blank one, and updates any other. Returns nothing if another write got in first.
  std::optional<Object> compare_and_swap(const Object& lease, const std::stop_token& stop) const;
  /// Unless it has changed.
  void remove(const Object& lease, const std::stop_token& stop) const;

 private:
  Client client_;
  Resource resource_{"coordination.k8s.io/v1", "leases"};
  std::string namespace_;
  Duration timeout_;
};

}  // namespace reconq::detail::kube
