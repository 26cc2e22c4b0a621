// The private parts of public classes that reconq's other components need.
#pragma once

#include <string_view>

namespace reconq::detail {

struct Access {
  /// Of a Queue, a Controller or a Dispatcher.
  static const auto& core(const auto& subject) noexcept { return subject.core_; }
  /// Of a kube::LeaderElection.
  static const auto& weak_target(const auto& election) noexcept { return election.weak_target_; }
  /// What the copies of a kube::Client share.
  static const auto& transport(const auto& client) noexcept { return client.transport_; }

  static void manage(auto& controller, std::string_view name) { controller.core_.manage(name); }

  static const auto& key_traits(const auto& queue) noexcept { return queue.traits_; }

  /// `admit` takes a key and a Context. If it returns a Result, the run ends at once with that.
  /// Throws std::logic_error if the controller has started, or has one already.
  static void admit_by(auto& controller, const auto& admit) {
    controller.user_.admit_by(admit, controller.running_workers() != 0);
  }
};

}  // namespace reconq::detail
