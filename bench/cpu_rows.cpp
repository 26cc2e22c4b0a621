// The workloads that measure CPU time. The peers mirror them; docs/benchmarks.md gives the method.
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <thread>

#include <reconq/controller.hpp>

#include "checks.hpp"
#include "inputs.hpp"
#include "queue_steps.hpp"
#include "reconq_rows.hpp"
#include "reconq_subject.hpp"
#include "rows.hpp"
#include "threads.hpp"
#include "timing.hpp"

namespace reconq::bench {
namespace {

using namespace std::chrono_literals;

template <class Keys>
Measurement retry_storm(std::size_t workers) {
  constexpr std::uint32_t kFailures = 3;
  const Keys keys(in_order(200'000));
  WorkerTallies successes(workers);
  Controller<typename Keys::Key> controller(
      [&](const auto& key, Context& context) {
        if (context.failures() < kFailures) return Result::retry();
        successes.mine().add(key);
        return Result::done();
      },
      {.workers = workers, .queue = {.backoff = Backoff::exponential(1ms, 1000s)}});
  controller.start();

  const CpuGauge cpu;
  add_all(controller, keys);
  check_finished(controller.wait_idle(1min));
  const double cpu_seconds = cpu.cpu_seconds();
  const auto elapsed = cpu.elapsed();

  controller.shutdown(Shutdown::finish_running, 1min);
  check_each_once(successes.total(), keys);
  check_count("runs", controller.stats().runs, (kFailures + 1) * keys.size());
  return {elapsed, {{"cpu_s", cpu_seconds}, {"inputs", keys.digest().figure()}}};
}

template <class Keys>
Measurement idle() {
  const Keys keys(in_order(5 * kKeyCount));
  QueueFor<Keys> queue;
  for (std::size_t i = 0; i < keys.size(); ++i) queue.add_after(keys[i], 1h);
  absorb<Keys>(queue);
  std::this_thread::sleep_for(3s);

  const CpuGauge cpu;
  std::this_thread::sleep_for(5s);
  const double cpu_percent = cpu.percent();
  const auto elapsed = cpu.elapsed();

  check_count("delayed keys", queue.stats().delayed, keys.size());
  return {elapsed, {{"cpu_percent", cpu_percent}, {"inputs", keys.digest().figure()}}};
}

template <class Keys>
void add_cpu_rows_for() {
  add_row("retry-storm", Keys::kName, [] { return retry_storm<Keys>(2); });
  add_row("retry-storm-64", Keys::kName, [] { return retry_storm<Keys>(64); });
  add_row("idle", Keys::kName, idle<Keys>);
}

}  // namespace

void add_cpu_rows() {
  add_cpu_rows_for<IntegerKeys>();
  add_cpu_rows_for<StringKeys>();
}

}  // namespace reconq::bench
