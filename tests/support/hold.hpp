// Stops a thread in the middle of a call, through the test seam.
#pragma once

#include <cstdint>
#include <functional>
#include <latch>
#include <thread>

#include "base/test_seam.hpp"

namespace reconq::detail {

/// Holds a new thread before its `step`th atomic access in `held`, while `others` runs. Returns
/// false if `held` had fewer steps. The thread first runs `warm_up`, whose accesses do not count.
inline bool hold_at(std::uint64_t step, const std::function<void()>& held,
                    const std::function<void()>& others,
                    const std::function<void()>& warm_up = {}) {
  std::latch reached(1);
  std::latch resume(1);
  bool stopped = false;
  std::thread thread([&] {
    const std::function<void()> stop = [&] {
      stopped = true;
      reached.count_down();
      resume.wait();
    };
    if (warm_up) warm_up();
    seam::call_before_access(step, &stop);
    held();
    seam::call_before_access(0, nullptr);
    if (!stopped) reached.count_down();
  });
  reached.wait();
  others();
  resume.count_down();
  thread.join();
  return stopped;
}

}  // namespace reconq::detail
