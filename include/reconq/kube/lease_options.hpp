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

/// Options for LeaderElection and Shards. The three durations are those of client-go.
struct LeaseOptions {
  /// The Lease's name. It is required, and must be the same in all replicas.
  std::string name{};
  /// The Lease's namespace. If empty, Client::default_namespace is used.
  std::string namespace_name{};
  /// Names this replica in the Leases, in printable ASCII. If empty, it is the host's name and a
  /// random number.
  std::string identity{};

  /// Others take over once they have seen no renewal for this long. It must be longer than
  /// renew_deadline, and at most a day.
  Duration lease_duration = std::chrono::seconds(15);
  /// Runs are stopped this long after the last renewal that succeeded was sent. It must be over 1.2
  /// times retry_period, plus a second if retry_period is under a second.
  Duration renew_deadline = std::chrono::seconds(10);
  /// The time between renewals. A candidate waits 1 to 2.2 times as long between tries.
  Duration retry_period = std::chrono::seconds(2);

  /// Hooks run on the threads that keep the Leases, so they must be quick, and may overlap. Their
  /// exceptions are logged.
  ///
  /// on_change gets the number of shard buckets that are now held. For leader election, it gets 1
  /// when this replica leads and 0 when it stops.
  std::function<void(std::size_t held)> on_change{};
  /// Called for each failure and each loss of a Lease. If it is unset, they are logged.
  std::function<void(const LeaseError&)> on_error{};
  /// Called if a run that was told to stop is still going halfway from the renew deadline to the
  /// end of the lease. Only the end of the process can stop it now, so the default logs that and
  /// calls std::terminate, or std::abort if either blocks. If the hook returns, the replica stops
  /// tracking that run and tries to acquire the Lease again.
  std::function<void()> on_overrun{};
};

}  // namespace reconq::kube
