// The workloads that measure times and export them. docs/benchmarks.md gives the method.
#include <chrono>
#include <cstddef>
#include <ratio>
#include <stdexcept>
#include <string>

#include <reconq/prometheus.hpp>

#include "checks.hpp"
#include "end_to_end_workload.hpp"
#include "inputs.hpp"
#include "queue_steps.hpp"
#include "reconq_rows.hpp"
#include "reconq_subject.hpp"
#include "rows.hpp"
#include "shared_workloads.hpp"
#include "timing.hpp"

namespace reconq::bench {
namespace {

void check_series(const std::string& text, const std::string& series, std::size_t value) {
  const std::size_t start = text.find(std::string("\n").append(series).append("{"));
  if (start == std::string::npos) throw std::runtime_error("a scrape has no " + series);
  check_count(series, static_cast<std::size_t>(std::stod(text.substr(text.find('}', start) + 1))),
              value);
}

template <class Key>
class MonitoredPool : public ControllerPool<Key> {
 public:
  MonitoredPool(std::size_t keys, std::size_t workers, auto visit)
      : ControllerPool<Key>(workers, visit, {.measure_times = true}), keys_(keys) {
    metrics_.add("keys", this->controller());
  }

  void stop() {
    const std::string text = metrics_.text();
    check_series(text, "workqueue_queue_duration_seconds_count", keys_);
    check_series(text, "workqueue_work_duration_seconds_count", keys_);
    ControllerPool<Key>::stop();
  }

 private:
  std::size_t keys_;
  Metrics metrics_;
};

/// A Subject of shared_workloads.hpp.
struct Monitored {
  template <class Key>
  static Queue<Key> make_queue(std::size_t /*keys*/) {
    return Queue<Key>({.measure_times = true});
  }

  template <class Key>
  static MonitoredPool<Key> make_pool(std::size_t keys, std::size_t workers, auto visit) {
    return {keys, workers, visit};
  }
};

struct PrioritiesInTurn {
  AddOptions operator[](std::size_t position) const noexcept {
    return {.priority = static_cast<Priority>(position % 3)};
  }
  /// They are not in the digest, since client-go has no priorities.
  static void add_to(Digest& /*digest*/) noexcept {}
};

Measurement scrape(std::size_t count) {
  constexpr int kScrapes = 5'000;
  const IntegerKeys keys(in_order(count));
  QueueFor<IntegerKeys> queue({.measure_times = true});
  add_all(queue, keys);
  Metrics metrics;
  metrics.add("keys", queue);

  std::string text;
  const std::chrono::duration<double, std::micro> elapsed = timed([&] {
    for (int i = 0; i < kScrapes; ++i) text = metrics.text();
  });
  check_series(text, "workqueue_depth", count);
  return {elapsed,
          {{"us_per_scrape", elapsed.count() / kScrapes}, {"inputs", keys.digest().figure()}}};
}

template <class Keys>
void add_metrics_rows_for() {
  add_row("monitored", Keys::kName,
          [] { return pipeline<Monitored, Keys>(1, PrioritiesInTurn()); });
  add_row("timed-cycle-1k", Keys::kName, [] { return cycle<Monitored, Keys>(1'000); });
  add_row("timed-cycle-1M", Keys::kName, [] { return cycle<Monitored, Keys>(kKeyCount); });
}

}  // namespace

void add_metrics_rows() {
  add_metrics_rows_for<IntegerKeys>();
  add_metrics_rows_for<StringKeys>();
  add_row("end-to-end", StringKeys::kName, end_to_end);
  add_row("scrape-10", IntegerKeys::kName, [] { return scrape(10); });
  add_row("scrape-10M", IntegerKeys::kName, [] { return scrape(10 * kKeyCount); });
}

}  // namespace reconq::bench
