#pragma once

#include <cstdint>
#include <stop_token>

namespace reconq {

namespace detail {
class RunSlot;
}

/// Why a run's stop token fired. If there are several causes, the first is reported.
enum class StopCause : std::uint8_t { none, shutdown, timeout, superseded, lease_ending };

/// What a reconciler knows about its run. Any thread may use it, until the run ends.
class Context {
 public:
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context() = default;

  /// The key's failure count when this run began: 0 on a first run.
  [[nodiscard]] std::uint32_t failures() const noexcept { return failures_; }

  /// The bitwise OR of AddOptions::reasons from the adds that led to this run, and from the failed
  /// runs before it.
  [[nodiscard]] std::uint16_t reasons() const noexcept;

  /// Fires when this run should end. Its callbacks may add keys and finish runs, but must not wait
  /// for the controller or advance its clock. A callback that blocks delays the add or shutdown
  /// that fired the token, but never a timer.
  [[nodiscard]] std::stop_token stop_token() const noexcept;

  [[nodiscard]] StopCause stop_cause() const noexcept;

 private:
  friend class detail::RunSlot;

  explicit Context(detail::RunSlot& slot) noexcept : slot_(slot) {}

  detail::RunSlot& slot_;
  std::uint32_t failures_ = 0;
};

}  // namespace reconq
