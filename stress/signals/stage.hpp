// One queue, from new to empty, with a victim and a consumer that sleeps in get. The thread that
// makes the stage freezes the victim several times, and each time starts a thread to do the work.
#pragma once

#include <pthread.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <ctime>
#include <future>
#include <stop_token>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include <reconq/queue.hpp>

#include "caller.hpp"
#include "calls.hpp"
#include "common.hpp"
#include "freeze_debts.hpp"
#include "freezer.hpp"
#include "round.hpp"
#include "victim.hpp"
#include "work.hpp"

namespace reconq::stress::signals {

template <class Key>
class Stage {
 public:
  Stage(const Scenario& scenario, Labels labels, QueueOptions options, std::uint64_t seed)
      : scenario_(scenario),
        subject_(with_hook(std::move(options)), labels),
        me_(subject_, seed),
        consumer_([this](const std::stop_token& stop) { consume(stop); }) {
    if (scenario.call == Call::housekeeping) return;
    victim_ = std::jthread([this, dice = me_.random.next()](const std::stop_token& stop) {
      Victim<Key>(subject_, scenario_.call, dice, stop).work();
      // It must answer signals until they end.
      signals_ended_.get_future().wait();
    });
    target_ = victim_.native_handle();
  }

  /// Makes fewer freezes than `wanted` if its keys or its tries run out.
  void play(std::uint64_t wanted, Tally& tally) {
    std::uint64_t freezes = 0;
    for (int tries = 0; tries < 1000 && freezes < wanted && !me_.debts.spent(); ++tries) {
      prompt();
      // The timer's interrupt is what picks the instruction.
      std::this_thread::sleep_for(std::chrono::nanoseconds(1 + me_.random.below(100'000)));
      const Place place = freeze_if_in(scenario_.place(), target_);
      ++tally.signals;
      if (place == Place::allocator) ++tally.in_allocator;
      if (place != scenario_.place()) continue;
      work_past_victim(tally);
      thaw();
      ++freezes;
      // So that the next freeze is excused none of this one's keys.
      await("keys are lost after the thaw", [&] { return later_keys() == 0; });
    }
    tally.freezes += freezes;
    account_for_keys();
  }

 private:
  QueueOptions with_hook(QueueOptions options) {
    options.on_thread_start = [this](ThreadRole, std::size_t) {
      target_ = pthread_self();
      move_to(Place::inside);
    };
    return options;
  }

  // With a stop token of its own: a get takes the lock that std::stop_token has for its callbacks.
  void consume(const std::stop_token& stop) {
    Caller<Key> me(subject_, 0);
    std::vector<Claim<Key>> claims;
    while (auto claim = me.queue.get(stop)) {
      me.run(*claim);
      me.queue.get_many(claims, 2, stop);
      for (Claim<Key>& each : claims) me.run(each);
      claims.clear();
    }
  }

  /// Wakes a victim that may be asleep.
  void prompt() {
    const Call call = scenario_.call;
    if (call == Call::get || call == Call::get_many || call == Call::sleep) {
      for (int i = 0; i < 2; ++i) me_.add(me_.debts.take_keys(1), Debt::earlier);
    }
    if (call != Call::housekeeping) return;
    for (int i = 0; i < 256; ++i) {
      const std::uint64_t key = me_.debts.take_keys(2);
      me_.debts.owe(key, Debt::earlier);
      me_.queue.add_after(me_.spell(key), kSoon, me_.options());
      me_.park(key + 1);
      me_.unpark(key + 1);
    }
  }

  void work_past_victim(Tally& tally) {
    const bool may_block_gets = scenario_.locks && subject_.labels == Labels::tenants;
    const std::uint64_t first = parked_.emplace_back(me_.debts.take_keys(kWorkKeys));
    auto worker = std::async(std::launch::async, [&, seed = me_.random.next()] {
      Caller<Key> me(subject_, seed);
      work(me, first, !may_block_gets);
    });
    if (worker.wait_for(kPatience) != std::future_status::ready) {
      fail(frozen() + " blocks another thread's call");
    }
    worker.get();

    if (scenario_.control) {
      if (consumer_is_blocked()) ++tally.blocked;
    } else if (!may_block_gets) {
      await(frozen() + " delays keys that it does not hold", [&] { return others_are_done(); });
    }
  }

  // The counts only fall by now, so they need not be read at one instant.
  [[nodiscard]] bool others_are_done() const {
    const FreezeDebts& debts = subject_.debts;
    // It holds up every timer, and no other key.
    if (scenario_.call == Call::housekeeping) return debts.waiting(Debt::later) == 0;
    return later_keys() == 0 && debts.waiting() <= scenario_.holds;
  }

  [[nodiscard]] std::int64_t later_keys() const {
    return subject_.debts.waiting(Debt::later) + subject_.debts.waiting(Debt::later_timer);
  }

  /// By CPU time, so that it needs no timeout: a thread that waits for the lock keeps trying it,
  /// and one that only lacks a core uses none.
  bool consumer_is_blocked() {
    constexpr std::chrono::milliseconds kFutile{1};
    std::uint64_t runs = me_.debts.runs();
    auto at_last_run = consumer_cpu_time();
    bool blocked = false;
    await("the control neither finishes nor blocks", [&] {
      const auto used = consumer_cpu_time();
      const std::uint64_t before = std::exchange(runs, me_.debts.runs());
      if (runs != before) at_last_run = used;
      if (others_are_done()) return true;
      blocked = used - at_last_run > kFutile;
      return blocked;
    });
    return blocked;
  }

  std::chrono::nanoseconds consumer_cpu_time() {
    clockid_t clock{};
    timespec time{};
    if (pthread_getcpuclockid(consumer_.native_handle(), &clock) != 0 ||
        clock_gettime(clock, &time) != 0) {
      fail("cannot read the consumer's CPU time");
    }
    return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
  }

  void account_for_keys() {
    signals_ended_.set_value();
    victim_ = {};
    for (const std::uint64_t first : parked_) {
      for (std::uint64_t i = 0; i < kWorkKeys; i += kParkedEvery) me_.unpark(first + i);
    }
    // Stats are exact only at rest, so the consumer stops, and this thread runs what it leaves.
    await("keys are lost after the thaw", [&] { return me_.debts.waiting() == 0; });
    consumer_ = {};
    await("keys stay live after the thaw", [&] {
      while (auto claim = me_.queue.try_get()) me_.run(*claim);
      return me_.queue.stats().tracked_keys == 0;
    });
    expect(me_.queue.stats().runs == me_.debts.runs(), "stats");
  }

  /// It makes no call on the queue, which might do a frozen thread's work for it.
  void await(const std::string& failure, auto done) {
    const auto deadline = std::chrono::steady_clock::now() + kPatience;
    while (!done()) {
      if (std::chrono::steady_clock::now() > deadline) {
        fail(failure + ": " + std::to_string(me_.debts.waiting()) + " wait, and " +
             std::to_string(later_keys()) + " of them were added during a freeze");
      }
      std::this_thread::sleep_for(2 * kSoon);
    }
  }

  [[nodiscard]] std::string frozen() const {
    return "a thread frozen in " + std::string(scenario_.name);
  }

  const Scenario& scenario_;
  pthread_t target_{};
  Subject<Key> subject_;
  Caller<Key> me_;
  std::vector<std::uint64_t> parked_;  // The first key of each freeze's work.
  std::promise<void> signals_ended_;
  std::jthread consumer_;
  std::jthread victim_;
};

}  // namespace reconq::stress::signals
