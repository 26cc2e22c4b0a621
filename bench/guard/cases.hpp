// The hot paths. An operation is one key's passage through the measured part.
//
// Every queue is on a ManualClock, so it has no thread of its own and all its work is counted.
#pragma once

#include <chrono>
#include <cstddef>
#include <vector>

#include <reconq/controller.hpp>

#include "checks.hpp"
#include "inputs.hpp"
#include "meter.hpp"
#include "placements.hpp"
#include "queue_steps.hpp"

namespace reconq::bench {

/// Runs `round` once to warm the queue, and then measures it. It returns the keys that came out.
void measure_warm(Meter& meter, const auto& keys, const auto& round) {
  constexpr std::size_t kRounds = 4;
  Tally got = round();
  meter.measure(kRounds * keys.size(), [&] {
    for (std::size_t i = 0; i < kRounds; ++i) got += round();
  });
  check_each(got, keys, kRounds + 1);
}

/// add, get and done.
template <class Keys>
void warm_cycle(Meter& meter, const Keys& keys) {
  ManualClock clock;
  QueueFor<Keys> queue({.clock = &clock});
  measure_warm(meter, keys, [&] {
    add_all(queue, keys);
    return take_ready(queue);
  });
}

/// add at one of three priorities, get and done.
template <class Keys>
void priority_cycle(Meter& meter, const Keys& keys) {
  const Placements placements(keys.size());
  ManualClock clock;
  QueueFor<Keys> queue({.clock = &clock});
  measure_warm(meter, keys, [&] {
    for (std::size_t i = 0; i < keys.size(); ++i) {
      queue.add(keys[i], {.priority = placements.priority(i)});
    }
    return take_ready(queue);
  });
}

/// The same over 1,000 tenants. They go idle in each round, so their coming and going is counted.
template <class Keys>
void tenant_cycle(Meter& meter, const Keys& keys) {
  const Placements placements(keys.size());
  ManualClock clock;
  QueueFor<Keys> queue({.clock = &clock});
  measure_warm(meter, keys, [&] {
    for (std::size_t i = 0; i < keys.size(); ++i) queue.add(keys[i], placements[i]);
    return take_ready(queue);
  });
}

/// As warm_cycle, with QueueOptions::measure_times.
template <class Keys>
void timed_cycle(Meter& meter, const Keys& keys) {
  ManualClock clock;
  QueueFor<Keys> queue({.clock = &clock, .measure_times = true});
  measure_warm(meter, keys, [&] {
    add_all(queue, keys);
    return take_ready(queue);
  });
}

/// add_many, get_many and done.
template <class Keys>
void batch_cycle(Meter& meter, const Keys& keys) {
  ManualClock clock;
  QueueFor<Keys> queue({.clock = &clock});
  measure_warm(meter, keys, [&] {
    add_in_batches(queue, keys);
    return take_ready_in_batches(queue);
  });
}

/// An add of a key that is ready.
template <class Keys>
void duplicate_add(Meter& meter, const Keys& keys) {
  ManualClock clock;
  QueueFor<Keys> queue({.clock = &clock});
  add_all(queue, keys);
  meter.measure(keys.size(), [&] { add_all(queue, keys); });
  check_merged(queue, keys.size());
}

/// An add of a new key, with the growth of an empty queue.
template <class Keys>
void new_key_add(Meter& meter, const Keys& keys) {
  ManualClock clock;
  QueueFor<Keys> queue({.clock = &clock});
  meter.measure(keys.size(), [&] { add_all(queue, keys); });
  check_count("ready keys", queue.size(), keys.size());
}

/// add_after of a new key, 1 to 60 s, and its firing.
template <class Keys>
void delay_and_fire(Meter& meter, const Keys& keys) {
  const std::vector<std::chrono::nanoseconds> delays = arm_delays(keys.size());
  ManualClock clock;
  QueueFor<Keys> queue({.clock = &clock});
  meter.measure(keys.size(), [&] {
    for (std::size_t i = 0; i < keys.size(); ++i) queue.add_after(keys[i], delays[i]);
    for (int step = 0; step < 6; ++step) clock.advance(std::chrono::seconds(10));
  });
  check_count("ready keys", queue.size(), keys.size());
}

/// get, an end with Result::retry, and the firing of the backoff.
template <class Keys>
void retry(Meter& meter, const Keys& keys) {
  ManualClock clock;
  QueueFor<Keys> queue({.clock = &clock});
  add_all(queue, keys);
  measure_warm(meter, keys, [&] {
    Tally got;
    for (std::size_t left = queue.size(); left > 0; --left) {
      auto claim = next_claim(queue);
      got.add(claim.key());
      claim.finish(Result::retry());
    }
    clock.advance(std::chrono::milliseconds(100));  // The last round's backoff is 80 ms.
    return got;
  });
  check_count("ready keys", queue.size(), keys.size());
}

/// add, and a reconcile in Controller::run_ready.
template <class Keys>
void run_ready(Meter& meter, const Keys& keys) {
  ManualClock clock;
  Tally got;
  Controller<typename Keys::Key> controller(
      [&](const auto& key, Context&) {
        got.add(key);
        return Result::done();
      },
      {.queue = {.clock = &clock}});
  measure_warm(meter, keys, [&] {
    got = {};
    add_all(controller, keys);
    controller.run_ready();
    return got;
  });
}

}  // namespace reconq::bench
