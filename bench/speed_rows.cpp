// reconq's timed workloads. The peers mirror them; docs/benchmarks.md gives the method.
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <vector>

#include <reconq/queue.hpp>

#include "checks.hpp"
#include "inputs.hpp"
#include "queue_steps.hpp"
#include "reconq_subject.hpp"
#include "rows.hpp"
#include "shared_workloads.hpp"
#include "timing.hpp"

namespace reconq::bench {
namespace {

template <class Keys>
Measurement cycle_batch() {
  const Keys keys(in_order(kKeyCount));
  QueueFor<Keys> queue;

  Tally got;
  const auto elapsed = timed([&] {
    add_in_batches(queue, keys);
    got = take_ready_in_batches(queue);
  });
  check_each_once(got, keys);
  check_count("keys left", queue.stats().tracked_keys, 0);
  return speed(elapsed, kKeyCount, keys.digest());
}

template <class Keys>
Measurement arm(std::size_t count) {
  const Keys keys(in_order(count));
  const std::vector<std::chrono::nanoseconds> delays = arm_delays(count);
  QueueFor<Keys> queue;

  std::size_t early = 0;
  const auto elapsed = timed([&] {
    for (std::size_t i = 0; i < count; ++i) queue.add_after(keys[i], delays[i]);
    early = absorb<Keys>(queue);
  });
  // Not the delayed gauge: on a slow machine, keys are falling due by now.
  check_count("armed keys", early + queue.stats().tracked_keys, count);

  Digest inputs = keys.digest();
  for (const auto delay : delays) inputs.add(static_cast<std::uint64_t>(delay.count()));
  return speed(elapsed, count, inputs);
}

template <class Keys>
void add_speed_rows_for() {
  add_shared_rows<Reconq, Keys>("");
  add_row("cycle-1M-batch", Keys::kName, cycle_batch<Keys>);
  add_row("arm", Keys::kName, [] { return arm<Keys>(kKeyCount); });
  add_row("arm-10M", Keys::kName, [] { return arm<Keys>(10 * kKeyCount); });
}

}  // namespace

void add_speed_rows() {
  add_speed_rows_for<IntegerKeys>();
  add_speed_rows_for<StringKeys>();
}

}  // namespace reconq::bench
