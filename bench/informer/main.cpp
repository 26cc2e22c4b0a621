// reconq-informer-bench: the informer's time and resident memory for each of a million objects.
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

#include "inputs.hpp"
#include "process_memory.hpp"
#include "rows.hpp"
#include "timing.hpp"

namespace reconq::bench {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kNodes = 5000;

struct Pod {
  std::size_t number;
  std::uint64_t version;
  std::string node;
};
using Pods = std::vector<std::shared_ptr<const Pod>>;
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

/// One in sixteen is on another node than in the version before.
Pods make_pods(std::uint64_t version) {
  Pods pods;
  pods.reserve(kKeyCount);
  for (std::size_t i = 0; i < kKeyCount; ++i) {
    const std::size_t node = (i + (i % 16 == 0 ? version : 0)) % kNodes;
    pods.push_back(
        std::make_shared<const Pod>(Pod{i, version, std::string("node-") + std::to_string(node)}));
  }
  return pods;
}

/// Lends its sink to the benchmark's thread.
class Tap final : public Source<std::string, Pod> {
 public:
  void run(PodSink& sink, std::stop_token stop) override {
    std::latch stopped(1);
    const std::stop_callback callback(stop, [&] { stopped.count_down(); });
    lent.set_value(&sink);
    stopped.wait();
  }

  std::promise<PodSink*> lent;
};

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
    sink_ = tap_->lent.get_future().get();
  }

  void send_snapshot(const Pods& pods) {
    Snapshot<std::string, Pod> snapshot;
    for (std::size_t i = 0; i < kKeyCount; ++i) snapshot.upsert(keys[i], pods[i]);
    sink_->replace(std::move(snapshot));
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
  const Pods first = make_pods(1);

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
  return {elapsed, {{"ns_per_object", nanoseconds(elapsed) / kKeyCount}}};
}

/// Times `work`, and adds what the informer then holds: at once, and once the allocator has given
/// back what is free.
Measurement with_memory(const MemoryGauge& gauge, const auto& work) {
  Measurement measurement = per_object(timed(work));
  measurement.figures["bytes_at_end"] = gauge.bytes_per_key();
  const MemoryGauge purge(1);
  measurement.figures["bytes_per_object"] = gauge.bytes_per_key();
  return measurement;
}

Measurement first_snapshot(Rig& rig) {
  const MemoryGauge gauge(kKeyCount);
  Measurement measurement = with_memory(gauge, [&] { rig.send_snapshot(rig.first); });
  require(rig.informer().store().size() == kKeyCount, "an object is missing");
  return measurement;
}

Measurement updates(Rig& rig) {
  const Pods second = make_pods(2);
  Pods in_sequence(kKeyCount);
  for (std::size_t i = 0; i < kKeyCount; ++i) in_sequence[i] = second[rig.order[i]];
  const MemoryGauge gauge(kKeyCount);
  rig.send_snapshot(rig.first);
  Measurement measurement = with_memory(gauge, [&] { rig.send_updates(in_sequence); });
  require(rig.informer().stats().updated == kKeyCount, "an update is missing");
  return measurement;
}

Measurement relist(Rig& rig) {
  const Pods same = make_pods(1);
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

void add(std::string_view name, Measurement (*workload)(Rig&), const Variant& variant) {
  add_row(name, variant.name, [workload, variant] {
    Rig rig(variant);
    return workload(rig);
  });
}

}  // namespace
}  // namespace reconq::bench

int main(int argc, char** argv) {
  using namespace reconq::bench;
  constexpr std::array<Variant, 5> kVariants{{{"store", false, Listener::none},
                                              {"index", true, Listener::none},
                                              {"direct", false, Listener::direct},
                                              {"queued", false, Listener::queued},
                                              {"index_enqueue", true, Listener::enqueue}}};
  for (const Variant& variant : kVariants) {
    add("snapshot", first_snapshot, variant);
    add("update", updates, variant);
    add("relist", relist, variant);
    add("delete", deletes, variant);
  }
  add("get", gets, kVariants[0]);
  add("list", list_under_updates, kVariants[0]);
  return run_rows(argc, argv);
}
