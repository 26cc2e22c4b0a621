// The informer's workloads. docs/benchmarks.md gives the method.
//
// The objects are made beforehand, so the figures are the informer's own. Each row checks its
// result, and ends when every handler has caught up.
#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <future>
#include <latch>
#include <memory>
#include <stdexcept>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include <reconq/reconq.hpp>

#include "checks.hpp"
#include "inputs.hpp"
#include "pods.hpp"
#include "process_memory.hpp"
#include "reconq_rows.hpp"
#include "rows.hpp"
#include "threads.hpp"
#include "timing.hpp"

namespace reconq::bench {
namespace {

using namespace std::chrono_literals;

using PodSink = Sink<std::string, Pod>;

enum class Listener : std::uint8_t { none, direct, queued, enqueue };

struct Variant {
  const char* name;
  bool indexed;
  Listener listener;
};

void require(bool holds, const char* what) {
  if (!holds) throw std::runtime_error(what);
}

/// Lends its sink to the benchmark's threads.
class Tap final : public Source<std::string, Pod> {
 public:
  void run(PodSink& sink, std::stop_token stop) override {
    std::latch stopped(1);
    const std::stop_callback callback(stop, [&] { stopped.count_down(); });
    lent_.set_value(&sink);
    stopped.wait();
  }

  /// Waits until the informer runs this source. Call it once.
  PodSink& sink() { return *lent_.get_future().get(); }

 private:
  std::promise<PodSink*> lent_;
};

Snapshot<std::string, Pod> snapshot_of(const StringKeys& keys, const Pods& pods) {
  Snapshot<std::string, Pod> snapshot;
  for (std::size_t i = 0; i < keys.size(); ++i) snapshot.upsert(keys[i], pods[i]);
  return snapshot;
}

class Rig {
 public:
  explicit Rig(const Variant& variant) : listener_(variant.listener) {
    if (variant.indexed) informer_.add_index("node", &Pod::node);
    if (listener_ == Listener::enqueue) {
      enqueue_key(informer_, queue_);
    } else if (listener_ != Listener::none) {
      const auto count = [this](const auto&) { ++events_; };
      informer_.add_handler(
          {.on_add = count,
           .on_update = count,
           .on_delete = count,
           .delivery = listener_ == Listener::direct ? Delivery::direct : Delivery::queued});
    }
    informer_.start();
    sink_ = &tap_->sink();
  }

  void send_snapshot(const Pods& pods) {
    sink_->replace(snapshot_of(keys, pods));
    settle();
  }

  /// In the order of `shuffled_keys`, which `pods` must have.
  void send_updates(const Pods& pods) {
    for (std::size_t i = 0; i < kKeyCount; ++i) sink_->upsert(shuffled_keys[i], pods[i]);
    settle();
  }

  void send_deletes() {
    for (std::size_t i = 0; i < kKeyCount; ++i) sink_->erase(shuffled_keys[i]);
    settle();
  }

  void send_update(std::size_t at, const Pods& pods) { sink_->upsert(keys[at], pods[at]); }

  [[nodiscard]] const Informer<std::string, Pod>& informer() const { return informer_; }

  const std::vector<std::size_t> order = shuffled(kKeyCount);
  const StringKeys keys{in_order(kKeyCount)};
  const StringKeys shuffled_keys{order};
  const Pods first = make_pods(in_order(kKeyCount), 1);

 private:
  void settle() {
    require(informer_.wait_settled(10min), "a handler never caught up");
    if (listener_ == Listener::enqueue) {
      require(queue_.size() == kKeyCount, "a key was not enqueued");
    } else if (listener_ != Listener::none) {
      require(std::exchange(events_, 0) == kKeyCount, "a handler missed an event");
    }
  }

