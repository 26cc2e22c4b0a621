// The timed workloads. peers/go/speed.go mirrors them; docs/benchmarks.md gives the method.
#include <atomic>
#include <chrono>
#include <cstddef>
#include <latch>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include <reconq/controller.hpp>

#include "checks.hpp"
#include "inputs.hpp"
#include "queue_steps.hpp"
#include "rows.hpp"

namespace reconq::bench {
namespace {

using Clock = std::chrono::steady_clock;

Clock::duration timed(const auto& work) {
  const Clock::time_point start = Clock::now();
  work();
  return Clock::now() - start;
}

Measurement speed(Clock::duration elapsed, const Digest& inputs) {
  const double nanoseconds = std::chrono::duration<double, std::nano>(elapsed).count();
  return {elapsed, {{"ns_per_key", nanoseconds / kKeyCount}, {"inputs", inputs.figure()}}};
}

template <class Keys>
Measurement cycle() {
  const Keys keys(in_order(kKeyCount));
  QueueFor<Keys> queue;

  Tally got;
  const auto elapsed = timed([&] {
    add_all(queue, keys);
    got = take_ready(queue);
  });
  check_each_once(got, keys);
  check_count("keys left", queue.stats().tracked_keys, 0);
  return speed(elapsed, keys.digest());
}

template <class Keys>
Measurement duplicate() {
  const Keys keys(in_order(kKeyCount));
  const Keys again(shuffled(kKeyCount));
  QueueFor<Keys> queue;
  add_all(queue, keys);

  const auto elapsed = timed([&] { add_all(queue, again); });
  check_count("merged adds", queue.stats().merged, kKeyCount);
  check_each_once(take_ready(queue), keys);
  return speed(elapsed, again.digest());
}

// A tally for each worker, so that counting shares no cache line. Workers end with their
// Controller, so no thread ever meets two of these.
class WorkerTallies {
 public:
  explicit WorkerTallies(std::size_t workers) : slots_(workers) {}

  Tally& mine() {
    thread_local Tally* tally = nullptr;
    if (tally == nullptr) tally = &slots_.at(taken_.fetch_add(1)).tally;
    return *tally;
  }

  [[nodiscard]] Tally total() const noexcept {
    Tally total;
    for (const Slot& slot : slots_) {
      total.count += slot.tally.count;
      total.sum += slot.tally.sum;
    }
    return total;
  }

 private:
  struct alignas(128) Slot {
    Tally tally;
  };

  std::vector<Slot> slots_;
  std::atomic<std::size_t> taken_ = 0;
};

template <class Keys>
Measurement pipeline(std::size_t threads) {
  const Keys keys(in_order(kKeyCount));
  WorkerTallies tallies(threads);
  Controller<typename Keys::Key> controller(
      [&](const auto& key, Context&) {
        tallies.mine().add(key);
        return Result::done();
      },
      {.workers = threads});
  controller.start();

  std::latch start(1);
  std::vector<std::thread> producers;
  producers.reserve(threads);
  for (std::size_t thread = 0; thread < threads; ++thread) {
    producers.emplace_back([&, thread] {
      start.wait();
      const std::size_t end = kKeyCount * (thread + 1) / threads;
      for (std::size_t i = kKeyCount * thread / threads; i < end; ++i) controller.add(keys[i]);
    });
  }

  const auto elapsed = timed([&] {
    start.count_down();
    for (std::thread& producer : producers) producer.join();
    if (!controller.wait_settled(std::chrono::minutes(1))) {
      throw std::runtime_error("the workers did not finish in a minute");
    }
  });
  controller.shutdown(Shutdown::finish_running, std::chrono::minutes(1));
  check_each_once(tallies.total(), keys);
  return speed(elapsed, keys.digest());
}

template <class Keys>
Measurement arm() {
  const Keys keys(in_order(kKeyCount));
  const std::vector<std::chrono::nanoseconds> delays = arm_delays(kKeyCount);
  QueueFor<Keys> queue;

  std::size_t early = 0;
  const auto elapsed = timed([&] {
    for (std::size_t i = 0; i < kKeyCount; ++i) queue.add_after(keys[i], delays[i]);
    early = absorb<Keys>(queue);
  });
  // Not the delayed gauge: on a slow machine, keys are falling due by now.
  check_count("armed keys", early + queue.stats().tracked_keys, kKeyCount);

  Digest inputs = keys.digest();
  for (const auto delay : delays) inputs.add(static_cast<std::uint64_t>(delay.count()));
  return speed(elapsed, inputs);
}

template <class Keys>
void add_rows() {
  add_row("cycle-1M", Keys::kName, cycle<Keys>);
  add_row("duplicate", Keys::kName, duplicate<Keys>);
  for (const std::size_t threads : {1U, 2U, 4U}) {
    const std::string count = std::to_string(threads);
    add_row(std::string("pipeline-").append(count).append("+").append(count), Keys::kName,
            [threads] { return pipeline<Keys>(threads); });
  }
  add_row("arm", Keys::kName, arm<Keys>);
}

}  // namespace

void add_speed_rows() {
  add_rows<IntegerKeys>();
  add_rows<StringKeys>();
}

}  // namespace reconq::bench
