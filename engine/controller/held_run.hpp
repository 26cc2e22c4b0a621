#pragma once

#include <span>
#include <utility>

#include <reconq/detail/queue_core.hpp>

namespace reconq::detail {

/// Records, while it exists, that user code on this thread keeps the runs in `handles` from ending.
/// A barrier checks this, so that it never waits for its own caller.
class HeldRun {
 public:
  /// `on_worker` is set if the thread is one of those that start runs.
  HeldRun(const Engine& owner, std::span<const RunHandle> held, bool on_worker) noexcept
      : handles(held),
        occupies_worker(on_worker),
        engine_(&owner),
        outer_(std::exchange(innermost_, this)) {}
  HeldRun(const HeldRun&) = delete;
  HeldRun& operator=(const HeldRun&) = delete;
  ~HeldRun() { innermost_ = outer_; }

  /// Whether this thread holds a run of `engine` for which `matches` is true.
  static bool any_of(const Engine& engine, const auto& matches) noexcept {
    for (const HeldRun* run = innermost_; run != nullptr; run = run->outer_) {
      if (run->engine_ == &engine && matches(*run)) return true;
    }
    return false;
  }

  const std::span<const RunHandle> handles;
  const bool occupies_worker;

 private:
  static inline constinit thread_local const HeldRun* innermost_ = nullptr;

  const Engine* engine_;
  const HeldRun* outer_;  // A reconciler may finish another run, or drive another controller.
};

}  // namespace reconq::detail
