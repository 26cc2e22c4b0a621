// All that the queue knows about a key, in 16 bytes, and the pure steps between such states.
//
// A caller installs the next state with one CAS, which is where its operation takes effect. Only
// the state is authoritative. A lane entry or a timer is checked against it, and is skipped as
// "stale" if it no longer matches. docs/internals.md has a diagram of the states.
#pragma once

#include <cstdint>
#include <optional>

#include <reconq/add_options.hpp>
#include <reconq/stats.hpp>

#include "base/atomic_pair.hpp"
#include "base/ticks.hpp"

namespace reconq::detail {

class KeyState {
 public:
  /// The number of values of activity().
  static constexpr unsigned kActivities = 32;

  /// The state of a record that is free, or that the index is about to drop.
  constexpr KeyState() noexcept = default;
  constexpr explicit KeyState(WordPair bits) noexcept : low_(bits.low), high_(bits.high) {}
  [[nodiscard]] constexpr WordPair bits() const noexcept { return {low_, high_}; }
  friend constexpr bool operator==(KeyState, KeyState) noexcept = default;

  static constexpr KeyState idle(bool has_tenant) noexcept {
    return KeyState().set(kInIndex | (has_tenant ? kHasTenant : 0));
  }

  // What the key is doing. All of these read the low word alone.

  /// A run is owed, as for a key in client-go's dirty set.
  [[nodiscard]] constexpr bool dirty() const noexcept { return has(kDirty); }
  [[nodiscard]] constexpr bool running() const noexcept { return has(kRunning); }
  [[nodiscard]] constexpr bool ready() const noexcept {
    return (low_ & (kDirty | kRunning)) == kDirty;
  }
  /// It has a pending delay or backoff.
  [[nodiscard]] constexpr bool delayed() const noexcept { return has(kDelayed); }
  /// An add is waiting until no more adds come for a while. The times are in the key's record.
  [[nodiscard]] constexpr bool debouncing() const noexcept { return has(kDebouncing); }
  [[nodiscard]] constexpr bool live() const noexcept { return activity() != 0; }
  /// The bits that the five calls above read, as a small number.
  [[nodiscard]] constexpr unsigned activity() const noexcept { return low_ % kActivities; }
  /// An add with no delay is still waiting for its run to start: the key is dirty or debouncing.
  [[nodiscard]] constexpr bool awaited() const noexcept { return has(kDirty | kDebouncing); }
  /// The run in progress was cancelled or superseded, so its Result does not count.
  [[nodiscard]] constexpr bool run_cancelled() const noexcept { return has(kRunCancelled); }
  [[nodiscard]] constexpr bool run_superseded() const noexcept { return has(kRunSuperseded); }
  /// A run is awaited, or is in progress and has not been cancelled or superseded.
  [[nodiscard]] constexpr bool in_play() const noexcept {
    return awaited() || (running() && !run_cancelled());
  }
  /// The running key was added with reset_backoff, so it runs again at once even if this run fails.
  [[nodiscard]] constexpr bool urgent() const noexcept { return has(kUrgent); }
  /// Only a resync has asked for the awaited run.
  [[nodiscard]] constexpr bool resync() const noexcept { return has(kResync); }
  [[nodiscard]] constexpr bool only_failures() const noexcept { return activity() == kFailed; }
  /// The key's own priority, which is meaningless while it is idle.
  [[nodiscard]] constexpr Priority priority() const noexcept {
    return static_cast<Priority>((low_ & kPriorityMask) >> kPriorityShift);
  }
  /// The priority at which its awaited run waits.
  [[nodiscard]] constexpr Priority run_priority() const noexcept {
    return resync() ? Priority::low : priority();
  }
  /// The reason bits of the adds and the failed runs that the key's next run will serve.
  [[nodiscard]] constexpr std::uint16_t reasons() const noexcept {
    return static_cast<std::uint16_t>(low_ >> kReasonsShift);
  }
  /// For a ready key, the number of the one lane entry that can start it, or 0 if it has no entry.
  [[nodiscard]] constexpr std::uint32_t ticket() const noexcept { return upper_half(low_); }
  [[nodiscard]] constexpr bool ready_with(std::uint32_t entry_ticket) const noexcept {
    return ready() && ticket() == entry_ticket;
  }
  /// For a running key, the handle of its StopSignal's block, or 0. It reuses the ticket's bits.
  [[nodiscard]] constexpr std::uint32_t stop_signal() const noexcept {
    return ticket() % 2 == 0 ? ticket() : 0;
  }
  /// Until a running key has a StopSignal, the ticket's bits hold the run's reasons. The low bit is
  /// then set, whereas a handle is even.
  [[nodiscard]] constexpr std::optional<std::uint16_t> run_reasons() const noexcept {
    if (ticket() % 2 == 0) return std::nullopt;
    return static_cast<std::uint16_t>(ticket() >> kReasonsShift);
  }

