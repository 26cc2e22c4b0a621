#include "round.hpp"

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <memory>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include <reconq/manual_clock.hpp>

#include "common.hpp"
#include "ledger.hpp"
#include "subject.hpp"

namespace reconq::stress {
namespace {

using namespace std::chrono_literals;
using std::chrono::microseconds;
using std::chrono::steady_clock;

constexpr std::uint32_t kLargestBatch = 100;

/// One producer's calls during one wave.
class Producer {
 public:
  Producer(std::size_t index, std::uint64_t seed, Subject& subject, Ledger& ledger, bool real_time)
      : index_(index), random_(seed), subject_(subject), ledger_(ledger), real_time_(real_time) {}

  void produce(std::uint32_t calls, std::uint32_t fresh_percent, Id hot_keys) {
    for (; calls > 0 && !closed_ && ledger_.tickets_left(index_) >= kLargestBatch; --calls) {
      const auto call = [&] {
        if (random_.one_in(100)) {
          add_batch(fresh_percent);
        } else if (random_.below(100) < fresh_percent) {
          use_fresh_key();
        } else {
          // Taken from both sides of the line between steady keys and those that get cancelled.
          use_hot_key((kSteady + kHot - random_.below(hot_keys)) % kHot);
        }
      };
      if (random_.one_in(1'000)) {
        std::jthread(call).join();
      } else {
        call();
      }
      if (random_.one_in(300)) std::this_thread::yield();
    }
  }

 private:
  void record(const Ledger::Ticket& ticket, Added answer, bool delayed) {
    if (closed_ && answer != Added::closed) fail("an add was accepted after one was refused");
    closed_ = answer == Added::closed;
    ledger_.after_add(ticket, answer, delayed);
  }

  void add(const Ledger::Ticket& ticket) { record(ticket, subject_.add(ticket.key), false); }
  void add_after(const Ledger::Ticket& ticket, microseconds delay) {
    record(ticket, subject_.add_after(ticket.key, delay), true);
  }
  void add_rate_limited(const Ledger::Ticket& ticket) {
    record(ticket, subject_.add_rate_limited(ticket.key), true);
  }
  void cancel(Id key) {
    subject_.cancel(key);
    ledger_.after_cancel(key);
  }
  microseconds short_delay() { return microseconds(1 + random_.below(3'000)); }

  void use_hot_key(Id key) {
    const std::uint32_t choice = random_.below(16);
    if (choice < 4 && key >= kSteady) {
      subject_.cancel(key);
    } else if (choice == 4) {
      subject_.forget(key);
    } else if (choice == 5) {
      add_rate_limited(ledger_.before_add(index_, key));
    } else if (choice < 8) {
      add_after(ledger_.before_add(index_, key), short_delay());
    } else {
      add(ledger_.before_add(index_, key));
    }
  }

  void use_fresh_key() {
    const std::uint32_t choice = random_.below(16);
    if (choice < 2) {
      const microseconds delay = short_delay();
      const TimePoint due = real_time_ ? steady_clock::now() + delay : TimePoint{};
      add_after(ledger_.before_fresh_add(index_, due), delay);
      return;
    }
    if (choice == 2) {  // Cancelled long before it is due, so it must never run.
      const Ledger::Ticket ticket = ledger_.before_fresh_add(index_, TimePoint::max());
      add_after(ticket, std::chrono::years(5));
      cancel(ticket.key);
      return;
    }
    const Ledger::Ticket ticket = ledger_.before_fresh_add(index_);
    if (choice == 3) {
      add_rate_limited(ticket);
    } else if (choice == 4) {  // Runs only if the second deadline takes the place of the first.
      add_after(ticket, std::chrono::years(5));
      add_after(ledger_.before_add(index_, ticket.key), short_delay());
    } else {
      add(ticket);
      if (choice < 8) cancel(ticket.key);
      if (choice == 7 || choice == 8) add(ledger_.before_add(index_, ticket.key));
    }
  }

  void add_batch(std::uint32_t fresh_percent) {
    std::vector<Ledger::Ticket> tickets;
    std::vector<Id> keys;
    for (std::uint32_t n = 1 + random_.below(kLargestBatch); n > 0; --n) {
      tickets.push_back(random_.below(100) < fresh_percent
                            ? ledger_.before_fresh_add(index_)
                            : ledger_.before_add(index_, random_.below(kHot)));
      keys.push_back(tickets.back().key);
    }
    const std::vector<Added> answers = subject_.add_many(keys);
    for (std::size_t i = 0; i < answers.size(); ++i) record(tickets[i], answers[i], false);
  }

  std::size_t index_;
  Random random_;
  Subject& subject_;
  Ledger& ledger_;
  bool real_time_;
  bool closed_ = false;
};

class Round {
 public:
  Round(std::uint64_t number, std::uint64_t seed)
      : random_(seed),
        // A pause in real time is dear, so few rounds have one.
        pauses_(number % 25 == 3),
        real_time_(pauses_ || !random_.one_in(3)),
        ledger_(random_.one_in(4) ? 30'000 : 3'000, random_.next()) {
    const auto kind = static_cast<KeyKind>(number % 3);
    subject_ = (number % 2 == 0 ? make_queue : make_controller)(kind, options(), ledger_);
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
    const std::uint32_t waves = 2 + random_.below(20);
    for (std::uint32_t wave = 0; wave < waves; ++wave) {
      start_wave().clear();
      await_owed_runs();
      // Housekeeping starts after half a second; the next wave comes before, during or after it.
      if (pauses_ && wave == waves / 2) {
        std::this_thread::sleep_for(490ms + microseconds(random_.below(80'000)));
      }
    }
    if (random_.one_in(3)) {
      end_calmly();
    } else {
      end_with_shutdown();
    }
    return check_at_rest();
  }

 private:
  ControllerOptions options() {
    const Backoff doubling = Backoff::exponential(100us, 2ms);
    const Backoff throttled = Backoff::max_of(doubling, Backoff::token_bucket(1e5, 50));
    ControllerOptions options;
    options.workers = random_.one_in(6) ? 1 : std::thread::hardware_concurrency() + 2;
    options.queue = {
        .backoff = random_.one_in(2) ? doubling : throttled.with_jitter(0.5, random_.next()),
        .pending_delay = random_.one_in(2) ? PendingDelay::keep : PendingDelay::clear,
        .clock = real_time_ ? nullptr : &clock_,
        .tick = random_.one_in(2) ? 100us : 1ms,
        .spin = random_.one_in(4) ? 20us : 0us};
    if (random_.one_in(3)) options.queue.max_keys = ledger_.key_count();
    if (random_.one_in(3)) options.queue.forget_after = 1ms;
    return options;
  }

  std::vector<std::jthread> start_wave() {
    const std::uint32_t calls = 1 + random_.below(random_.one_in(4) ? 5'000 : 100);
    const std::uint32_t fresh_percent = random_.below(5) * 25;
    const Id hot_keys = random_.one_in(2) ? 3 : kHot;
    std::vector<std::jthread> threads;
    threads.reserve(kProducers);
    for (std::size_t index = 0; index < kProducers; ++index) {
      threads.emplace_back([=, this, seed = random_.next()] {
        Producer(index, seed, *subject_, ledger_, real_time_)
            .produce(calls, fresh_percent, hot_keys);
      });
    }
    return threads;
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
    const TimePoint deadline = steady_clock::now() + 30s;
    while (!ledger_.owed(Ledger::Due::all).empty()) {
      if (steady_clock::now() > deadline) require_no_more_owed_than(0, Ledger::Due::all);
      std::this_thread::sleep_for(500us);
    }
  }

  void end_calmly() {
    subject_->run_dry();
    require_no_more_owed_than(0, Ledger::Due::all);
    // Claim::done keeps a failure count, and only hot keys end that way.
    for (Id key = 0; key < kHot; ++key) subject_->forget(key);
  }

  void end_with_shutdown() {
    const Shutdown mode = random_.one_in(2) ? Shutdown::drain : Shutdown::finish_running;
    std::vector<std::jthread> producers = start_wave();
    std::this_thread::sleep_for(microseconds(random_.below(random_.one_in(2) ? 200 : 3'000)));
    const std::size_t dropped = subject_->shutdown(mode);
    producers.clear();
    if (mode == Shutdown::drain && dropped != 0) fail("a drain dropped ready keys");
    require_no_more_owed_than(dropped, Ledger::Due::undelayed);
    // A key whose retry was dropped may keep its failure count.
    for (Id key = 0; key < ledger_.key_count(); ++key) subject_->forget(key);
  }

  std::uint64_t check_at_rest() {
    ticker_ = {};
    const Stats stats = subject_->stats();
    if (std::max({stats.ready, stats.delayed, stats.running, stats.tracked_keys}) != 0) {
      fail_with_gauges("a gauge is not zero at rest");
    }
    if (stats.exceptions != 0) fail("a reconciler threw");
    const std::uint64_t runs = ledger_.audit();
    if (runs != stats.runs) {
      fail("stats count " + std::to_string(stats.runs) + " runs of " + std::to_string(runs));
    }
    return runs;
  }

  Random random_;
  bool pauses_;
  bool real_time_;
  Ledger ledger_;
  ManualClock clock_;
  std::unique_ptr<Subject> subject_;
  std::jthread ticker_;
};

}  // namespace

std::uint64_t play_round(std::uint64_t number, std::uint64_t seed) {
  return Round(number, seed).play();
}

}  // namespace reconq::stress
