#include "round.hpp"

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include <reconq/manual_clock.hpp>

#include "common.hpp"
#include "controls.hpp"
#include "ledger.hpp"
#include "parked_keys.hpp"
#include "plan.hpp"
#include "producer.hpp"
#include "subject.hpp"

namespace reconq::stress {
namespace {

using namespace std::chrono_literals;
using std::chrono::microseconds;
using std::chrono::steady_clock;

class Round {
 public:
  Round(std::uint64_t number, std::uint64_t seed)
      : random_(seed),
        kind_(static_cast<KeyKind>(number % 3)),
        // A pause in real time is dear, so few rounds have one.
        pauses_(number % 25 == 3),
        real_time_(pauses_ || !random_.one_in(3)),
        plan_(draw_plan(random_, number % 2 == 1, real_time_ ? nullptr : &clock_)),
        ledger_(plan_, random_.next()) {
    current_round = "round " + std::to_string(number) + ": " + plan_.describe();
    if (random_.one_in(3)) plan_.options.queue.max_keys = ledger_.key_count();
    subject_ = make_subject(kind_, plan_, ledger_);
    if (plan_.walks || plan_.hands_over) {
      parked_.emplace(*subject_, ledger_, real_time_ ? steady_clock::now() : clock_.now());
    }
    if (!real_time_) {
      ticker_ = std::jthread([this, own = random_.next()](const std::stop_token& stop) {
        for (Random random(own); !stop.stop_requested(); std::this_thread::sleep_for(50us)) {
          clock_.advance(random.one_in(20) ? 1s : 700us);
        }
      });
    }
  }

