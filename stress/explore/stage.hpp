// Makes a script's calls, and records them.
#pragma once

#include <array>
#include <bitset>
#include <cstddef>
#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "guest/subject.hpp"
#include "history.hpp"
#include "machine/threads.hpp"
#include "script.hpp"

namespace reconq::explore {

/// One line of a script, or the main thread.
struct Actor {
  std::size_t holder = 0;
  ThreadId thread = kMainThread;
  std::deque<int> claims{};
  std::optional<Op> call{};  ///< The one in progress, which names the keys that it has in hand.
};

class Stage {
 public:
  Stage(const Script& source, KeyKind kind);
  Stage(const Stage&) = delete;
  Stage& operator=(const Stage&) = delete;
  ~Stage();

  /// Starts the thread of a line. It makes its prelude, and waits for Wait::start.
  void start(std::size_t line);
  /// Returns the keys that a get took.
  std::size_t perform(Actor& actor, const Op& op);

  /// For the main thread.
  void rest();
  std::optional<ReferenceQueue::Info> inspect(int key);
  [[nodiscard]] Stats stats() const;
  /// False if no thread was waiting at a `later`.
  bool release_latecomers();

  /// The clock shows no more than the first, and no less than the second.
  [[nodiscard]] Millis time() const;
  [[nodiscard]] Millis settled_time() const;
  [[nodiscard]] std::size_t open_claims() const;

  const Script& script;
  History history;
  std::vector<Actor> actors;
  Actor main{.holder = kMaxActors};

  // Each is set once its call has returned.
  bool closed = false;
  bool stopped = false;
  bool destroyed = false;
  std::optional<std::uint64_t> runs_at_pause;
  std::size_t dropped = 0;

 private:
  void go_on(Actor& actor, std::size_t from);
  Stamp stamp();
  Event& record(const Op& op, const Stamp& begin);
  void add(const Op& op, const Stamp& begin);
  std::size_t get(Actor& actor, const Op& op, const Stamp& begin);
  void control(const Op& op, const Stamp& begin);
  void check_full(int key, const Stamp& begin) const;
  void check_barrier(const Stamp& begin) const;
  bool reconcile(int key);

  Reconcile reconcile_ = [this](int key) { return reconcile(key); };
  std::unique_ptr<Subject> subject_;
  Stamp last_stamp_;
  // A ManualClock shows a time between these, which count advances as they begin and as they end.
  Millis manual_time_ = 0;
  Millis advanced_time_ = 0;
  bool closing_ = false;
  bool stopping_ = false;
  bool late_ = false;

  // A worker's get and the end of its run are known only to lie between two calls of reconcile.
  std::array<Stamp, kMaxThreads> free_since_{};
  std::array<Event*, kMaxThreads> ending_{};
  std::bitset<kMaxKeys> has_run_;
};

}  // namespace reconq::explore
