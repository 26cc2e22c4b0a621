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
  void run(const Lease& started) noexcept;

  /// Whether this thread is inside a Runner of `engine`, and so must not wait for its runs.
  static bool inside(const Engine& engine) noexcept;

 private:
  Result reconcile(const Lease& lease);

  Engine& engine_;
  Reconciler& reconciler_;
  std::stop_token stop_;
  const Runner* outer_;  // A reconciler may call run_ready, on any controller.
};

/// Gives an integer key's lease the storage that Reconciler needs.
struct StoredLease : Lease {
  explicit StoredLease(const Lease& lease) noexcept : Lease(lease) {
    if (key == nullptr) key = storage.data();
  }
  StoredLease(const StoredLease&) = delete;
  StoredLease& operator=(const StoredLease&) = delete;
  ~StoredLease() = default;

  alignas(std::uint64_t) std::array<std::byte, sizeof(std::uint64_t)> storage{};
};

}  // namespace reconq::detail
