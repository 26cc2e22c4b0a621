// Operates a controller while its producers add keys.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <stop_token>
#include <vector>

#include <reconq/barrier.hpp>

#include "plan.hpp"

namespace reconq::stress {

/// The calls that only a Controller has.
class Controls {
 public:
  Controls() = default;
  Controls(const Controls&) = delete;
  Controls& operator=(const Controls&) = delete;
  virtual ~Controls() = default;

  virtual void pause() = 0;
  virtual void resume() = 0;
  virtual void set_workers(std::size_t workers) = 0;
  [[nodiscard]] virtual Barrier barrier() = 0;
  [[nodiscard]] virtual std::chrono::nanoseconds longest_run() const = 0;
  [[nodiscard]] virtual std::uint64_t runs_started() const = 0;
};

/// A barrier, and the number of keys that it covered at first.
class WatchedBarrier {
 public:
  explicit WatchedBarrier(Controls& controls);

  /// Fails unless it completes, with each of those keys counted once.
  void await() const;

 private:
  Barrier barrier_;
  std::size_t keys_;
};

/// Makes random calls until `stop`, and returns the barriers that it took. Unless `closing`, which
/// says that a shutdown may overlap it, it leaves the controller running.
std::vector<WatchedBarrier> operate(Controls& controls, const Plan& plan, std::uint64_t seed,
                                    bool closing, const std::stop_token& stop);

}  // namespace reconq::stress
