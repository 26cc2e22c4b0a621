#include "controls.hpp"

#include <string>
#include <thread>

#include "common.hpp"

namespace reconq::stress {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kMostBarriers = 4;

std::size_t total(const BarrierStatus& status) {
  return status.pending + status.succeeded + status.failed + status.dropped;
}

void idle(Random& random) {
  std::this_thread::sleep_for(std::chrono::microseconds(random.below(300)));
}

void pause_briefly(Controls& controls, Random& random, bool closing) {
  controls.pause();
  const std::uint64_t runs = controls.runs_started();
  idle(random);
  if (!closing && controls.runs_started() != runs) fail("a run started during a pause");
  if (!closing || random.one_in(2)) controls.resume();
}

// A start time that is stale or not yet written shows as an age beyond that of any round.
void check_longest_run(const Controls& controls, const Plan& plan) {
  const std::chrono::nanoseconds age = controls.longest_run();
  if (age < 0ns || (plan.options.queue.clock == nullptr && age > kWatchdog)) {
    fail("the longest run is " + std::to_string(age.count()) + " ns old");
  }
}

}  // namespace

WatchedBarrier::WatchedBarrier(Controls& controls)
    : barrier_(controls.barrier()), keys_(total(barrier_.status())) {}

void WatchedBarrier::await() const {
  const bool passed = barrier_.wait(kPatience);
  const BarrierStatus status = barrier_.status();
  if (!passed || status.pending != 0) {
    fail("a barrier is left with " + std::to_string(status.pending) + " keys pending");
  }
  if (total(status) != keys_) {
    fail("a barrier over " + std::to_string(keys_) + " keys counts " +
         std::to_string(total(status)));
  }
}

std::vector<WatchedBarrier> operate(Controls& controls, const Plan& plan, std::uint64_t seed,
                                    bool closing, const std::stop_token& stop) {
  const ControllerOptions& options = plan.options;
  std::size_t most_workers = options.max_workers != 0 ? options.max_workers : options.workers + 3;
  if (plan.has_loop()) most_workers = 1;
  std::vector<WatchedBarrier> barriers;
  Random random(seed);
  do {
    const std::uint32_t choice = random.below(4);
    if (choice == 0) {
      pause_briefly(controls, random, closing);
    } else if (choice == 1) {
      controls.set_workers(1 + random.below(most_workers));
    } else if (choice == 2 && barriers.size() < kMostBarriers) {
      barriers.emplace_back(controls);
    } else {
      check_longest_run(controls, plan);
    }
    if (random.one_in(2)) idle(random);
  } while (!stop.stop_requested());
  return barriers;
}

}  // namespace reconq::stress
