// The short cuts of engine_quick.cpp, which only a warm thread takes, held at each step in turn.
//
// Every call's answer is written down. The held call must fit in at some place among those that it
// overlapped, so that the whole is a history that a plain queue could have had.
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

#include "internals/hold.hpp"
#include "queue/engine.hpp"
#include "queue/test_seam.hpp"
#include "support/helpers.hpp"

namespace reconq::detail {
namespace {

using namespace std::chrono_literals;

// Keys are numbers. The held call and its rivals meet on kContested.
constexpr int kNoKey = -1;
constexpr int kContested = 0;
constexpr int kNeighbour = 1;
constexpr int kFirstSpare = 2;
constexpr int kKeyCount = 64;

/// One call and its answer.
struct Deed {
  enum class Kind : std::uint8_t { add, add_after, cancel, get, done, advance, shutdown, stats };

  Kind kind = Kind::get;
  int key = kNoKey;
  std::chrono::seconds time{};
  Added added = Added::queued;
  bool found = false;
  test::Gauges gauges{};

  friend std::ostream& operator<<(std::ostream& out, const Deed& deed) {
    constexpr std::array kNames{"add",  "add_after", "cancel",   "get",
                                "done", "advance",   "shutdown", "stats"};
    out << kNames[static_cast<std::size_t>(deed.kind)];
    if (deed.key != kNoKey) out << ' ' << deed.key;
    if (deed.kind == Kind::add || deed.kind == Kind::add_after) out << ' ' << deed.added;
    if (deed.kind == Kind::cancel) out << (deed.found ? " found" : " absent");
    if (deed.kind == Kind::stats) out << ' ' << deed.gauges;
    return out;
  }
};

class PlainQueue {
 public:
  /// False if the contract forbids this answer now.
  bool allows(const Deed& deed) {
    Key none;
    Key& key = deed.key == kNoKey ? none : keys_[static_cast<std::size_t>(deed.key)];
    switch (deed.kind) {
      case Deed::Kind::add:
        if (closed_) return deed.added == Added::closed;
        return deed.added == (std::exchange(key.owed, true) ? Added::merged : Added::queued);
      case Deed::Kind::add_after: {
        if (closed_) return deed.added == Added::closed;
        const bool merges = key.delayed();
        key.due = std::min(key.due, now_ + deed.time);
        return deed.added == (merges ? Added::merged : Added::queued);
      }
      case Deed::Kind::cancel:
        return deed.found == std::exchange(key, {.running = key.running}).live();
      case Deed::Kind::get:
        // It may find nothing while another call is in progress.
        return deed.key == kNoKey ||
               (std::exchange(key.owed, false) && !std::exchange(key.running, true));
      case Deed::Kind::done:
        return std::exchange(key.running, false);
      case Deed::Kind::advance:
        now_ += deed.time;
        for (Key& each : keys_) {
          if (each.due <= now_) each = {.owed = true, .running = each.running};
        }
        return true;
      case Deed::Kind::shutdown:
        closed_ = true;
        for (Key& each : keys_) each.due = std::chrono::seconds::max();
        return true;
      case Deed::Kind::stats:
        return deed.gauges == gauges();
    }
    return false;
  }

 private:
  struct Key {
    bool owed = false;
    bool running = false;
    std::chrono::seconds due = std::chrono::seconds::max();

    [[nodiscard]] bool delayed() const { return due != std::chrono::seconds::max(); }
    [[nodiscard]] bool live() const { return owed || running || delayed(); }
  };

  [[nodiscard]] test::Gauges gauges() const {
    test::Gauges sums;
    for (const Key& key : keys_) {
      if (key.owed && !key.running) ++sums.ready;
      if (key.delayed()) ++sums.delayed;
      if (key.running) ++sums.running;
      if (key.live()) ++sums.tracked;
    }
    return sums;
  }

  std::array<Key, kKeyCount> keys_{};
  std::chrono::seconds now_{};
  bool closed_ = false;
};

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
    Lease lease{};
    const bool found = queue_.try_get(lease);
    if (found) book().claims.push_back(lease);
    note({.kind = Deed::Kind::get, .key = found ? key_of(lease) : kNoKey});
    return found;
  }

  /// What Claim::done does, for the latest claim.
  void done() {
    const Lease lease = book().claims.back();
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
    std::vector<Lease> claims;
  };

  static constexpr std::string_view kPrefix = "some-namespace/some-name-";

  static std::uint64_t number_of(int key) { return static_cast<std::uint64_t>(key); }
  static std::string name_of(int key) { return std::string(kPrefix) + std::to_string(key); }
  static KeyRef bytes_of(const std::string& name) { return {name.data(), name.size()}; }

