// A queue that records its calls, and checks them against a PlainQueue.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <future>
#include <optional>
#include <ostream>
#include <span>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include <reconq/reconq.hpp>

#include "base/test_seam.hpp"
#include "queue/engine.hpp"
#include "queue/plain_queue.hpp"
#include "support/helpers.hpp"
#include "support/hold.hpp"

namespace reconq::detail::held_call {

/// It is untyped, so that one body serves both kinds of key.
class RecordedQueue {
 public:
  explicit RecordedQueue(KeyKind kind)
      : integers_(kind == KeyKind::integer), queue_({.clock = &clock_}, {.kind = kind}) {}

  void add(int key) {
    note({.kind = Call::Kind::add,
          .key = key,
          .added = integers_ ? queue_.add<KeyKind::integer>({nullptr, number_of(key)})
                             : queue_.add<KeyKind::bytes>(bytes_of(name_of(key)))});
  }

  void add_after(int key, std::chrono::seconds delay) {
    note({.kind = Call::Kind::add_after,
          .key = key,
          .time = delay,
          .added = integers_
                       ? queue_.add_after<KeyKind::integer>({nullptr, number_of(key)}, delay, {})
                       : queue_.add_after<KeyKind::bytes>(bytes_of(name_of(key)), delay, {})});
  }

  void cancel(int key) {
    const std::string name = name_of(key);
    note({.kind = Call::Kind::cancel,
          .key = key,
          .found = queue_.cancel(integers_ ? KeyRef{nullptr, number_of(key)} : bytes_of(name))});
  }

  /// Keeps the claim. False if there was none.
  bool get() {
    RunHandle run{};
    const bool found = queue_.try_get(run);
    if (found) book().claims.push_back(run);
    note({.kind = Call::Kind::get, .key = found ? key_of(run) : kNoKey});
    return found;
  }

  /// What Claim::done does, for the latest claim.
  void done() {
    const RunHandle run = book().claims.back();
    book().claims.pop_back();
    const int key = key_of(run);
    finish_claim(queue_.engine(), run.id, nullptr);
    note({.kind = Call::Kind::done, .key = key});
  }

  void get_all() {
    while (get()) {
    }
  }

  void run_all() {
    while (get()) done();
  }

  void add_spare() { add(next_spare_++); }

  void cancel_spare() {
    add(next_spare_);
    cancel(next_spare_++);
  }

  // These two may go on until the held call ends, so each must be a rival's last.
  void advance(std::chrono::seconds step) {
    note({.kind = Call::Kind::advance, .time = step});
    call_that_waits([this, step] { clock_.advance(step); });
  }

  void shutdown() {
    note({.kind = Call::Kind::shutdown});
    call_that_waits([this] { queue_.shutdown(); });
  }

  /// Leaves this thread just past the start of a block and of an era, with one key in its lane.
  void warm_up(int idle, int ready) {
    for (std::uint32_t i = 1; i <= 2 * kBlockEntries; ++i) {
      add(i == 2 * kBlockEntries && idle != kNoKey ? idle : next_spare_++);
      run_all();
    }
    add(ready);
  }

  using Script = void (*)(RecordedQueue&);

  /// As hold_at, and then checks the contract.
  bool race(std::uint64_t step, Script prepare, Script held, Script rival) {
    std::size_t first = 0;
    const bool stopped = hold_at(
        step, [&] { held(*this); }, [&] { rival(*this); },
        [&] {
          prepare(*this);
          first = main_.history.size();
          held_.claims.swap(main_.claims);
          is_held = true;
        });
    waiters_.clear();
    const std::size_t last = main_.history.size();
    wind_down();
    check_history(first, last);
    check_counts();
    return stopped;
  }

 private:
  struct Book {
    std::vector<Call> history;
    std::vector<RunHandle> claims;
  };

  static constexpr std::uint32_t kBlockEntries = tuning::kBlockBytes / 8 - 2;
  static constexpr std::string_view kPrefix = "some-namespace/some-name-";

  static std::uint64_t number_of(int key) { return static_cast<std::uint64_t>(key); }
  static std::string name_of(int key) { return std::string(kPrefix) + std::to_string(key); }
  static KeyRef bytes_of(const std::string& name) { return {name.data(), name.size()}; }

