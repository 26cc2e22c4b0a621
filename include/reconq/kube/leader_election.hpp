// Leader election: only the replica that holds a Lease runs its controllers. It is compatible with
// client-go's leaderelection, so Go replicas can compete for the same Lease.
//
// Any thread may call any function, but stop() and the destructor wait for runs and hooks, and so
// must not be called from one. The election and its controllers may be destroyed in any order. No
// thread starts before start(). docs/kube-replicas.md says what a lease cannot guarantee.
#pragma once

#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <tuple>

#include <reconq/controller.hpp>
#include <reconq/detail/access.hpp>
#include <reconq/detail/lease_gate.hpp>
#include <reconq/detail/log.hpp>
#include <reconq/detail/weak_target.hpp>
#include <reconq/kube/client.hpp>
#include <reconq/kube/lease_options.hpp>

namespace reconq::kube {

class LeaderElection {
 public:
  /// Bad options throw std::invalid_argument that names the field.
  LeaderElection(const Client& client, const LeaseOptions& options);
  LeaderElection(const LeaderElection&) = delete;
  LeaderElection& operator=(const LeaderElection&) = delete;
  ~LeaderElection();

  /// The controller is paused whenever this replica does not lead, and runs nothing then even in a
  /// drain. Throws std::logic_error if the election or the controller has started, or if the
  /// controller was already added to a LeaderElection or Shards.
  template <class Key, class Hash, class Equal>
  void add_controller(Controller<Key, Hash, Equal>& controller) {
    const detail::SharedWeakTarget line = detail::Access::core(controller).weak_target();
    const auto admit = [gate = gate(), refusal = refusal(), line, &controller](
                           detail::KeyView<Key> key, Context& context) {
      // It is called before the run ends, and so while the key is valid.
      const auto again = [line, &controller, view = std::tuple<detail::KeyView<Key>>(key)] {
        try {
          line->use([&] { controller.add(std::get<0>(view)); });
        } catch (...) {
          detail::log_exception("leader election", detail::key_text(std::get<0>(view)),
                                "a key whose run was stopped could not be added again",
                                std::current_exception());
        }
      };
      return detail::kube::enter(*gate, 0, context, again) ? std::nullopt : std::optional(refusal);
    };
    add([&] { detail::Access::admit_by(controller, admit); },
        [line, &controller](bool leads) {
          line->use([&] { leads ? controller.resume() : controller.pause(); });
        });
  }

  /// Tries to acquire the Lease until stop(), and tries again whenever it is lost. Throws
  /// std::logic_error if already started, and does nothing after stop.
  void start();

  /// Fires the runs' stop tokens, and releases the Lease once they have ended, renewing it until
  /// then. It waits up to lease_duration for that, while the destructor waits without limit, also
  /// for async runs. Shut the controllers down first, to let their runs finish.
  void stop();

  [[nodiscard]] bool is_leader() const;
  [[nodiscard]] const std::string& lease_name() const noexcept;

 private:
  friend struct detail::Access;
  class Impl;

  [[nodiscard]] std::shared_ptr<detail::kube::LeaseGate> gate() const noexcept;
  [[nodiscard]] Result refusal() const noexcept;
  void add(const std::function<void()>& install, std::function<void(bool)> set_leading);

  std::unique_ptr<Impl> impl_;
  const std::shared_ptr<detail::WeakTarget> weak_target_ = std::make_shared<detail::WeakTarget>();
};

}  // namespace reconq::kube
