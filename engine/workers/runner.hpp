// Runs the user's code for one key at a time, on the thread that owns this object.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <stop_token>

#include <reconq/detail/controller_core.hpp>

#include "queue/engine.hpp"

namespace reconq::detail {

class Runner {
 public:
  /// `stop` is the token that reconcilers see.
  Runner(Engine& engine, Reconciler& reconciler, std::stop_token stop) noexcept;
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;
  ~Runner();

  /// Reconciles a worker's lease, and ends its run whatever the user's code does.
  void run(Lease& lease) noexcept;

  /// Whether this thread is inside a Runner of `engine`, and so must not wait for its runs.
  static bool inside(const Engine& engine) noexcept;

 private:
  Result reconcile(const Lease& lease) noexcept;

  void call_hook(const auto& hook) noexcept {
    try {
      hook();
    } catch (...) {
      engine_.count(Event::exception);
    }
  }

  Engine& engine_;
  Reconciler& reconciler_;
  std::stop_token stop_;
  const Runner* outer_;  // A reconciler may call run_ready, on any controller.
};

/// While it lives, gives an integer key's lease the storage that Reconciler needs.
class LeaseStorage {
 public:
  explicit LeaseStorage(Lease& lease) noexcept {
    if (lease.key == nullptr) lease.key = bytes_.data();
  }
  LeaseStorage(const LeaseStorage&) = delete;
  LeaseStorage& operator=(const LeaseStorage&) = delete;
  ~LeaseStorage() = default;

 private:
  alignas(std::uint64_t) std::array<std::byte, sizeof(std::uint64_t)> bytes_{};
};

}  // namespace reconq::detail