  [[nodiscard]] int key_of(const RunHandle& run) const {
    if (integers_) return static_cast<int>(run.key.number);
    const std::string name(static_cast<const char*>(run.key.data), run.key.number);
    EXPECT_TRUE(name.starts_with(kPrefix)) << name;
    return std::stoi(name.substr(kPrefix.size()));
  }

  Book& book() { return is_held ? held_ : main_; }
  void note(const Call& call) { book().history.push_back(call); }

  /// Starts `call` on a new thread. True once it has ended, and false once it has made more
  /// accesses than a wait for calls needs, unless it spins.
  bool ends_promptly(std::function<void()> call) {
    std::promise<bool> promise;
    std::future<bool> ended = promise.get_future();
    waiters_.emplace_back([call = std::move(call), promise = std::move(promise)]() mutable {
      bool spun = false;
      const std::function<void()> on_spin = [&] {
        spun = true;
        promise.set_value(false);
      };
      seam::call_before_access(32, &on_spin);
      call();
      seam::call_before_access(0, nullptr);
      if (!spun) promise.set_value(true);
    });
    return ended.get();
  }

  /// Takes `call` to its end, or, if the held thread is pinned, to where it waits for that.
  void call_that_waits(const std::function<void()>& call) {
    if (ends_promptly([this] { queue_.engine().threads.wait_for_calls(); })) {
      call();
      look();  // The held call is not under way, so the gauges are exact.
    } else {
      ends_promptly(call);
    }
  }

  test::Gauges look() {
    const test::Gauges gauges = test::gauges(queue_);
    note({.kind = Call::Kind::stats, .gauges = gauges});
    return gauges;
  }

  void wind_down() {
    look();
    // With the claims still open, so that a second run of one would show.
    get_all();
    EXPECT_EQ(look().ready, 0U) << "a ready key cannot be got";
    main_.claims.insert(main_.claims.end(), held_.claims.begin(), held_.claims.end());
    while (!main_.claims.empty()) done();
    // The first step fires a timer that a rival's advance missed, and the second only short delays.
    for (const std::chrono::seconds step : {0s, 2s, 3600s}) {
      note({.kind = Call::Kind::advance, .time = step});
      clock_.advance(step);
      look();
      run_all();
    }
    EXPECT_EQ(look(), test::Gauges{}) << "a key is lost";
  }

  void check_history(std::size_t first, std::size_t last) const {
    const std::span<const Call> history(main_.history);
    const auto replay = [](PlainQueue& model, std::span<const Call> calls) {
      return std::ranges::all_of(calls, [&](const Call& call) { return model.allows(call); });
    };
    for (std::size_t place = first; place <= last; ++place) {
      PlainQueue model;
      if (replay(model, history.first(place)) && replay(model, held_.history) &&
          replay(model, history.subspan(place))) {
        return;
      }
    }
    testing::Message story;
    for (std::size_t i = 0; i < history.size(); ++i) {
      story << (i == first ? "\nwhile it was held: " : "") << (i == last ? "\nafter it: " : "")
            << history[i] << "; ";
    }
    ADD_FAILURE() << "no place fits the held " << held_.history.front() << "\nbefore it: " << story;
  }

  void check_counts() const {
    Stats expected;
    for (const Book* each : {&main_, &held_}) {
      for (const Call& call : each->history) {
        if (call.kind == Call::Kind::add || call.kind == Call::Kind::add_after) {
          if (call.added == Added::queued) ++expected.queued;
          if (call.added == Added::merged) ++expected.merged;
          if (call.added == Added::closed) ++expected.refused;
        }
        if (call.kind == Call::Kind::get && call.key != kNoKey) ++expected.runs;
        if (call.found) ++expected.cancelled;
      }
    }
    const Stats stats = queue_.stats();
    EXPECT_EQ(stats.queued, expected.queued);
    EXPECT_EQ(stats.merged, expected.merged);
    EXPECT_EQ(stats.refused, expected.refused);
    EXPECT_EQ(stats.runs, expected.runs);
    EXPECT_EQ(stats.cancelled, expected.cancelled);
  }

  static inline thread_local bool is_held = false;

  bool integers_;
  ManualClock clock_;
  QueueCore queue_;
  Book main_;
  Book held_;
  int next_spare_ = kFirstSpare;
  std::vector<std::jthread> waiters_;
};

}  // namespace reconq::detail::held_call
