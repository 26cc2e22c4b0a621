// reconq-dispatcher-bench: time and resident bytes for each of a million objects.
// docs/component-benchmarks.md describes the rows. Each checks that every call had its outcome and
// that no content was lost.
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string_view>
#include <thread>

#include <reconq/dispatcher.hpp>

#include "checks.hpp"
#include "inputs.hpp"
#include "process_memory.hpp"
#include "rows.hpp"
#include "timing.hpp"

namespace reconq::bench {
namespace {

using namespace std::chrono_literals;

struct Totals {
  std::atomic<std::uint64_t> sent{0};
  std::atomic<std::uint64_t> outcomes{0};
};

struct Increment {
  static constexpr std::string_view type = "increment";

  Totals* totals;
  std::uint64_t amount = 1;

  Result execute(Context& /*context*/) const {
    totals->sent.fetch_add(amount, std::memory_order_relaxed);
    return Result::done();
  }
  void merge(const Increment& older) { amount += older.amount; }
  void sync(std::uint64_t& object) const { object += amount; }
  [[nodiscard]] bool is_no_op() const { return amount == 0; }
};

template <class Keys>
class Trial {
 public:
  void add_each() {
    const auto count = [this](const CallOutcome& /*outcome*/) {
      totals_.outcomes.fetch_add(1, std::memory_order_relaxed);
    };
    for (std::size_t i = 0; i < keys_.size(); ++i)
      dispatcher_.add(keys_[i], Increment{&totals_}, count);
    added_ += keys_.size();
  }

  void sync_each() {
    std::uint64_t shown = 0;
    for (std::size_t i = 0; i < keys_.size(); ++i) shown += dispatcher_.sync_object(keys_[i], 0);
    check_count("content that syncs showed", shown, added_);
  }

  void start() { dispatcher_.start(); }

  void await_outcomes() {
    if (!dispatcher_.wait_idle(5min)) throw std::runtime_error("the calls did not finish");
    // Relaxed: wait_idle has ordered them.
    check_count("content sent", totals_.sent.load(std::memory_order_relaxed), added_);
    check_count("outcomes", totals_.outcomes.load(std::memory_order_relaxed), added_);
  }

  void drain() {
    start();
    await_outcomes();
  }

  /// Times `work`, and then reads the memory.
  Measurement measure(const auto& work) {
    const std::chrono::duration<double> elapsed = timed(work);
    return {elapsed,
            {{"ns_per_object", elapsed.count() * 1e9 / kKeyCount},
             {"bytes_per_object", memory_.bytes_per_key()}}};
  }

  [[nodiscard]] const MemoryGauge& memory() const noexcept { return memory_; }

 private:
  const Keys keys_{in_order(kKeyCount)};
  const MemoryGauge memory_{kKeyCount};
  Totals totals_;
  std::uint64_t added_ = 0;
  Dispatcher<typename Keys::Key, std::uint64_t> dispatcher_;
};

template <class Keys>
Measurement add() {
  Trial<Keys> trial;
  Measurement measurement = trial.measure([&] { trial.add_each(); });
  trial.drain();
  return measurement;
}

template <class Keys, void (Trial<Keys>::*kStep)()>
Measurement meet_waiting_calls() {
  Trial<Keys> trial;
  trial.add_each();
  Measurement measurement = trial.measure([&] { (trial.*kStep)(); });
  trial.drain();
  return measurement;
}

template <class Keys>
Measurement drain() {
  Trial<Keys> trial;
  trial.add_each();
  Measurement measurement = trial.measure([&] { trial.drain(); });
  std::this_thread::sleep_for(2s);  // The queue's memory goes back once it has been quiet.
  const double kept = trial.memory().bytes_per_key();
  measurement.figures["kept_bytes_per_object"] = kept;

  // A new gauge purges the allocator, which the first one then sees.
  const MemoryGauge purge(kKeyCount);
  measurement.figures["purged_bytes_per_object"] = trial.memory().bytes_per_key();
  return measurement;
}

template <class Keys>
Measurement pipeline() {
  Trial<Keys> trial;
  trial.start();
  return trial.measure([&] {
    trial.add_each();
    trial.await_outcomes();
  });
}

template <class Keys>
void add_rows() {
  add_row("add", Keys::kName, add<Keys>);
  add_row("merge", Keys::kName, meet_waiting_calls<Keys, &Trial<Keys>::add_each>);
  add_row("sync", Keys::kName, meet_waiting_calls<Keys, &Trial<Keys>::sync_each>);
  add_row("drain", Keys::kName, drain<Keys>);
  add_row("pipeline", Keys::kName, pipeline<Keys>);
}

}  // namespace
}  // namespace reconq::bench

int main(int argc, char** argv) {
  reconq::bench::add_rows<reconq::bench::IntegerKeys>();
  reconq::bench::add_rows<reconq::bench::StringKeys>();
  return reconq::bench::run_rows(argc, argv);
}
