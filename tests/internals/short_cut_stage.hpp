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
#include "internals/hold.hpp"
#include "internals/plain_queue.hpp"
#include "queue/engine.hpp"
#include "support/helpers.hpp"

namespace reconq::detail::short_cut {

/// A queue, and the history of its calls. It is untyped, so that one body serves both kinds of key.
class Stage {
 public:
  // The index is roomy, so that the queue's random seed seldom denies a key its short cut.
  explicit Stage(KeyKind kind)
      : integers_(kind == KeyKind::integer),
        queue_({.expected_keys = 32, .clock = &clock_}, {.kind = kind}) {}

  void add(int key) {
    note({.kind = Deed::Kind::add,
          .key = key,
          .added = integers_ ? queue_.add_integer(number_of(key))
                             : queue_.add_bytes(bytes_of(name_of(key)))});
  }

  void add_after(int key, std::chrono::seconds delay) {
    note({.kind = Deed::Kind::add_after,
          .key = key,
          .time = delay,
          .added = integers_ ? queue_.add_integer_after(number_of(key), delay)
                             : queue_.add_bytes_after(bytes_of(name_of(key)), delay)});
  }

  void cancel(int key) {
    const std::string name = name_of(key);
    note({.kind = Deed::Kind::cancel,
          .key = key,
          .found = queue_.cancel(integers_ ? KeyRef{nullptr, number_of(key)} : bytes_of(name))});
  }

  /// Keeps the claim. False if there was none.
  bool get() {
    RunHandle lease{};
    const bool found = queue_.try_get(lease);
    if (found) book().claims.push_back(lease);
    note({.kind = Deed::Kind::get, .key = found ? key_of(lease) : kNoKey});
    return found;
  }

  /// What Claim::done does, for the latest claim.
  void done() {
    const RunHandle lease = book().claims.back();
    book().claims.pop_back();
    const int key = key_of(lease);
    end_run(queue_.engine(), lease.id, lease.key, nullptr, 0);
    note({.kind = Deed::Kind::done, .key = key});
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
    note({.kind = Deed::Kind::advance, .time = step});
    call_that_waits([this, step] { clock_.advance(step); });
  }

  void shutdown() {
    note({.kind = Deed::Kind::shutdown});
    call_that_waits([this] { queue_.shutdown(); });
  }

  /// Leaves this thread just past the start of a block and of an era, with one key in its lane.
  void warm_up(int idle, int ready) {
    for (std::uint32_t i = 1; i <= 2 * tuning::kBlockEntries; ++i) {
      add(i == 2 * tuning::kBlockEntries && idle != kNoKey ? idle : next_spare_++);
      run_all();
    }
    add(ready);
  }

  using Script = void (*)(Stage&);

  /// As hold_at, and then checks the contract.
  bool race(std::uint64_t step, Script prepare, Script held, Script rival) {
    std::size_t first = 0;
    const bool stopped = hold_at(
        step,
        [&] {
          const std::uint64_t before = seam::atomic_accesses();
          held(*this);
          accesses_ = seam::atomic_accesses() - before;
        },
        [&] { rival(*this); },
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

  /// Those of the held call.
  [[nodiscard]] std::uint64_t accesses() const { return accesses_; }

 private:
  struct Book {
    std::vector<Deed> history;
    std::vector<RunHandle> claims;
  };

  static constexpr std::string_view kPrefix = "some-namespace/some-name-";

  static std::uint64_t number_of(int key) { return static_cast<std::uint64_t>(key); }
  static std::string name_of(int key) { return std::string(kPrefix) + std::to_string(key); }
  static KeyRef bytes_of(const std::string& name) { return {name.data(), name.size()}; }

  [[nodiscard]] int key_of(const RunHandle& lease) const {
    if (integers_) return static_cast<int>(lease.number);
    const std::string name(static_cast<const char*>(lease.key), lease.number);
    EXPECT_TRUE(name.starts_with(kPrefix)) << name;
    return std::stoi(name.substr(kPrefix.size()));
  }

  Book& book() { return is_held ? held_ : main_; }
  void note(const Deed& deed) { book().history.push_back(deed); }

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
    if (ends_promptly([this] { queue_.engine().wait_for_calls(); })) {
      call();
      look();  // The held call is not under way, so the gauges are exact.
    } else {
      ends_promptly(call);
    }
  }

  test::Gauges look() {
    const test::Gauges gauges = test::gauges(queue_);
    note({.kind = Deed::Kind::stats, .gauges = gauges});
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
      note({.kind = Deed::Kind::advance, .time = step});
      clock_.advance(step);
      look();
      run_all();
    }
    EXPECT_EQ(look(), test::Gauges{}) << "a key is lost";
    EXPECT_EQ(queue_.engine().totals()[Gauge::stale], 0);
  }

  void check_history(std::size_t first, std::size_t last) const {
    const std::span<const Deed> history(main_.history);
    const auto replay = [](PlainQueue& model, std::span<const Deed> deeds) {
      return std::ranges::all_of(deeds, [&](const Deed& deed) { return model.allows(deed); });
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
      for (const Deed& deed : each->history) {
        if (deed.kind == Deed::Kind::add || deed.kind == Deed::Kind::add_after) {
          if (deed.added == Added::queued) ++expected.queued;
          if (deed.added == Added::merged) ++expected.merged;
          if (deed.added == Added::closed) ++expected.refused;
        }
        if (deed.kind == Deed::Kind::get && deed.key != kNoKey) ++expected.runs;
        if (deed.found) ++expected.cancelled;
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
  std::uint64_t accesses_ = 0;
  std::vector<std::jthread> waiters_;
};

}  // namespace reconq::detail::short_cut