  Listener listener_;
  std::size_t events_ = 0;
  Queue<std::string> queue_;
  std::shared_ptr<Tap> tap_ = std::make_shared<Tap>();
  PodSink* sink_ = nullptr;
  // Last, so that it stops before the rest goes.
  Informer<std::string, Pod> informer_{
      tap_, {.same_version = [](const Pod& a, const Pod& b) { return a.version == b.version; }}};
};

double nanoseconds(Clock::duration time) {
  return std::chrono::duration<double, std::nano>(time).count();
}

Measurement per_object(Clock::duration elapsed) {
  return {elapsed, {{"ns_per_key", nanoseconds(elapsed) / kKeyCount}}};
}

/// Times `work`, and adds what the informer then holds: at once, and once the allocator has given
/// back what is free.
Measurement with_memory(const MemoryGauge& gauge, const auto& work) {
  Measurement measurement = per_object(timed(work));
  measurement.figures["unpurged_bytes_per_key"] = gauge.bytes_per_key();
  const MemoryGauge purge(1);
  measurement.figures["bytes_per_key"] = gauge.bytes_per_key();
  return measurement;
}

Measurement first_snapshot(Rig& rig) {
  const MemoryGauge gauge(kKeyCount);
  Measurement measurement = with_memory(gauge, [&] { rig.send_snapshot(rig.first); });
  require(rig.informer().store().size() == kKeyCount, "an object is missing");
  return measurement;
}

Measurement updates(Rig& rig) {
  const Pods second = make_pods(in_order(kKeyCount), 2);
  Pods in_sequence(kKeyCount);
  for (std::size_t i = 0; i < kKeyCount; ++i) in_sequence[i] = second[rig.order[i]];
  const MemoryGauge gauge(kKeyCount);
  rig.send_snapshot(rig.first);
  Measurement measurement = with_memory(gauge, [&] { rig.send_updates(in_sequence); });
  require(rig.informer().stats().updated == kKeyCount, "an update is missing");
  return measurement;
}

Measurement relist(Rig& rig) {
  const Pods same = make_pods(in_order(kKeyCount), 1);
  const MemoryGauge gauge(kKeyCount);
  rig.send_snapshot(rig.first);
  Measurement measurement = with_memory(gauge, [&] { rig.send_snapshot(same); });
  require(rig.informer().stats().unchanged == kKeyCount, "an object counted as changed");
  return measurement;
}

Measurement deletes(Rig& rig) {
  const MemoryGauge gauge(kKeyCount);
  rig.send_snapshot(rig.first);
  Measurement measurement = with_memory(gauge, [&] { rig.send_deletes(); });
  require(rig.informer().store().size() == 0, "an object is left");
  return measurement;
}

Measurement gets(Rig& rig) {
  rig.send_snapshot(rig.first);
  return per_object(timed([&] {
    for (std::size_t i = 0; i < kKeyCount; ++i) {
      require(rig.informer().store().get(rig.shuffled_keys[i])->number == rig.order[i],
              "a get found another object");
    }
  }));
}

/// Also says how long one update took at most, while the list went on.
Measurement list_under_updates(Rig& rig) {
  rig.send_snapshot(rig.first);
  Clock::duration longest{};
  std::jthread writer([&](const std::stop_token& stop) {
    for (std::size_t i = 0; !stop.stop_requested(); i = (i + 1) % kKeyCount) {
      longest = std::max(longest, timed([&] { rig.send_update(rig.order[i], rig.first); }));
    }
  });
  Pods list;
  Measurement measurement = per_object(timed([&] { list = rig.informer().store().list(); }));
  writer = {};
  require(list.size() == kKeyCount, "the list is short");
  measurement.figures["longest_update_us"] = nanoseconds(longest) / 1000;
  measurement.figures["updates"] = static_cast<double>(rig.informer().stats().unchanged);
  return measurement;
}

void add(const std::string& name, Measurement (*workload)(Rig&), const Variant& variant) {
  add_row("informer-" + name, StringKeys::kName, [workload, variant] {
    Rig rig(variant);
    Measurement measurement = workload(rig);
    measurement.figures["inputs"] = rig.shuffled_keys.digest().figure();
    return measurement;
  });
}

constexpr std::size_t kWrittenObjects = 100'000;

/// The CPU time of an event, as `threads` share out the objects and update each of theirs twice.
/// `list(keys, pods)` starts the informer on these, and returns what the threads then write to.
Measurement writers(std::size_t threads, Informer<std::string, Pod>& informer, const auto& list) {
  const std::vector<std::size_t> order = shuffled(kWrittenObjects);
  const StringKeys keys(order);
  const std::array passes{make_pods(order, 1), make_pods(order, 2)};
  auto& target = list(keys, make_pods(order, 0));
  require(informer.wait_for_sync({}, 1min), "the informer never synced");

  const auto write = [&](std::size_t thread) {
    const std::size_t end = keys.size() * (thread + 1) / threads;
    for (const Pods& pods : passes) {
      for (std::size_t i = keys.size() * thread / threads; i < end; ++i) {
        target.upsert(keys[i], pods[i]);
      }
    }
  };
  const CpuGauge cpu;
  const auto elapsed = timed_producers(threads, write, [] {});
  const double cpu_seconds = cpu.cpu_seconds();

  const std::size_t events = passes.size() * keys.size();
  check_count("updates", informer.stats().updated, events);
  for (std::size_t i = 0; i < keys.size(); ++i) {
    require(informer.store().get(keys[i]) == passes.back()[i], "an object is out of date");
  }
  Measurement measurement = speed(elapsed, events, keys.digest());
  measurement.figures["cpu_ns_per_key"] = cpu_seconds * 1e9 / static_cast<double>(events);
  return measurement;
}

Measurement sink_writers(std::size_t threads) {
  const auto tap = std::make_shared<Tap>();
  Informer<std::string, Pod> informer(tap);
  return writers(threads, informer, [&](const StringKeys& keys, const Pods& pods) -> PodSink& {
    informer.start();
    PodSink& sink = tap->sink();
    sink.replace(snapshot_of(keys, pods));
    return sink;
  });
}

Measurement memory_source_writers(std::size_t threads) {
  const auto source = std::make_shared<PodSource>();
  Informer<std::string, Pod> informer(source);
  return writers(threads, informer, [&](const StringKeys& keys, const Pods& pods) -> PodSource& {
    upsert_all(*source, keys, pods);
    informer.start();
    return *source;
  });
}

}  // namespace

void add_informer_rows() {
  constexpr std::array<Variant, 5> kVariants{{{"", false, Listener::none},
                                              {"-index", true, Listener::none},
                                              {"-direct", false, Listener::direct},
                                              {"-queued", false, Listener::queued},
                                              {"-index-enqueue", true, Listener::enqueue}}};
  for (const Variant& variant : kVariants) {
    const std::string suffix = variant.name;
    add("snapshot" + suffix, first_snapshot, variant);
    add("update" + suffix, updates, variant);
    add("relist" + suffix, relist, variant);
    add("delete" + suffix, deletes, variant);
  }
  add("get", gets, kVariants[0]);
  add("list", list_under_updates, kVariants[0]);
  for (const std::size_t threads : {1U, 4U, 16U}) {
    const std::string count = std::to_string(threads);
    add_row("informer-threads-" + count, StringKeys::kName, [=] { return sink_writers(threads); });
    add_row("memory-source-threads-" + count, StringKeys::kName,
            [=] { return memory_source_writers(threads); });
  }
}

}  // namespace reconq::bench
