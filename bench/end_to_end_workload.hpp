// From a source's event to the run of its key. docs/benchmarks.md gives the method.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <reconq/prometheus.hpp>
#include <reconq/reconq.hpp>

#include "checks.hpp"
#include "inputs.hpp"
#include "pods.hpp"
#include "reconq_subject.hpp"
#include "rows.hpp"
#include "timing.hpp"

namespace reconq::bench {

inline Measurement end_to_end() {
  constexpr std::size_t kObjects = 100'000;
  constexpr std::uint64_t kPasses = 10;
  const std::vector<std::size_t> order = shuffled(kObjects);
  const StringKeys keys(order);
  std::vector<Pods> passes;
  for (std::uint64_t pass = 1; pass <= kPasses; ++pass) passes.push_back(make_pods(order, pass));
  const Pods listed = make_pods(in_order(kObjects), 0);

  const auto source = std::make_shared<PodSource>();
  Informer<std::string, Pod> informer(source);
  std::vector<std::uint64_t> versions(kObjects, kPasses + 1);  // As the reconciler last read them.
  const auto read = [&](std::string_view key) {
    const std::shared_ptr<const Pod> pod = informer.store().get(key);
    versions[pod->number] = pod->version;
  };
  ControllerPool<std::string> pool(1, read, {.measure_times = true});
  Metrics metrics;
  metrics.add("pods", pool.controller());
  enqueue_key(informer, pool.controller());
  const auto settle = [&] {
    check_finished(informer.wait_settled(std::chrono::minutes(1)));
    pool.settle();
  };
  const auto check_read = [&](std::uint64_t version) {
    check_count("objects that were read at their last version",
                static_cast<std::size_t>(std::ranges::count(versions, version)), kObjects);
  };

  upsert_all(*source, StringKeys(in_order(kObjects)), listed);
  informer.start();
  check_finished(informer.wait_for_sync({}, std::chrono::minutes(1)));
  settle();
  check_read(0);

  const auto elapsed = timed([&] {
    for (const Pods& pods : passes) upsert_all(*source, keys, pods);
    settle();
  });
  check_read(kPasses);
  check_count("updates", informer.stats().updated, kPasses * kObjects);
  return speed(elapsed, kPasses * kObjects, keys.digest());
}

}  // namespace reconq::bench
