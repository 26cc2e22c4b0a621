#pragma once

#include <utility>

namespace reconq::detail {

class Engine;

/// While it lives, this thread runs the user's code for `engine`, and so must not wait for its
/// runs.
class InsideRun {
 public:
  explicit InsideRun(const Engine& engine) noexcept
      : engine_(engine), outer_(std::exchange(innermost_, this)) {}
  InsideRun(const InsideRun&) = delete;
  InsideRun& operator=(const InsideRun&) = delete;
  ~InsideRun() { innermost_ = outer_; }

  static bool of(const Engine& engine) noexcept {
    for (const InsideRun* run = innermost_; run != nullptr; run = run->outer_) {
      if (&run->engine_ == &engine) return true;
    }
    return false;
  }

 private:
  static inline constinit thread_local const InsideRun* innermost_ = nullptr;

  const Engine& engine_;
  const InsideRun* outer_;  // A reconciler may call run_ready, on any controller.
};

}  // namespace reconq::detail
