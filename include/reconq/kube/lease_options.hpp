#pragma once

#include <chrono>
#include <cstddef>
#include <exception>
#include <functional>
#include <string>

#include <reconq/duration.hpp>

namespace reconq::kube {

struct LeaseError {
  /// A kube::Error, or what a function of the user's threw.
  std::exception_ptr exception{};
  /// Its what().
  std::string message{};
};

struct LeaseOptions {
  /// Required, and the same in all replicas.
  std::string name{};
  /// If empty, the client's default.
  std::string namespace_name{};
  /// Names this replica in the Leases. If empty, the host's name and a random number.
  std::string identity{};

  /// Others take over once they have seen no renewal for this long.
  Duration lease_duration = std::chrono::seconds(15);
  /// Runs are stopped this long after the last renewal that succeeded was sent.
  Duration renew_deadline = std::chrono::seconds(10);
  /// Between renewals. A candidate waits 1 to 2.2 times as long between tries.
  Duration retry_period = std::chrono::seconds(2);

  /// Hooks run on the threads that keep the Leases, so they must be quick, and may overlap. Their
  /// exceptions are logged. The first gets how many buckets are held now, or 1 for a leader.
  std::function<void(std::size_t held)> on_change{};
  /// Each failure, and each loss of a Lease. If it is empty, they are logged.
  std::function<void(const LeaseError&)> on_error{};
  /// A run that was told to stop is still going, halfway from the renew deadline to the end of the
  /// lease. Only the end of the process can stop it now, so the default logs that and calls
  /// std::terminate, or std::abort if either blocks. If the hook returns, that run is no longer
  /// followed, and the replica campaigns again.
  std::function<void()> on_overrun{};
};

}  // namespace reconq::kube