  // Its failures and its deadline, in the high word.

  [[nodiscard]] constexpr std::uint32_t failures() const noexcept { return high_ & kFailureMask; }
  /// When the delay ends or, if the key is not delayed(), when its failures are forgotten. 0 if
  /// neither applies.
  [[nodiscard]] constexpr Tick deadline() const noexcept { return high_ >> kDeadlineShift; }
  /// The pending delay is the backoff of a retry.
  [[nodiscard]] constexpr bool backing_off() const noexcept { return (high_ & kBackoff) != 0; }
  /// Under a retry limit: its record says when the backoff of its last counted failure ends.
  [[nodiscard]] constexpr bool has_backoff_end() const noexcept {
    return (high_ & kBackoffEnd) != 0;
  }
  /// KeyErrors has its last error.
  [[nodiscard]] constexpr bool has_error() const noexcept { return (high_ & kError) != 0; }
  /// Its last run said that the backend is unavailable, or its run in progress is a probe.
  [[nodiscard]] constexpr bool met_outage() const noexcept { return (high_ & kOutage) != 0; }

  // The transitions. None of them gives a ready key its ticket: QueueState::prepare() does that.

  /// Marks a run as owed. That run also serves any debounced adds.
  [[nodiscard]] constexpr KeyState added() const noexcept {
    return awake().clear(kDebouncing).set(kDirty);
  }

  /// Clears an idle key's reasons, error and outage bit, so that its next add starts afresh.
  [[nodiscard]] constexpr KeyState cleaned_if_idle() const noexcept {
    if (reasons() == 0 && (high_ & (kError | kOutage)) == 0) return *this;
    return live() ? *this : without_reasons().with_high(kError | kOutage, 0);
  }
  [[nodiscard]] constexpr KeyState with_reasons(std::uint16_t more) const noexcept {
    return set(std::uint64_t{more} << kReasonsShift);
  }
  [[nodiscard]] constexpr KeyState without_reasons() const noexcept { return clear(kReasonsMask); }
  [[nodiscard]] constexpr KeyState with_error(bool has) const noexcept {
    return with_high(kError, has ? kError : 0);
  }
  [[nodiscard]] constexpr KeyState with_outage(bool met) const noexcept {
    return with_high(kOutage, met ? kOutage : 0);
  }

  /// The key must not be dirty. This bumps a two-bit version, so that a timer's concurrent CAS
  /// fails and sees the add. If the version wraps after four adds, the run merely starts early.
  [[nodiscard]] constexpr KeyState debounced() const noexcept {
    const KeyState next = awake().set(kDebouncing);
    return next.with_high(kVersionMask, (next.high_ + kVersion) & kVersionMask);
  }

  /// Call on a key that is not awaited(), just before added() or debounced().
  [[nodiscard]] constexpr KeyState as_resync() const noexcept { return set(kResync); }

  /// Makes a resync's run an ordinary one, at the key's own priority.
  [[nodiscard]] constexpr KeyState lifted() const noexcept {
    return resync() ? clear(kResync).moved_from(Priority::low) : *this;
  }

