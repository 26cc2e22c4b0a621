// Makes a script's calls, and records them.
#pragma once

#include <array>
#include <bitset>
#include <cstddef>
#include <deque>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "guest/subject.hpp"
#include "hand_over.hpp"
#include "history.hpp"
#include "machine/threads.hpp"
#include "script.hpp"

namespace reconq::explore {

inline constexpr Nanos kMillisecond = 1'000'000;

/// One line of a script, or the main thread.
struct Actor {
  std::size_t holder = 0;
  ThreadId thread = kMainThread;
  std::deque<int> claims{};
  std::optional<Op> call{};  ///< The one in progress, which names the keys that it has in hand.
};

class Stage final : private Listener {
 public:
  Stage(const Script& source, KeyKind kind);
  Stage(const Stage&) = delete;
  Stage& operator=(const Stage&) = delete;
  ~Stage() override;

  /// Starts the thread of a line. It makes its prelude, and waits for Wait::start.
  void start(std::size_t line);
  /// Returns the keys that a get took.
  std::size_t perform(Actor& actor, const Op& op);

  /// For the main thread.
  void rest();
  std::optional<ReferenceQueue::Info> inspect(int key);
  [[nodiscard]] Stats stats() const;
  /// Plays the event loop for one turn, if there is one and its descriptor is readable.
  bool answer_descriptor();
  /// False if no thread was waiting at a `later`.
  bool release_latecomers();

  /// The clock shows no more than the first, and no less than the second.
  [[nodiscard]] Millis time() const;
  [[nodiscard]] Millis settled_time() const;
  [[nodiscard]] std::size_t open_claims() const;
  [[nodiscard]] std::uint64_t runs_seen() const;
  [[nodiscard]] bool closing() const { return closing_; }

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
  std::vector<DroppedKey> handed_over;
  /// The runs that had been seen when a rest first found a batch lingering, and the time then.
  std::optional<std::pair<std::uint64_t, Millis>> lingering;

 private:
  void go_on(Actor& actor, std::size_t from);
  Stamp stamp();
  Event& record(const Op& op, const Stamp& begin);
  void add(const Op& op, const Stamp& begin);
  std::size_t get(Actor& actor, const Op& op, const Stamp& begin);
  void control(const Op& op, const Stamp& begin);
  void check_full(int key, const Stamp& begin) const;
  void check_barrier(const Stamp& begin) const;
  void list(const Stamp& begin);
  void count_probes(std::size_t started);
  void count_end(Verb end);
  void reconcile(std::span<Run> runs) override;
  void on_dropped(int key, const ReferenceQueue::Info& info) override;

  bool keys_collide_;
  std::unique_ptr<Subject> subject_;
  Stamp last_stamp_;
  // A ManualClock shows a time between these, which count advances as they begin and as they end.
  Millis manual_time_ = 0;
  Millis advanced_time_ = 0;
  bool closing_ = false;
  bool stopping_ = false;
  bool late_ = false;
  /// Those in flight, from a rest in an outage until some run may have ended that.
  std::optional<std::size_t> probes_;

  // A worker's get and the end of its run are known only to lie between two calls of reconcile.
  std::array<Stamp, kMaxThreads> free_since_{};
  std::array<std::vector<Event*>, kMaxThreads> ending_{};
  std::vector<Event*> ending_elsewhere_;
  std::bitset<kMaxKeys> has_run_;
};

}  // namespace reconq::explore
