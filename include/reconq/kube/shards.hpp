// Shares a controller's keys among replicas. Keys hash into buckets, and each bucket is held by one
// replica through a Lease.
//
// Any thread may call any function, but stop() and the destructor wait for runs and hooks, and so
// must not be called from one. A Shards and its controllers may be destroyed in any order. No
// thread starts before start(). docs/kube-replicas.md says what a lease cannot guarantee.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <reconq/controller.hpp>
#include <reconq/detail/access.hpp>
#include <reconq/kube/client.hpp>
#include <reconq/kube/lease_options.hpp>

namespace reconq::kube {

struct ShardOptions {
  /// Its `name` names the group of replicas, and may have at most 63 characters.
  LeaseOptions lease{};
  /// The number of buckets, from 1 to 1,024. The first replica fixes it for the group. A replica
  /// that is configured with another number gets no buckets.
  std::size_t buckets = 64;
};

class Shards {
 public:
  /// Bad options throw std::invalid_argument that names the field.
  Shards(const Client& client, const ShardOptions& options);
  Shards(const Shards&) = delete;
  Shards& operator=(const Shards&) = delete;
  ~Shards();

  /// The controller runs only the keys of buckets that this replica holds, and drops the others.
  /// When the replica gains buckets, it adds their keys to the controller: those that `all_keys`
  /// returns, and those that it recently dropped. `all_keys` must stay callable until this or the
  /// controller is gone.
  ///
  /// Throws std::logic_error if this or the controller has started, or if the controller was
  /// already added to a LeaderElection or Shards.
  template <class Hash>
  void add_controller(Controller<std::string, Hash>& controller,
                      std::function<std::vector<std::string>()> all_keys) {
    add([&](const Admit& admit) { detail::Access::admit_by(controller, admit); },
        {detail::Access::core(controller).weak_target(), std::move(all_keys),
         [&controller](std::string_view key) {
           return controller.add(key, {.priority = Priority::low, .resync = true});
         }});
  }

  /// Joins the group of replicas, and rejoins whenever its Lease is lost. Throws std::logic_error
  /// if already started, and does nothing after stop.
  void start();

  /// Stops the runs and releases the buckets, in the same way as LeaderElection::stop.
  void stop();

  [[nodiscard]] std::size_t bucket_of(std::string_view key) const noexcept;
  /// The buckets whose keys may start here now, in order.
  [[nodiscard]] std::vector<std::size_t> held() const;

 private:
  class Impl;

  using Admit = std::function<std::optional<Result>(std::string_view, Context&)>;

  /// Its functions may be called only through the WeakTarget.
  struct Target {
    detail::SharedWeakTarget weak_target;
    std::function<std::vector<std::string>()> all_keys;
    std::function<Added(std::string_view)> add;
  };

  void add(const std::function<void(const Admit&)>& install, Target target);

  std::unique_ptr<Impl> impl_;
};

}  // namespace reconq::kube