  [[nodiscard]] constexpr KeyState with_priority(Priority next) const noexcept {
    const auto bits = std::uint64_t{static_cast<std::uint8_t>(next)} << kPriorityShift;
    return clear(kPriorityMask).set(bits).moved_from(run_priority());
  }

  [[nodiscard]] constexpr KeyState as_urgent() const noexcept {
    return running() && awaited() ? set(kUrgent) : *this;
  }

  /// The earlier deadline wins.
  [[nodiscard]] constexpr KeyState delayed_until(Tick tick) const noexcept {
    return delayed() && deadline() <= tick ? *this : with_deadline(tick).set(kDelayed);
  }

  /// The later deadline wins.
  [[nodiscard]] constexpr KeyState pushed_back_to(Tick tick) const noexcept {
    return delayed() && deadline() >= tick ? *this : with_deadline(tick).set(kDelayed);
  }

  [[nodiscard]] constexpr KeyState without_delay() const noexcept {
    return delayed() ? with_deadline(0).clear(kDelayed) : *this;
  }

  /// Marks the delay as a retry's backoff. The key must be delayed().
  [[nodiscard]] constexpr KeyState as_backoff() const noexcept {
    return with_high(kBackoff, kBackoff);
  }
  [[nodiscard]] constexpr KeyState as_plain_delay() const noexcept {
    return with_high(kBackoff, 0);
  }
  [[nodiscard]] constexpr KeyState with_backoff_end() const noexcept {
    return with_high(kBackoffEnd, kBackoffEnd);
  }

  [[nodiscard]] constexpr KeyState failed() const noexcept {
    return failures() == max_failures ? *this : with_failures(failures() + 1);
  }
  /// `count` must be from 1 to max_failures.
  [[nodiscard]] constexpr KeyState with_failures(std::uint32_t count) const noexcept {
    return with_high(kFailureMask, count).set(kFailed);
  }

  [[nodiscard]] constexpr KeyState forgotten() const noexcept {
    return has(kFailed) ? awake().with_high(kFailureMask | kBackoffEnd, 0).clear(kFailed) : *this;
  }

  /// Sets when to forget the failure count. The key must have only_failures().
  [[nodiscard]] constexpr KeyState forgotten_at(Tick tick) const noexcept {
    return with_deadline(tick);
  }

  /// Starts a run. The key must be ready.
  [[nodiscard]] constexpr KeyState started(bool drop_delay) const noexcept {
    const KeyState next = with_run_reasons(reasons())
                              .clear(kDirty | kResync | kReasonsMask)
                              .set(kRunning)
                              .as_plain_delay();
    return drop_delay ? next.without_delay() : next;
  }

  /// The key must be running. The caller becomes the owner of its stop_signal().
  [[nodiscard]] constexpr KeyState superseded() const noexcept {
    return (stop_signal() != 0 ? with_stop_signal(0) : *this).set(kRunCancelled | kRunSuperseded);
  }

  [[nodiscard]] constexpr KeyState ended() const noexcept {
    return with_ticket(0).clear(kRunning | kRunCancelled | kRunSuperseded | kUrgent);
  }

  [[nodiscard]] constexpr KeyState without_awaited_run() const noexcept {
    return (ready() ? with_ticket(0) : *this).clear(kDirty | kDebouncing | kResync | kUrgent);
  }

  [[nodiscard]] constexpr KeyState cancelled() const noexcept {
    const KeyState next =
        without_awaited_run().without_delay().forgotten().without_reasons().with_error(false);
    if (!running()) return next.cleaned_if_idle();
    return (run_reasons() ? next.with_run_reasons(0) : next).set(kRunCancelled);
  }

  /// The state after the key's deadline() has come.
  [[nodiscard]] constexpr KeyState fired() const noexcept {
    return delayed() ? lifted().without_delay().added() : forgotten().cleaned_if_idle();
  }

  /// At shutdown, a debounce is cut short.
  [[nodiscard]] constexpr KeyState without_debounce() const noexcept {
    return debouncing() ? added() : *this;
  }

