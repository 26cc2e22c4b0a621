// What the runs of a round with outages find when they call their backend.
#pragma once

#include <atomic>
#include <cstdint>

#include "common.hpp"

namespace reconq::stress {

/// It is for plans with outages alone, which keeps its fences out of the other rounds.
class Backend {
 public:
  enum class State : std::uint8_t {
    up,
    down,
    probed,  ///< It is down, and each run that is in flight began during the outage.
  };

  void set(State state) { state_.store(state); }
  [[nodiscard]] std::uint64_t runs_ended() const { return runs_ended_.load(); }

  State begin_run() {
    const State state = state_.load();
    if (state == State::probed && probing_.exchange(true)) fail("two probes are in flight");
    return state;
  }

  void end_run(State found) {
    if (found == State::probed) probing_.store(false);
    runs_ended_.fetch_add(1);
  }

 private:
  std::atomic<State> state_{State::up};
  std::atomic<bool> probing_{false};
  std::atomic<std::uint64_t> runs_ended_{0};
};

}  // namespace reconq::stress