  [[nodiscard]] int key_of(const Lease& lease) const {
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

struct Rival {
  const char* name;
  Stage::Script script;
};

constexpr std::array kRivals{
    Rival{"adds the key and keeps its claim",
          [](Stage& stage) {
            stage.add(kContested);
            stage.get_all();
            stage.add(kContested);
            stage.get_all();
          }},
    Rival{"adds the key", [](Stage& stage) { stage.add(kContested); }},
    Rival{"cancels the key", [](Stage& stage) { stage.cancel(kContested); }},
    Rival{"cancels the key and adds it again",
          [](Stage& stage) {
            stage.cancel(kContested);
            stage.add(kContested);
          }},
    Rival{"delays the key", [](Stage& stage) { stage.add_after(kContested, 60s); }},
    // It takes three empty lanes for a consumer to withdraw them.
    Rival{"drains the lanes and withdraws them",
          [](Stage& stage) {
            stage.add_spare();
            std::thread([&] { stage.add_spare(); }).join();
            stage.run_all();
          }},
    Rival{"compacts the lanes",
          [](Stage& stage) {
            for (int i = 0; i < 12; ++i) stage.cancel_spare();
          }},
    Rival{"grows the index and adds the key",
          [](Stage& stage) {
            for (int i = 0; i < kKeyCount - 12; ++i) stage.add_spare();
            stage.add(kContested);
          }},
    // That fires timers, sweeps the index, and frees empty lanes and the blocks at hand.
    Rival{"drains the lanes and advances the clock",
          [](Stage& stage) {
            stage.run_all();
            stage.advance(1s);
          }},
    Rival{"shuts down", [](Stage& stage) { stage.shutdown(); }},
};

struct ShortCut {
  const char* name;
  Stage::Script prepare;
  Stage::Script call;
  /// Atomic accesses, with two to spare. Falling back on the general call takes at least five more.
  std::uint64_t budget;

  friend std::ostream& operator<<(std::ostream& out, const ShortCut& cut) {
    return out << cut.name;
  }
};

void add_contested(Stage& stage) { stage.add(kContested); }
void delay_contested(Stage& stage) { stage.add_after(kContested, 1s); }

constexpr std::array kShortCuts{
    ShortCut{"AddOfANewKey", [](Stage& stage) { stage.warm_up(kNoKey, kNeighbour); }, add_contested,
             26},
    ShortCut{"AddOfAnIdleKey", [](Stage& stage) { stage.warm_up(kContested, kNeighbour); },
             add_contested, 27},
    ShortCut{"AddToAnEmptyLane",
             [](Stage& stage) {
               stage.warm_up(kContested, kNeighbour);
               stage.run_all();
             },
             add_contested, 29},
    ShortCut{"AddOfAReadyKey", [](Stage& stage) { stage.warm_up(kNoKey, kContested); },
             add_contested, 20},
    ShortCut{"AddOfAKeyThatOwesAnotherRun",
             [](Stage& stage) {
               stage.warm_up(kNoKey, kContested);
               stage.get();
               stage.add(kContested);
             },
             add_contested, 20},
    ShortCut{"AddAfterOfANewKey",
             [](Stage& stage) {
               stage.warm_up(kNoKey, kNeighbour);
               stage.add_after(kNeighbour, 1s);
             },
             delay_contested, 27},
    ShortCut{"AddAfterOfAnIdleKey",
             [](Stage& stage) {
               stage.warm_up(kContested, kNeighbour);
               stage.add_after(kNeighbour, 1s);
             },
             delay_contested, 27},
    ShortCut{"TryGet",
             [](Stage& stage) {
               stage.warm_up(kNoKey, kNeighbour);
               stage.add(kContested);
               stage.get();  // Leaves quota for one more.
               stage.done();
             },
             [](Stage& stage) { stage.get(); }, 23},
    ShortCut{"Done",
             [](Stage& stage) {
               stage.warm_up(kNoKey, kContested);
               stage.get();
             },
             [](Stage& stage) { stage.done(); }, 19},
};

class HeldShortCut : public testing::TestWithParam<ShortCut> {
 protected:
  static void race_at_each_step(KeyKind kind) {
    const ShortCut& cut = GetParam();
    std::uint64_t fewest = UINT64_MAX;
    // ThreadSanitizer is ten times slower, so there the rivals share the steps out.
    constexpr std::uint64_t kStride = RECONQ_THREAD_SANITIZED != 0 ? 3 : 1;
    std::uint64_t turn = 0;
    for (const Rival& rival : kRivals) {
      for (std::uint64_t step = turn++ % kStride;; step += kStride) {
        SCOPED_TRACE(testing::Message() << "at step " << step << ", a rival " << rival.name);
        Stage stage(kind);
        const bool stopped = stage.race(step, cut.prepare, cut.call, rival.script);
        if (HasFailure()) return;
        if (!stopped) {
          fewest = std::min(fewest, stage.accesses());
          break;
        }
      }
    }
    EXPECT_LE(fewest, cut.budget) << "the warm-up no longer leads to the short cut";
  }
};

TEST_P(HeldShortCut, KeepsTheContractForIntegers) { race_at_each_step(KeyKind::integer); }
TEST_P(HeldShortCut, KeepsTheContractForStrings) { race_at_each_step(KeyKind::bytes); }

INSTANTIATE_TEST_SUITE_P(Each, HeldShortCut, testing::ValuesIn(kShortCuts),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace reconq::detail