  [[nodiscard]] constexpr KeyState with_ticket(std::uint32_t next) const noexcept {
    return KeyState({join_halves(next, lower_half(low_)), high_});
  }
  [[nodiscard]] constexpr KeyState with_run_reasons(std::uint16_t of_run) const noexcept {
    return with_ticket(std::uint32_t{of_run} << kReasonsShift | 1U);
  }
  [[nodiscard]] constexpr KeyState with_stop_signal(std::uint32_t handle) const noexcept {
    return with_ticket(handle);
  }

  /// The common, simple states, in which a key is doing one thing or nothing. Fast paths test for
  /// them.
  enum class Usual : std::uint8_t {
    idle = 0,
    ready = 1,
    running = 2,
    delayed = 4,
    ready_with_reasons = kActivities + 1
  };
  [[nodiscard]] constexpr bool is(Usual usual) const noexcept {
    const std::uint64_t fixed = kInIndex | static_cast<std::uint64_t>(usual) % kActivities;
    return (((low_ & ~free_in(usual).low) ^ fixed) | (high_ & ~free_in(usual).high)) == 0;
  }
  /// The same state, if it is(usual), but built so that the compiler sees which bits are clear. An
  /// inlined step then shrinks to the few instructions that this state needs.
  [[nodiscard]] constexpr KeyState known_as(Usual usual) const noexcept {
    const std::uint64_t fixed = kInIndex | static_cast<std::uint64_t>(usual) % kActivities;
    return KeyState({(low_ & free_in(usual).low) | fixed, high_ & free_in(usual).high});
  }
  /// Like known_as(), for the states before and after a run starts.
  [[nodiscard]] constexpr KeyState known_ready() const noexcept {
    return clear(kRunning | kDebouncing).set(kDirty);
  }
  [[nodiscard]] constexpr KeyState known_running() const noexcept {
    return clear(kDebouncing).set(kRunning);
  }

  // The life of the record that holds this state. These read the low word alone.

  /// Once this is false, it stays so until the record's memory is used again.
  [[nodiscard]] constexpr bool in_index() const noexcept { return has(kInIndex); }
  [[nodiscard]] constexpr bool has_tenant() const noexcept { return has(kHasTenant); }
  /// The index may drop the record, by swapping in evicted().
  [[nodiscard]] constexpr bool evictable() const noexcept {
    return in_index() && !live() && link() == 0;
  }
  [[nodiscard]] constexpr KeyState evicted() const noexcept {
    return KeyState({low_ & kHasTenant});
  }

  /// Set on a new record until it wins its index slot, so that no stale timer fires it before then.
  [[nodiscard]] constexpr bool unpublished() const noexcept { return has(kUnpublished); }
  [[nodiscard]] constexpr KeyState as_unpublished() const noexcept { return set(kUnpublished); }
  [[nodiscard]] constexpr KeyState published() const noexcept { return clear(kUnpublished); }

  /// The key now lives in the record that link() names.
  [[nodiscard]] constexpr bool relocated() const noexcept { return has(kRelocated); }
  [[nodiscard]] constexpr KeyState relocated_to(std::uint32_t handle) const noexcept {
    return evicted().set(kRelocated).with_link(handle);
  }

  /// A tenant has a record too, in an index of its own. It is never live.
  static constexpr KeyState of_tenant() noexcept { return idle(false).set(kIsTenant); }
  [[nodiscard]] constexpr bool is_tenant() const noexcept { return has(kIsTenant); }

  /// Other uses of the ticket's bits: a relocated record's successor, the next record in a list of
  /// retired ones, or an interned string's reference count.
  [[nodiscard]] constexpr std::uint32_t link() const noexcept { return ticket(); }
  [[nodiscard]] constexpr KeyState with_link(std::uint32_t value) const noexcept {
    return with_ticket(value);
  }