  std::uint64_t play() {
    // Only a key's last add can be seen to be lost, so there are many short waves.
    for (std::uint32_t wave = 0; wave < plan_.waves; ++wave) {
      play_wave();
      // Housekeeping starts after half a second; the next wave comes before, during or after it.
      if (pauses_ && wave == plan_.waves / 2) {
        std::this_thread::sleep_for(490ms + microseconds(random_.below(80'000)));
      }
    }
    if (plan_.async && random_.one_in(4)) return end_with_destructor();
    if (random_.one_in(3)) {
      end_calmly();
    } else {
      end_with_shutdown();
    }
    return check_at_rest();
  }

 private:
  std::vector<std::jthread> start_wave() {
    const Wave wave{.calls = 1 + random_.below(random_.one_in(4) ? plan_.longest_wave : 100),
                    .fresh_percent = random_.below(5) * 25,
                    .hot_keys = random_.one_in(2) ? 3 : kHot,
                    .adds = waves_started_++ >= plan_.first_wave ? plan_.adds : AddFeatures{},
                    .inspects = plan_.inspects,
                    .real_time = real_time_};
    std::vector<std::jthread> threads;
    threads.reserve(kProducers);
    for (std::size_t index = 0; index < kProducers; ++index) {
      threads.emplace_back(
          [=, this, seed = random_.next()] { produce(index, seed, wave, *subject_, ledger_); });
    }
    return threads;
  }

  /// Its barriers are in `barriers_` once it has been joined.
  std::jthread start_operator(bool closing) {
    if (!plan_.operated) return {};
    return std::jthread([this, closing, seed = random_.next()](const std::stop_token& stop) {
      barriers_ = operate(*subject_->controls(), plan_, seed, closing, stop);
    });
  }

  std::jthread start_walker() {
    if (!plan_.walks) return {};
    return std::jthread([this, seed = random_.next()](const std::stop_token& stop) {
      Random random(seed);
      do {
        parked_->check_walk(kind_ == KeyKind::object);
        subject_->retry_all();
        std::this_thread::sleep_for(microseconds(random.below(1'000)));
      } while (!stop.stop_requested());
    });
  }

  void await(const std::string& what, const auto& reached) const {
    for (const TimePoint deadline = steady_clock::now() + kPatience; !reached();) {
      if (steady_clock::now() > deadline) fail_with_gauges(what);
      std::this_thread::sleep_for(50us);
    }
  }

  /// Waits until each run that has started by now has ended.
  void await_runs_in_flight() {
    // A walk waits for the calls in progress, such as a get that has yet to count its run.
    subject_->for_each([](Id, const KeyInfo&) {});
    await("runs are in flight all the time", [&] {
      const std::uint64_t ended = ledger_.backend().runs_ended();
      return subject_->stats().running == 0 && subject_->stats().runs == ended;
    });
  }

  /// Takes the backend down, and returns once nothing but probes can run.
  void begin_outage() {
    ledger_.backend().set(Backend::State::down);
    await_runs_in_flight();
    // A key that has met an outage before may wait alone, so this takes a new one.
    const Ledger::Ticket ticket = ledger_.before_fresh_add(0, {});
    ledger_.after_add(ticket, subject_->add(ticket.key, {.reasons = ledger_.reason_of(0)}), false);
    await("no outage begins", [&] { return subject_->stats().in_outage; });
    await_runs_in_flight();
    ledger_.backend().set(Backend::State::probed);
  }

  void end_outage() {
    const std::uint64_t ended = ledger_.backend().runs_ended();
    await("the probes have stopped", [&] { return ledger_.backend().runs_ended() > ended + 2; });
    ledger_.backend().set(Backend::State::up);
  }

  void await_barriers() {
    for (const WatchedBarrier& barrier : barriers_) barrier.await();
    barriers_.clear();
  }

  void play_wave() {
    const bool down = plan_.outages && ledger_.tickets_left(0) != 0 && random_.one_in(2);
    if (down) begin_outage();
    {
      const std::jthread operating = start_operator(false);
      const std::jthread walking = start_walker();
      const std::vector<std::jthread> producers = start_wave();
      if (down) end_outage();
    }
    if (plan_.operated && random_.one_in(2)) {
      // With the producers done, this barrier covers every add that had no delay.
      WatchedBarrier(*subject_->controls()).await();
      for (const Id key : ledger_.owed(Ledger::Due::undelayed)) {
        // It does not follow a run that a delayed add has superseded, as a hot key's may be.
        if (key < kHot && plan_.adds.supersede) continue;
        fail("a barrier did not wait for key " + std::to_string(key));
      }
    }
    await_owed_runs();
    await_barriers();
  }

  [[noreturn]] void fail_with_gauges(const std::string& what) const {
    const Stats stats = subject_->stats();
    fail(what + " (ready " + std::to_string(stats.ready) + ", delayed " +
         std::to_string(stats.delayed) + ", running " + std::to_string(stats.running) +
         ", tracked " + std::to_string(stats.tracked_keys) + ")");
  }

  void require_no_more_owed_than(std::size_t dropped, Ledger::Due due) const {
    const std::vector<Id> owed = ledger_.owed(due);
    if (owed.size() <= dropped) return;
    fail_with_gauges(std::to_string(owed.size() - dropped) + " keys lost a run, such as key " +
                     std::to_string(owed.front()));
  }

  // Watches only the ledger: a call on the subject might make up for a lost wake-up.
  void await_owed_runs() const {
    const TimePoint deadline = steady_clock::now() + kPatience;
    while (!ledger_.owed(Ledger::Due::all).empty()) {
      if (steady_clock::now() > deadline) require_no_more_owed_than(0, Ledger::Due::all);
      std::this_thread::sleep_for(500us);
    }
  }

  void end_calmly() {
    if (parked_) parked_->cancel();
    subject_->run_dry();
    require_no_more_owed_than(0, Ledger::Due::all);
    // Claim::done keeps a failure count, and only hot keys end that way.
    for (Id key = 0; key < kHot; ++key) subject_->forget(key);
  }

  void end_with_shutdown() {
    const Shutdown mode = random_.one_in(2) ? Shutdown::drain : Shutdown::finish_running;
    std::jthread operating = start_operator(true);
    std::vector<std::jthread> producers = start_wave();
    std::this_thread::sleep_for(microseconds(random_.below(random_.one_in(2) ? 200 : 3'000)));
    const std::size_t dropped = subject_->shutdown(mode);
    producers.clear();
    operating = {};
    await_barriers();
    if (mode == Shutdown::drain && dropped != 0) fail("a drain dropped ready keys");
    require_no_more_owed_than(dropped, Ledger::Due::undelayed);
    check_hand_over();
    // A key whose retry was dropped may keep its failure count.
    for (Id key = 0; key < ledger_.key_count(); ++key) subject_->forget(key);
  }

  /// Async runs that are in flight then finish with no controller.
  std::uint64_t end_with_destructor() {
    {
      const std::jthread operating = start_operator(true);
      start_wave().clear();
    }
    ticker_ = {};
    subject_.reset();
    await_barriers();
    check_hand_over();
    return ledger_.audit();
  }

  void check_hand_over() const {
    if (!plan_.hands_over) return;
    ledger_.check_hand_over();
    parked_->check_handed_over();
  }

  std::uint64_t check_at_rest() {
    ticker_ = {};
    const Stats stats = subject_->stats();
    if (std::max({stats.ready, stats.delayed, stats.running, stats.tracked_keys}) != 0) {
      fail_with_gauges("a gauge is not zero at rest");
    }
    if (plan_.controller && subject_->controls()->longest_run() != 0ns) {
      fail("the longest run has an age at rest");
    }
    if (stats.exceptions != 0) fail("a reconciler threw");
    const std::uint64_t runs = ledger_.audit();
    if (runs != stats.runs) {
      fail("stats count " + std::to_string(stats.runs) + " runs of " + std::to_string(runs));
    }
    return runs;
  }

  Random random_;
  KeyKind kind_;
  bool pauses_;
  bool real_time_;
  ManualClock clock_;
  Plan plan_;
  Ledger ledger_;
  std::unique_ptr<Subject> subject_;
  std::optional<ParkedKeys> parked_;
  std::vector<WatchedBarrier> barriers_;
  std::uint32_t waves_started_ = 0;
  std::jthread ticker_;
};

}  // namespace

std::uint64_t play_round(std::uint64_t number, std::uint64_t seed) {
  return Round(number, seed).play();
}

}  // namespace reconq::stress
