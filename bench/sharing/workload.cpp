#include "workload.hpp"

#include <chrono>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include <reconq/manual_clock.hpp>
#include <reconq/queue.hpp>

#include "turns.hpp"

namespace reconq::sharing {
namespace {

// Both span many eras.
constexpr std::size_t kBacklog = 8192;
constexpr std::size_t kMeasuredAdds = 8192;
constexpr std::size_t kWarmUpAdds = 1024;

// Threads are numbered with the consumers first.
class Workload {
 public:
  Workload(Shape shape, Load load, const QueueOptions& options)
      : shape_(shape),
        load_(load),
        queue_(options),
        claims_(shape.consumers),
        turns_(shape.consumers + shape.producers) {}

  Report run() {
    if (load_ == Load::backlog || load_ == Load::merging) {
      while (keys_ < kBacklog) produce(keys_++);
    }
    for (std::size_t i = 0; i < kWarmUpAdds; ++i) cycle();
    ledger_.take_report();
    // Polling needs longer, for each consumer to withdraw the empty lanes several times.
    const std::size_t adds = load_ == Load::polling ? 5 * kMeasuredAdds : kMeasuredAdds;
    for (std::size_t i = 0; i < adds; ++i) cycle();
    const Report report = ledger_.take_report();

    turns_.run(shape_.consumers, [this] { queue_.shutdown(); });
    for (std::size_t i = 0; i < shape_.consumers; ++i) turns_.run(i, [] {});  // Ends any get.
    return report;
  }

 private:
  void cycle() {
    produce(load_ == Load::merging ? random_() % keys_ : keys_++);
    if (load_ == Load::merging || load_ == Load::delaying) return;
    // A key takes two turns, so two keep the backlog level, and four drain it.
    for (int turn = load_ == Load::backlog ? 2 : 4; turn != 0; --turn) consume();
  }

  void produce(std::size_t number) {
    const std::size_t thread = shape_.consumers + random_() % shape_.producers;
    const std::string key = "default/object-" + std::to_string(number);
    call(thread, [&] {
      if (load_ != Load::delaying) {
        return queue_.add(key) == Added::merged ? Op::merged_add : Op::add;
      }
      queue_.add_after(key, std::chrono::seconds(1));
      return Op::add_after;
    });
  }

  void consume() {
    std::vector<std::size_t> awake;
    for (std::size_t i = 0; i < shape_.consumers; ++i) {
      if (!turns_.asleep(i)) awake.push_back(i);
    }
    if (awake.empty()) return;
    const std::size_t thread = awake[random_() % awake.size()];
    call(thread, [this, &claim = claims_[thread]] {
      if (claim) {
        claim->done();
        claim.reset();
        return Op::done;
      }
      if (load_ == Load::sleeping) {
        claim = queue_.get();
        return Op::get;
      }
      claim = queue_.try_get();
      return claim ? Op::try_get : Op::empty_try_get;
    });
  }

  template <class Action>
  void call(std::size_t thread, Action action) {
    turns_.run(thread, [this, thread, action] {
      ledger_.begin(thread);
      ledger_.end(action());
    });
  }

  const Shape shape_;
  const Load load_;
  std::mt19937 random_;  // With its default seed, so each run has the same order.
  std::size_t keys_ = 0;
  Ledger ledger_;
  Queue<std::string> queue_;
  std::vector<std::optional<Claim<std::string>>> claims_;
  Turns turns_;
};

}  // namespace

Report measure(Shape shape, Load load, QueueOptions options) {
  ManualClock clock;  // So that no housekeeping thread runs out of turn.
  options.clock = &clock;
  return Workload(shape, load, options).run();
}

}  // namespace reconq::sharing
