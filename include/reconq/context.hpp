#pragma once

#include <cstdint>
#include <stop_token>

namespace reconq {

namespace detail {
class RunSlot;
}

/// Why a run's stop token fired. The first cause stands.
enum class StopCause : std::uint8_t { none, shutdown, timeout, superseded, lease_ending };

/// What a reconciler knows about its run. Any thread may use it, until the run ends.
class Context {
 public:
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context() = default;

  /// The key's failure count when this run began: 0 on a first run.
  [[nodiscard]] std::uint32_t failures() const noexcept { return failures_; }

  /// The AddOptions::reasons of the adds that this run serves, and of the failed runs before it.
  [[nodiscard]] std::uint16_t reasons() const noexcept;

  /// Fires when this run should end. Its callbacks may add keys and finish runs, but must not
  /// wait for the controller or advance its clock. One that blocks holds up the add or the shutdown
  /// that fired it, if any, and no timer.
  [[nodiscard]] std::stop_token stop_token() const noexcept;

  [[nodiscard]] StopCause stop_cause() const noexcept;

 private:
  friend class detail::RunSlot;

  explicit Context(detail::RunSlot& slot) noexcept : slot_(slot) {}

  detail::RunSlot& slot_;
  std::uint32_t failures_ = 0;
};

}  // namespace reconq
