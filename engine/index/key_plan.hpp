// A key's state together with what scheduling adds to it, and the pure transitions that need no
// policy. PlanStore packs a plan into the key's word, so that one CAS still changes all of it.
//
// A key has at most one entry for each priority. Only the one at its own priority can start it, so
// a key that is raised gets a second entry, and its first goes stale.
#pragma once

#include <cstdint>

#include "base/by_priority.hpp"
#include "index/key_state.hpp"

namespace reconq::detail {

class StopSignal;

/// The name itself stays in the word's record, which most transitions need not read.
enum class Tenancy : std::uint8_t {
  none,
  kept,   ///< The tenant that the word had.
  given,  ///< The tenant of the add in progress.
};

struct KeyPlan {
  /// Not listed: `entries` says that. A transition that lists it asks for an entry.
  KeyState state;
  /// When the debounce ends, or 0 if there is none, and how far adds can push that.
  Tick quiet_at = 0;
  Tick debounce_limit = 0;
  /// Of the run in progress, if anybody has asked for its token.
  StopSignal* signal = nullptr;
  /// Of a key that is ready, if the queue measures times: see Timings::stamp.
  Nanos ready_stamp = 0;
  /// Under a retry limit, when the backoff of the last counted failure ends. Otherwise 0.
  Tick backoff_end = 0;
  PrioritySet entries;
  Priority priority = Priority::normal;
  Tenancy tenancy = Tenancy::none;
  /// The tenant has changed since an entry was made, so that may stand in the wrong line.
  bool moved = false;
  bool superseded = false;
  /// The add that waits for this run had reset_backoff, so no retry takes it in.
  bool urgent = false;
  /// Only a resync has asked for the awaited() run. Until that starts, `priority` is low, and
  /// `own_priority` holds the key's.
  bool resync = false;
  Priority own_priority = Priority::normal;

  [[nodiscard]] constexpr bool debouncing() const noexcept { return quiet_at != 0; }
  [[nodiscard]] constexpr bool live() const noexcept { return state.live() || debouncing(); }
  /// An add with no delay has yet to start its run.
  [[nodiscard]] constexpr bool awaited() const noexcept { return state.owed() || debouncing(); }
  /// Or that run is in progress, and its Result counts.
  [[nodiscard]] constexpr bool in_play() const noexcept {
    return awaited() || (state.running() && !state.voided());
  }
  [[nodiscard]] constexpr bool starts_from(Priority line) const noexcept {
    return state.ready() && priority == line && entries.has(line);
  }
  /// It is ready, but there was no memory to push it.
  [[nodiscard]] constexpr bool unlisted() const noexcept {
    return state.ready() && !entries.has(priority);
  }
  [[nodiscard]] constexpr unsigned stale_entries() const noexcept {
    return entries.size() - (starts_from(priority) ? 1 : 0);
  }
  /// As the gauges see it: a debounce is a delay.
  [[nodiscard]] constexpr KeyState summary() const noexcept {
    return debouncing() ? state.delayed_until(quiet_at) : state;
  }

  [[nodiscard]] constexpr KeyPlan with(KeyState next) const noexcept {
    KeyPlan plan = *this;
    plan.state = next;
    return plan;
  }

  [[nodiscard]] constexpr KeyPlan without_debounce() const noexcept {
    KeyPlan plan = *this;
    plan.quiet_at = plan.debounce_limit = 0;
    return plan;
  }

  /// Makes a resync's run an ordinary one, at the key's own priority.
  [[nodiscard]] constexpr KeyPlan lifted() const noexcept {
    if (!resync) return *this;
    KeyPlan plan = with(state.relisted());
    plan.priority = own_priority;
    plan.resync = false;
    return plan;
  }

  /// For the thread that has that entry in hand, as are the next two.
  [[nodiscard]] constexpr KeyPlan without_entry(Priority line) const noexcept {
    KeyPlan plan = *this;
    plan.entries = entries.without(line);
    return plan;
  }
  [[nodiscard]] constexpr KeyPlan without_stale_entry(Priority line) const noexcept {
    return starts_from(line) ? *this : without_entry(line);
  }
  [[nodiscard]] constexpr KeyPlan started(Priority line, bool drop_delay) const noexcept {
    return without_entry(line).with(starts_from(line) ? state.as_listed().started(drop_delay)
                                                      : state);
  }

  [[nodiscard]] constexpr KeyPlan forgotten() const noexcept { return with(state.forgotten()); }
  [[nodiscard]] constexpr KeyPlan cancelled() const noexcept {
    return without_debounce().with(state.cancelled());
  }
  [[nodiscard]] constexpr KeyPlan fired(Tick tick) const noexcept {
    const KeyPlan plan = state.deadline() == tick ? lifted() : *this;
    const KeyState next = plan.state.fired(tick);
    return plan.with(quiet_at == tick ? next.added() : next);
  }
  /// At shutdown, a delay is dropped and a debounce is cut short.
  [[nodiscard]] constexpr KeyPlan closed() const noexcept {
    return with(debouncing() ? state.without_delay().added() : state.without_delay());
  }

  /// What can be kept with no memory. Its stale entries are disowned, and are skipped when popped.
  [[nodiscard]] constexpr KeyPlan bare() const noexcept {
    const Priority line = resync ? own_priority : priority;
    return {.state = summary(),
            .entries = PrioritySet().with(line, resync ? state.ready() : starts_from(line)),
            .priority = line};
  }

  /// Ends every transition: drops what no longer applies, and makes the entry that was asked for.
  constexpr void settle() noexcept {
    if (state.listed()) {
      entries = entries.with(priority, state.ready());
      state = state.unlisted();
    }
    if (debouncing()) {
      state = state.awake();
      if (state.owed()) quiet_at = debounce_limit = 0;  // That run serves the debounced adds.
    }
    // A ready key that is low anyway needs no mark, which keeps it on the short cuts.
    if (resync && (!awaited() || (state.ready() && own_priority == Priority::low))) [[unlikely]] {
      priority = own_priority;
      resync = false;
    }
    if (state.failures() == 0) backoff_end = 0;
    if (entries.empty()) {
      moved = false;
      if (!live()) *this = {};
    }
    if (!state.ready()) ready_stamp = 0;
    superseded = superseded && state.running();
    urgent = urgent && state.running() && awaited();
  }
};

/// One successful CAS. Both plans are idle if the key was not in the index.
struct PlanChange {
  KeyId id = 0;
  KeyPlan before;
  KeyPlan after;

  /// At the priority of `after`.
  [[nodiscard]] constexpr bool needs_entry() const noexcept {
    return after.entries.has(after.priority) && !before.entries.has(after.priority);
  }
  [[nodiscard]] constexpr bool started() const noexcept {
    return after.state.running() && !before.state.running();
  }
  [[nodiscard]] constexpr Change summary() const noexcept {
    return {id, before.summary(), after.summary()};
  }
};

}  // namespace reconq::detail
