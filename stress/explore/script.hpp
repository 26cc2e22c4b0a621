// A scenario, as text: "OPTIONS ; SETUP ; THREAD | THREAD ...". The setup and each thread are calls
// with commas between them. What a thread does before ">" is part of the setup, and gives it a
// context.
//
// A call is a verb of kVerbs, its numbers, and options of an add. Among those, "r1" to "r9" are
// reasons. "e1" and "e2" are errors, for a restore or the end of a run. "3-6" in place of a key
// repeats the call for each key, or makes them one batch, and "x3" repeats it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "support/reference_queue.hpp"

namespace reconq::explore {

using test::ReferenceQueue;
using Millis = ReferenceQueue::Millis;

inline constexpr int kMaxKeys = 64;
inline constexpr std::size_t kMaxActors = 5;

// clang-format off
enum class Verb : std::uint8_t {
  add, add_after, add_rate_limited, restore, add_many, forget, cancel, failures, inspect, stats,
  try_get, try_get_many, get, get_for, get_many, done, finish, retry, unavailable, requeue,
  serve, sweep, poll, stop, shutdown, for_each, retry_all, tick, destroy,
  respawn, later, starve, feed,
  wait_settled, wait_idle, barrier, pause, resume, set_workers, drain, abort, abandon,
};
// clang-format on

struct VerbInfo {
  std::string_view name;
  bool has_key = false;
  bool has_number = false;
};

inline constexpr auto kVerbs = std::to_array<VerbInfo>({
    {"add", true},
    {"add_after", true, true},  // Times are in milliseconds.
    {"add_rate_limited", true},
    {"restore", true, true},  // As backing off until this time, after one failure.
    {"add_many", true},
    {"forget", true},
    {"cancel", true},
    {"failures", true},
    {"inspect", true},
    {"stats"},
    {"try_get"},
    {"try_get_many", false, true},
    {"get"},
    {"get_for", false, true},
    {"get_many", false, true},
    {"done"},  // These five end the thread's oldest claim, if it has one.
    {"finish"},
    {"retry"},
    {"unavailable"},
    {"requeue", false, true},
    {"serve"},  // Gets and finishes keys until the get gives up.
    {"sweep"},  // The same with try_get.
    {"poll", false,
     true},    // One turn of the event loop, with this budget. On a queue it sweeps too.
    {"stop"},  // Fires the stop token that each `get` has, and no other verb.
    {"shutdown"},
    {"for_each"},
    {"retry_all"},
    {"tick", false, true},
    {"destroy"},  // The other threads may only end claims.
    {"respawn"},  // The thread exits, and a new one goes on.
    {"later"},    // Waits until a thread is frozen, or all is quiet.
    {"starve"},   // The thread's allocations fail, until it is fed.
    {"feed"},
    {"wait_settled"},
    {"wait_idle"},
    {"barrier"},  // Makes one, and waits for it.
    {"pause"},
    {"resume"},
    {"set_workers", false, true},
    {"drain"},
    {"abort"},    // Shutdown::finish_running.
    {"abandon"},  // The same, with no time for runs to end.
});

constexpr std::string_view name_of(Verb verb) {
  return kVerbs.at(static_cast<std::size_t>(verb)).name;
}
constexpr bool is_add(Verb verb) { return verb <= Verb::add_many; }
constexpr bool is_get(Verb verb) { return verb >= Verb::try_get && verb <= Verb::get_many; }
constexpr bool is_blocking_get(Verb verb) { return verb >= Verb::get && verb <= Verb::get_many; }
constexpr bool sets_timer(Verb verb) {
  return verb == Verb::add_after || verb == Verb::add_rate_limited || verb == Verb::retry ||
         verb == Verb::requeue || verb == Verb::restore || verb == Verb::unavailable;
}
constexpr bool is_end(Verb verb) { return verb >= Verb::done && verb <= Verb::requeue; }

struct Op {
  Verb verb = Verb::stats;
  int key = 0;
  int keys = 0;  ///< How many it names, from `key` on.
  int number = 0;
  ReferenceQueue::Add options{};
  std::size_t error = 0;

  [[nodiscard]] bool names(int other) const { return other >= key && other < key + keys; }
};

/// What a `restore` gives the queue.
inline ReferenceQueue::Info restored_by(const Op& op) {
  return {.state = KeyPhase::backing_off,
          .run_again = false,
          .due = op.number,
          .failures = 1,
          .priority = op.options.priority.value_or(Priority::normal),
          .tenant = op.options.tenant,
          .reasons = op.options.reasons,
          .error = op.error};
}

struct ScriptOptions {
  static constexpr Millis kQuiet = 2;
  static constexpr Millis kMaxWait = 3;
  static constexpr std::size_t kBound = 2;
  static constexpr Millis kOutageBackoff = 2;
  static constexpr std::size_t kBatchSize = 3;
  static constexpr Millis kLinger = 2;

  bool manual = false;  ///< A ManualClock. Otherwise there is a housekeeping thread.
  bool clear = false;
  bool wait = false;
  bool debounce = false;
  bool timed = false;
  bool bounded = false;
  bool strict = false;
  bool capped = false;  ///< One run at a time at normal priority, and for each tenant.
  bool paired = false;  ///< The same with two.
  bool rate = false;
  bool controller = false;  ///< With two workers.
  bool failing = false;     ///< The controller's first run of each key is a retry.
  bool down = false;        ///< That run says unavailable.
  bool batch = false;       ///< The controller has a batch reconciler, which lingers.
  bool moved = false;       ///< The last run of each batch ends on a new thread.
  bool hook = false;        ///< The controller has Hooks::on_dropped.
  /// Driver::caller, so there are no workers and no housekeeping thread. At each rest, the main
  /// thread polls while the descriptor is readable.
  bool loop = false;

  /// 0 if there is none.
  [[nodiscard]] std::uint32_t cap() const {
    if (capped) return 1;
    return paired ? 2 : 0;
  }
};

struct Script {
  struct Actor {
    std::vector<Op> prelude;
    std::vector<Op> ops;
  };

  /// Throws std::invalid_argument.
  explicit Script(std::string source);

  [[nodiscard]] bool uses(Verb verb) const;

  std::string text;
  ScriptOptions options;
  std::vector<Op> setup;
  std::vector<Actor> actors;
  std::vector<int> keys;
  /// Whether gets share a lock.
  bool by_tenant = false;
  bool by_priority = false;
  bool has_outages = false;
};

}  // namespace reconq::explore
