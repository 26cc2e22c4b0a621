// The timed workloads that run on reconq and on the baselines alike. docs/benchmarks.md gives the
// method.
//
// A Subject has two static function templates. `keys` is how many distinct keys will come; only the
// floor uses it.
//  * make_queue<Key>(keys) has reconq::Queue's add, get, size and stats().tracked_keys.
//  * make_pool<Key>(keys, workers, visit) starts workers that call `visit` on each key. It has add;
//    settle, which waits until every key has run; and stop, which ends the workers.
#pragma once

#include <algorithm>
#include <cstddef>
#include <string>

#include "checks.hpp"
#include "inputs.hpp"
#include "queue_steps.hpp"
#include "rows.hpp"
#include "streams.hpp"
#include "threads.hpp"
#include "timing.hpp"

namespace reconq::bench {

template <class Subject, class Keys>
Measurement cycle(std::size_t count) {
  const Keys keys(in_order(count));
  const std::size_t rounds = std::max<std::size_t>(1, kKeyCount / count);
  auto queue = Subject::template make_queue<typename Keys::Key>(count);

  Tally got;
  const auto elapsed = timed([&] {
    for (std::size_t round = 0; round < rounds; ++round) {
      add_all(queue, keys);
      got += take_ready(queue);
    }
  });
  check_each(got, keys, rounds);
  check_count("keys left", queue.stats().tracked_keys, 0);
  return speed(elapsed, count * rounds, keys.digest());
}

template <class Subject, class Keys>
Measurement duplicate() {
  const Keys keys(in_order(kKeyCount));
  const Keys again(shuffled(kKeyCount));
  auto queue = Subject::template make_queue<typename Keys::Key>(kKeyCount);
  add_all(queue, keys);

  const auto elapsed = timed([&] { add_all(queue, again); });
  check_merged(queue, kKeyCount);
  check_each_once(take_ready(queue), keys);
  return speed(elapsed, kKeyCount, again.digest());
}

template <class Subject, class Keys>
Measurement hot_key() {
  constexpr std::size_t kThreads = 2;
  constexpr std::size_t kAddsEach = 2'000'000;
  const Keys keys(in_order(1));
  auto queue = Subject::template make_queue<typename Keys::Key>(1);
  queue.add(keys[0]);

  const auto hammer = [&](std::size_t) {
    for (std::size_t i = 0; i < kAddsEach; ++i) queue.add(keys[0]);
  };
  const auto elapsed = timed_producers(kThreads, hammer, [] {});
  check_merged(queue, kThreads * kAddsEach);
  check_each_once(take_ready(queue), keys);
  return speed(elapsed, kThreads * kAddsEach, keys.digest());
}

/// `placements` is nothing, or an object like Placements that gives the options of each add.
template <class Subject, class Keys>
Measurement pipeline(std::size_t threads, const auto&... placements) {
  const Keys keys(in_order(kKeyCount));
  WorkerTallies tallies(threads);
  auto pool = Subject::template make_pool<typename Keys::Key>(
      kKeyCount, threads, [&](const auto& key) { tallies.mine().add(key); });

  const auto produce = [&](std::size_t thread) {
    const std::size_t end = kKeyCount * (thread + 1) / threads;
    for (std::size_t i = kKeyCount * thread / threads; i < end; ++i) {
      pool.add(keys[i], placements[i]...);
    }
  };
  const auto elapsed = timed_producers(threads, produce, [&] { pool.settle(); });
  pool.stop();
  check_each_once(tallies.total(), keys);

  Digest inputs = keys.digest();
  (placements.add_to(inputs), ...);
  return speed(elapsed, kKeyCount, inputs);
}

/// Calls `visit(name, threads)` for each size of pipeline that this machine runs.
void for_each_pipeline(const auto& visit) {
  for (std::size_t threads = 1; threads <= std::max<std::size_t>(4, usable_cores()); threads *= 2) {
    const std::string count = std::to_string(threads);
    visit(std::string("pipeline-").append(count).append("+").append(count), threads);
  }
}

/// One producer adds a stream of events, in which keys repeat, while one worker runs them.
template <class Subject, class Key>
Measurement stream(const KeyLog<Key>& events) {
  KeyLog<Key> runs = events.with_same_room();
  auto pool = Subject::template make_pool<Key>(events.size(), 1,
                                               [&](const auto& key) { runs.append(key); });

  const auto produce = [&](std::size_t) {
    for (std::size_t i = 0; i < events.size(); ++i) pool.add(events[i]);
  };
  const auto elapsed = timed_producers(1, produce, [&] { pool.settle(); });
  pool.stop();
  check_runs(runs, events);
  return speed(elapsed, events.size(), digest_of(events));
}

/// Registers pods and zipf, each with `prefix` before its name.
template <class Subject, class Keys>
void add_stream_rows(const std::string& prefix) {
  add_row(prefix + "pods", Keys::kName, [] { return stream<Subject>(pod_events<Keys>()); });
  add_row(prefix + "zipf", Keys::kName, [] { return stream<Subject>(zipf_events<Keys>()); });
}

/// Registers the rows that run with every kind of key: the cycles up to 1M keys, and the pipelines.
/// Each has `prefix` before its name.
template <class Subject, class Keys>
void add_cycles_and_pipelines(const std::string& prefix) {
  const auto add_cycle = [&](const char* name, std::size_t count) {
    add_row(prefix + name, Keys::kName, [count] { return cycle<Subject, Keys>(count); });
  };
  add_cycle("cycle-1k", 1'000);
  add_cycle("cycle-10k", 10'000);
  add_cycle("cycle-100k", 100'000);
  add_cycle("cycle-1M", kKeyCount);
  for_each_pipeline([&](const std::string& name, std::size_t threads) {
    add_row(prefix + name, Keys::kName, [threads] { return pipeline<Subject, Keys>(threads); });
  });
}

/// Registers those, and cycle-10M, duplicate and hot-key.
template <class Subject, class Keys>
void add_shared_rows(const std::string& prefix) {
  add_cycles_and_pipelines<Subject, Keys>(prefix);
  add_row(prefix + "cycle-10M", Keys::kName, [] { return cycle<Subject, Keys>(10 * kKeyCount); });
  add_row(prefix + "duplicate", Keys::kName, duplicate<Subject, Keys>);
  add_row(prefix + "hot-key", Keys::kName, hot_key<Subject, Keys>);
}

}  // namespace reconq::bench
