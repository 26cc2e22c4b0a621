#pragma once

#include <chrono>
#include <exception>
#include <functional>
#include <string>

#include <reconq/duration.hpp>

namespace reconq::kube {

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

  /// Both run on the threads that keep the leases, so they must be quick. Their exceptions are
  /// ignored. The first tells that what this replica holds has changed.
  std::function<void()> on_change{};
  std::function<void(const std::exception&)> on_error{};
  /// A run that was told to stop is still going, halfway from the renew deadline to the end of the
  /// lease. Only the end of the process can stop it now, so the default is std::terminate.
  std::function<void()> on_overrun{};
};

}  // namespace reconq::kube
