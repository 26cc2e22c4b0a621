#pragma once

#include <cstdint>
#include <stop_token>

namespace reconq {

namespace detail {
class Runner;
}

/// What a reconciler knows about its run. Valid until the reconciler returns.
class Context {
 public:
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context() = default;

  /// The key's failure count when this run began: 0 on a first run.
  [[nodiscard]] std::uint32_t failures() const noexcept { return failures_; }

  /// Fires when shutdown wants this run to return.
  [[nodiscard]] std::stop_token stop_token() const noexcept { return *stop_; }

 private:
  friend class detail::Runner;

  Context(std::uint32_t failures, const std::stop_token& stop) noexcept
      : failures_(failures), stop_(&stop) {}

  std::uint32_t failures_;
  const std::stop_token* stop_;
};

}  // namespace reconq
