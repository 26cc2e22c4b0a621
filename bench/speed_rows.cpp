// reconq's timed workloads. The peers mirror them; docs/benchmarks.md gives the method.
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include <reconq/queue.hpp>

#include "checks.hpp"
#include "inputs.hpp"
#include "placements.hpp"
#include "process_memory.hpp"
#include "queue_steps.hpp"
#include "reconq_rows.hpp"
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
Measurement churn() {
  constexpr std::size_t kLive = 100'000;
  constexpr std::size_t kEarly = 10'000'000;
  constexpr std::size_t kTotal = 50'000'000;
  const MemoryGauge memory(kLive);
  QueueFor<Keys> queue;

  Tally added;
  Tally got;
  const auto add_next = [&] {
    const auto key = Keys::make(added.count);
    queue.add(key);
    added.add(key);
  };
  const auto bytes_after = [&](std::size_t total) {
    while (added.count < total) {
      auto claim = next_claim(queue);
      got.add(claim.key());
      claim.done();
      add_next();
    }
    return memory.bytes();
  };

  double early_bytes = 0;
  double late_bytes = 0;
  const auto elapsed = timed([&] {
    while (added.count < kLive) add_next();
    early_bytes = bytes_after(kEarly);
    late_bytes = bytes_after(kTotal);
    got += take_ready(queue);
  });
  check_tally(got, added);
  check_count("keys left", queue.stats().tracked_keys, 0);

  Measurement measurement = speed(elapsed, kTotal, Keys(in_order(kLive)).digest());
  measurement.figures["early_bytes"] = early_bytes;
  measurement.figures["late_bytes"] = late_bytes;
  return measurement;
}

template <class Keys>
void add_speed_rows_for() {
  add_shared_rows<Reconq, Keys>("");
  add_stream_rows<Reconq, Keys>("");
  for_each_pipeline([](const std::string& name, std::size_t threads) {
    add_row(name + "-scheduled", Keys::kName,
            [threads] { return pipeline<Reconq, Keys>(threads, Placements(kKeyCount)); });
  });
  add_row("churn", Keys::kName, churn<Keys>);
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
