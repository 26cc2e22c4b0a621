// The checker's own account of which keys are owed a run, kept apart from the library.
//
// It checks that no accepted add is lost, that a run sees what was written before the add, and that
// a key's runs neither overlap, lack an order nor exceed a limit. Its atomics are all relaxed, so
// the library alone orders the plain fields, and TSan reports any ordering that is missing.
#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <reconq/key_info.hpp>
#include <reconq/result.hpp>
#include <reconq/stats.hpp>

#include "backend.hpp"
#include "common.hpp"
#include "in_flight.hpp"
#include "plan.hpp"

namespace reconq::stress {

using Id = std::uint32_t;
using TimePoint = std::chrono::steady_clock::time_point;

inline constexpr std::size_t kProducers = 4;

/// Keys 0 to kSteady-1 are hot, and never cancelled. Those up to kHot-1 are hot, and cancelled at
/// random. The rest are fresh: each belongs to one producer, which uses it for one turn.
inline constexpr Id kSteady = 24;
inline constexpr Id kHot = 32;

/// Many keys share each text. A key has two, which its runs give in turn.
std::string error_text(Id key, std::uint32_t run);

/// Fails unless `info` could be true of a key at one moment.
void check_consistent(Id key, const KeyInfo& info);

class Ledger {
 public:
  /// One add, from before the call to after it.
  struct Ticket {
    std::size_t producer;
    Id key;
    std::uint32_t number;
  };

  /// What a producer will do with a fresh key.
  struct Intent {
    /// That of all its adds, if they agree.
    std::optional<Label> label{};
    /// It may not run before this.
    TimePoint not_before{};
    /// An add may supersede its run.
    bool supersedes = false;
    bool cancels = false;
  };

  /// One run, from its start to just before its end.
  struct Run {
    Id key = 0;
    std::uint32_t number = 0;
    /// How to end it. Empty means Claim::done.
    std::optional<Result> result{};
    /// `result` is a plain retry, which dropping the claim or the async run should give too.
    bool drop = false;
    /// The key's, if that cannot have changed.
    std::optional<Label> label{};
    bool may_be_superseded = false;
    /// The key must have the error of the run before.
    bool follows_error = false;
    Backend::State backend = Backend::State::up;
    /// For the subject's own choices.
    Random random{0};
  };

  /// Which accepted adds must have run.
  enum class Due : std::uint8_t { all, undelayed };

  Ledger(const Plan& plan, std::uint64_t seed);

  [[nodiscard]] Id key_count() const { return kHot + static_cast<Id>(fresh_.size()); }

  [[nodiscard]] Backend& backend() { return backend_; }
  /// The bit that all adds of this producer have, if the plan has reasons.
  [[nodiscard]] std::uint16_t reason_of(std::size_t producer) const;

  // A producer's calls. One thread at a time may act as each producer.
  [[nodiscard]] std::uint32_t tickets_left(std::size_t producer) const;
  Ticket before_add(std::size_t producer, Id key);
  /// Picks a key that has never been used.
  Ticket before_fresh_add(std::size_t producer, const Intent& intent);
  void after_add(const Ticket& ticket, Added answer, bool delayed);
  void after_cancel(Id key);

  // A run's calls, while its key is exclusive.
  [[nodiscard]] Run begin_run(Id key, std::uint16_t reasons);
  /// The run adds its own key, which also supersedes it.
  void before_own_add(Run& run);
  void end_run(Run& run);
  void on_give_up(Id key, std::uint32_t failures);

  /// For Hooks::on_dropped.
  void on_dropped(Id key, const KeyInfo& info);

  // For when no producer is active.
  /// Null if the key was not.
  [[nodiscard]] const KeyInfo* handed_over(Id key) const;
  /// After shutdown: each key that is owed a run must have been handed over, with its reasons.
  void check_hand_over() const;
  /// The keys that have yet to see an accepted add, or to get the retry that they asked for.
  [[nodiscard]] std::vector<Id> owed(Due due) const;
  /// Checks that no key ran more often than it was asked to, and returns the number of runs.
  /// Every run must have happened before.
  [[nodiscard]] std::uint64_t audit() const;

 private:
  /// What one producer has asked of one key, in ticket numbers.
  struct Channel {
    Unordered<std::uint32_t> begun;     // Set before the add.
    Unordered<std::uint32_t> returned;  // Set after an undelayed add is accepted.
    Unordered<std::uint32_t> seen;      // `begun`, as the latest run with its reason found it.
    std::uint32_t readable = 0;         // The runs': `returned`, as the previous run found it.
    std::uint32_t accepted = 0;         // The producer's.
    std::uint32_t queued = 0;           // The producer's: a count of Added::queued.
  };

  /// All but the atomics belong to the run in progress.
  struct Runs {
    Unordered<bool> inside;
    Unordered<bool> wants_another;
    Unordered<bool> has_failed;
    std::uint32_t count = 0;
    std::uint32_t requeues = 0;
    std::uint16_t reasons_passed_on = 0;
    bool left_error = false;
  };

  struct HotKey {
    Runs runs;
    std::array<Channel, kProducers> channels;
  };

  struct FreshKey {
    Runs runs;
    Channel channel;
    Intent intent;           // Written before the first add, and read by runs.
    bool cancelled = false;  // The producer's.
  };

  struct alignas(64) Producer {
    std::uint32_t drawn = 0;
    std::vector<std::uint64_t> letters;  // One a ticket, written before its add and read by runs.
  };

  Channel& channel(std::size_t producer, Id key);
  Runs& runs_of(Id key);
  void choose_result(Run& run, Runs& runs, std::uint16_t reasons) const;
  void read_letter(std::size_t producer, std::uint32_t number, Id key) const;
  [[nodiscard]] bool has_reason_of(std::size_t producer, std::uint16_t reasons) const;
  void read_hot(Id key, std::uint16_t reasons);
  void read_fresh(Id key, std::uint16_t reasons);

  const Plan& plan_;
  std::uint32_t tickets_;
  std::uint64_t seed_;
  InFlight in_flight_;
  Backend backend_;
  std::map<Id, KeyInfo> handed_over_;
  std::array<Producer, kProducers> producers_;
  std::array<HotKey, kHot> hot_;
  std::vector<FreshKey> fresh_;  // One for each ticket that could be drawn.
};

}  // namespace reconq::stress
