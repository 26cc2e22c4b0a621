// Shares a controller's keys among replicas. Keys hash into buckets, and each is held by a Lease.
//
// Any thread may call any function, but stop() and the destructor wait for runs and hooks, and so
// must not be called from one. It and its controllers may go in either order. No thread starts
// before start(). docs/kube-replicas.md says what a lease cannot promise.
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
  LeaseOptions lease{};
  /// From 1 to 1,024. The first replica fixes it for that name, and one that differs holds nothing.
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
  /// Whenever it gains buckets it adds the keys in them that `all_keys` gives, and those that it
  /// has dropped lately. `all_keys` must stay callable until this or the controller is gone.
  ///
  /// Throws std::logic_error if either has started, or the controller is under a lease.
  template <class Hash>
  void add_controller(Controller<std::string, Hash>& controller,
                      std::function<std::vector<std::string>()> all_keys) {
    add([&](const Admit& admit) { detail::Access::admit_by(controller, admit); },
        {detail::Access::core(controller).weak_target(), std::move(all_keys),
         [&controller](std::string_view key) {
           return controller.add(key, {.priority = Priority::low, .resync = true});
         }});
  }

  /// Joins the replicas, and again after each loss. Throws std::logic_error if already started, and
  /// does nothing after stop.
  void start();

  /// As LeaderElection::stop, for the buckets.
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