 private:
  static constexpr std::uint64_t kDirty = 1U << 0U;
  static constexpr std::uint64_t kRunning = 1U << 1U;
  static constexpr std::uint64_t kDelayed = 1U << 2U;
  static constexpr std::uint64_t kDebouncing = 1U << 3U;
  static constexpr std::uint64_t kFailed = 1U << 4U;
  static constexpr std::uint64_t kRunCancelled = 1U << 5U;
  static constexpr std::uint64_t kRunSuperseded = 1U << 6U;
  static constexpr std::uint64_t kUrgent = 1U << 7U;
  static constexpr std::uint64_t kResync = 1U << 8U;
  static constexpr unsigned kPriorityShift = 9;
  static constexpr std::uint64_t kPriorityMask = 3U << kPriorityShift;
  static constexpr std::uint64_t kInIndex = 1U << 11U;
  static constexpr std::uint64_t kHasTenant = 1U << 12U;
  static constexpr std::uint64_t kUnpublished = 1U << 13U;
  static constexpr std::uint64_t kRelocated = 1U << 14U;
  static constexpr std::uint64_t kIsTenant = 1U << 15U;
  static constexpr unsigned kReasonsShift = 16;
  static constexpr std::uint64_t kReasonsMask = std::uint64_t{UINT16_MAX} << kReasonsShift;

  static constexpr std::uint64_t kFailureMask = max_failures;
  static constexpr std::uint64_t kBackoff = kFailureMask + 1;
  static constexpr std::uint64_t kBackoffEnd = kBackoff << 1U;
  static constexpr std::uint64_t kError = kBackoff << 2U;
  static constexpr std::uint64_t kOutage = kBackoff << 3U;
  static constexpr std::uint64_t kVersion = kBackoff << 4U;
  static constexpr unsigned kDeadlineShift = 64 - kTickBits;
  static constexpr std::uint64_t kVersionMask = (std::uint64_t{1} << kDeadlineShift) - kVersion;
  static_assert((kFailureMask & kBackoff) == 0 && kVersionMask / kVersion == 3);

  /// The bits that may have any value in the state `usual`.
  static constexpr WordPair free_in(Usual usual) noexcept {
    constexpr std::uint64_t kLabels = kPriorityMask | kHasTenant;
    constexpr std::uint64_t kFailures = kFailureMask | kBackoffEnd;
    constexpr std::uint64_t kTicket = join_halves(UINT32_MAX, 0);
    if (usual == Usual::idle) return {kLabels, 0};
    if (usual == Usual::running) return {kLabels | kFailed | kTicket, kFailures};
    if (usual == Usual::delayed) return {kLabels | kFailed | kReasonsMask, ~kVersionMask};
    return {kLabels | kFailed | kTicket | (usual == Usual::ready ? 0 : kReasonsMask),
            kFailures | kError | kOutage};
  }
  [[nodiscard]] constexpr bool has(std::uint64_t mask) const noexcept { return (low_ & mask) != 0; }
  [[nodiscard]] constexpr KeyState set(std::uint64_t mask) const noexcept {
    return KeyState({low_ | mask, high_});
  }
  [[nodiscard]] constexpr KeyState clear(std::uint64_t mask) const noexcept {
    return KeyState({low_ & ~mask, high_});
  }
  [[nodiscard]] constexpr KeyState with_high(std::uint64_t mask,
                                             std::uint64_t bits) const noexcept {
    return KeyState({low_, (high_ & ~mask) | bits});
  }
  [[nodiscard]] constexpr KeyState with_deadline(Tick tick) const noexcept {
    return with_high(kNever << kDeadlineShift | kBackoff, tick << kDeadlineShift);
  }
  /// Cancels the deadline for forgetting the failure count, as any new activity must.
  [[nodiscard]] constexpr KeyState awake() const noexcept {
    return only_failures() ? with_deadline(0) : *this;
  }
  /// A ready key whose run changes priority needs an entry in another lane.
  [[nodiscard]] constexpr KeyState moved_from(Priority before) const noexcept {
    return ready() && run_priority() != before ? with_ticket(0) : *this;
  }

  std::uint64_t low_ = 0;
  std::uint64_t high_ = 0;
};

}  // namespace reconq::detail
