// The stop token of one run, and its cause. Any thread may call it. A key's plan points to it for
// superseding adds, so it is freed by retiring it.
#pragma once

#include <stop_token>

#include <reconq/context.hpp>

#include "base/seam.hpp"
#include "memory/memory.hpp"

namespace reconq::detail {

class StopSignal : public Garbage {
 public:
  StopSignal() : Garbage([](Garbage* self) noexcept { delete static_cast<StopSignal*>(self); }) {}

  /// The first caller gets the source, and the others an empty one. It must request the stop once
  /// it holds no lock and no pin, since that runs the user's callbacks.
  [[nodiscard]] std::stop_source trip(StopCause cause) noexcept {
    StopCause none = StopCause::none;
    // Relaxed: the request that follows publishes it to whoever sees the token fire.
    const bool first = cause_.compare_exchange_strong(none, cause, std::memory_order_relaxed,
                                                      std::memory_order_relaxed);
    return first ? source_ : std::stop_source(std::nostopstate);
  }

  [[nodiscard]] std::stop_token token() const noexcept { return source_.get_token(); }

  /// None until the token has fired.
  [[nodiscard]] StopCause cause() const noexcept {
    // Relaxed: as in trip().
    return source_.stop_requested() ? cause_.load(std::memory_order_relaxed) : StopCause::none;
  }

 private:
  std::stop_source source_;
  Atomic<StopCause> cause_{StopCause::none};
};

}  // namespace reconq::detail
