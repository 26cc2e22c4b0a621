// Memory runs out under an add that is held at each of its atomic steps in turn, after another add
// of the same key has returned. The second add may have merged into the first, and left the push or
// the timer to it. The key must run all the same, while memory is still out, and though the only
// consumer was asleep.
#include <array>
#include <atomic>
#include <chrono>
#include <memory>
#include <optional>
#include <thread>

#include "parts.hpp"
#include "subject.hpp"
#include "support/hold.hpp"
#include "time_warp.hpp"

namespace reconq::stress::faults {
namespace {

using namespace std::chrono_literals;

enum class FirstAdd : std::uint8_t { plain, priority, tenant, batch, delayed };
enum class Twist : std::uint8_t {
  none,      ///< Under a ManualClock, so that no housekeeper helps out.
  shutdown,  ///< Likewise, and a drain begins while the add is held.
  steady,    ///< On the steady clock.
};

struct Case {
  Form form;
  KeyKind kind;
  FirstAdd first;
  Twist twist;
};

// Every atomic here is seq_cst: other checks look for missing orders.
class Race final : public Listener {
 public:
  explicit Race(const Case& which) : case_(which), subject_(make_subject(which.kind, *this)) {}

  /// False if the add has fewer steps.
  bool run(std::uint64_t step) {
    set_up();
    bool merged = false;
    bool failed = false;
    std::thread closer;
    const bool held = detail::hold_at(
        step,
        [&] {
          const std::uint64_t before = struck_this_thread();
          attempt([&] { note(add_first()); });
          failed = struck_this_thread() != before;
        },
        [&] {
          merged = note(subject_->add_after(kKey, delay(), {})) == Added::merged;
          if (case_.twist == Twist::shutdown) closer = begin_shutdown();
          arm({.faults = kMemory, .lasting = true});
        },
        [&] { subject_->forget(kKey); });
    if (held && merged && failed) tally(Fault::merged_add);

    if (case_.first == FirstAdd::delayed && case_.twist == Twist::none) {
      attempt([&] { clock_.advance(1ms); });
      expect(subject_->stats().delayed == 1 && runs_ == 0, "a timer fired early");
      attempt([&] { clock_.advance(1ms); });
    }
    if (closer.joinable()) {
      closer.join();
    } else {
      await([&] { return subject_->stats().tracked_keys == 0; },
            "a key is lost: two adds were accepted, and it has no run");
      subject_->shutdown(Shutdown::drain, kPatience);
    }
    if (consumer_.joinable()) consumer_.join();
    expect(subject_->stats().tracked_keys == 0, "a key is lost: a drain has passed it by");
    // Two timers that fire before the key starts give one run.
    const int fewest = case_.first == FirstAdd::delayed ? 1 : queued_.load();
    expect(runs_ >= fewest && runs_ <= queued_, "the runs do not match the adds");
    subject_->destroy();
    return held;
  }

  Result reconcile(Id /*key*/, Context& /*context*/) override {
    ++runs_;
    return Result::done();
  }

  void hold(Id key, Context* /*context*/) override {
    ++runs_;
    attempt([&] { subject_->finish(key, Result::done()); });
  }

 private:
  static constexpr Id kKey = 1;

  [[nodiscard]] Duration delay() const { return case_.first == FirstAdd::delayed ? 2ms : 0ms; }

  void set_up() {
    const bool steady = case_.twist == Twist::steady;
    subject_->make(case_.form, {.queue = {.clock = steady ? nullptr : &clock_}});
    // The key keeps its record, and no lane has a block. So the first add needs memory only after
    // it has taken effect.
    subject_->add_after(kKey, 1h, {});
    subject_->cancel(kKey);
    if (case_.form == Form::queue) {
      consumer_ = std::thread([this] {
        while (subject_->get_for(std::chrono::nanoseconds::max())) {
        }
      });
    } else {
      subject_->start();
    }
    await([&] { return sleepers() == (steady ? 2 : 1); }, "the consumer does not fall asleep");
  }

  Added add_first() {
    if (case_.first == FirstAdd::batch) {
      Added added{};
      subject_->add_many({&kKey, 1}, {&added, 1}, {});
      return added;
    }
    AddOptions options;
    if (case_.first == FirstAdd::priority) options.priority = Priority::high;
    if (case_.first == FirstAdd::tenant) options.tenant = "shop";
    return case_.first == FirstAdd::delayed ? subject_->add_after(kKey, delay(), options)
                                            : subject_->add(kKey, options);
  }

  Added note(Added added) {
    if (added == Added::queued) ++queued_;
    return added;
  }

  // It waits for the add that is held, so it needs a thread of its own.
  std::thread begin_shutdown() {
    std::thread closer([this] {
      const Subject::Report report = subject_->shutdown(Shutdown::drain, kPatience);
      expect(report.dropped_ready == 0, "a key is lost: a drain has dropped it");
    });
    await([&] { return note(subject_->add(kKey, {})) == Added::closed; }, "adds are not refused");
    return closer;
  }

  const Case case_;
  ManualClock clock_;
  std::unique_ptr<Subject> subject_;
  std::thread consumer_;
  std::atomic<int> queued_{0};
  std::atomic<int> runs_{0};
};

void hold_at_each_step(const Case& which) {
  constexpr std::array kAdds{"add", "add with a priority", "add with a tenant", "batch", "delay"};
  constexpr std::array kTwists{"", ", with a drain", ", on the steady clock"};
  const std::string name = name_of(which.form, which.kind) +
                           kTwists[static_cast<std::size_t>(which.twist)] + ", its " +
                           kAdds[static_cast<std::size_t>(which.first)] + " held at step ";
  const std::uint64_t before = tallied(Fault::merged_add);
  bool held = true;
  for (std::uint64_t step = 0; held; ++step) {
    live_through(name + std::to_string(step), {}, [&] { held = Race(which).run(step); });
  }
  expect(tallied(Fault::merged_add) != before, "no add failed after the other had merged");
}

}  // namespace

void fail_after_a_merge(const Settings& settings) {
  std::uint64_t turn = settings.seed;
  for (const Form form : {Form::queue, Form::controller}) {
    for (const FirstAdd first : {FirstAdd::plain, FirstAdd::priority, FirstAdd::tenant,
                                 FirstAdd::batch, FirstAdd::delayed}) {
      const Twist twist = first == FirstAdd::delayed ? Twist::steady : Twist::shutdown;
      for (int kinds = settings.is_long ? 3 : 1; kinds != 0; --kinds) {
        const auto kind = static_cast<KeyKind>(turn++ % 3);
        hold_at_each_step({form, kind, first, Twist::none});
        hold_at_each_step({form, kind, first, twist});
      }
    }
  }
}

}  // namespace reconq::stress::faults
