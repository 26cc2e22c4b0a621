// All that the queue knows about a key, in one word, and the pure transitions between such words.
//
// A caller swaps in the next word with one CAS, which is where its operation takes effect. Its
// duties follow from the two words: whoever sets `listed` pushes the key on a lane, and whoever
// sets a new deadline posts a timer. A key whose word is zero is idle, and the index may drop it.
//
// A word that is planned() holds more than this class can read: see KeyPlan.
#pragma once

#include <cstdint>

#include <reconq/stats.hpp>

#include "base/ticks.hpp"

namespace reconq::detail {

class KeyState {
 public:
  /// The index's own bit: this copy of the word is final, and the key is moving. No transition sees
  /// it.
  static constexpr std::uint64_t kFrozen = 1U << 0U;
  /// PlanStore's own bits.
  static constexpr unsigned kPlanShift = 7;
  static constexpr std::uint64_t kPlanMask = 7U << kPlanShift;
  /// Also PlanStore's, in a planned word that waits for a run: see KeyPlan::resync. Such a key is
  /// never expiring(), so the two share a bit.
  static constexpr std::uint64_t kResync = 1U << 5U;
  static constexpr unsigned kFailureShift = 10;
  static constexpr std::uint64_t kFailureMask = std::uint64_t{max_failures} << kFailureShift;
  static constexpr unsigned kDeadlineShift = 64 - kTickBits;

  constexpr KeyState() noexcept = default;
  constexpr explicit KeyState(std::uint64_t bits) noexcept : bits_(bits) {}
  [[nodiscard]] constexpr std::uint64_t bits() const noexcept { return bits_; }
  friend constexpr bool operator==(KeyState, KeyState) noexcept = default;

  /// If so, no transition may see this word, and only absorbs_add() may be asked of it.
  [[nodiscard]] constexpr bool planned() const noexcept { return has(kPlanMask); }
  /// A run is owed.
  [[nodiscard]] constexpr bool owed() const noexcept { return has(kOwed); }
  [[nodiscard]] constexpr bool running() const noexcept { return has(kRunning); }
  /// The key has one entry in a lane, or in the hand of a thread that pushes or popped it.
  [[nodiscard]] constexpr bool listed() const noexcept { return has(kListed); }
  /// The run in progress was cancelled or superseded, so its Result does not count.
  [[nodiscard]] constexpr bool voided() const noexcept { return has(kVoided); }
  /// The deadline is for forgetting the failure count, not for a run.
  [[nodiscard]] constexpr bool expiring() const noexcept { return has(kExpiring); }
  /// The deadline is a retry's.
  [[nodiscard]] constexpr bool backing_off() const noexcept { return has(kBackoff); }
  [[nodiscard]] constexpr std::uint32_t failures() const noexcept {
    return static_cast<std::uint32_t>((bits_ & kFailureMask) >> kFailureShift);
  }
  /// 0 if there is none.
  [[nodiscard]] constexpr Tick deadline() const noexcept { return bits_ >> kDeadlineShift; }

  [[nodiscard]] constexpr bool ready() const noexcept {
    return (bits_ & (kOwed | kRunning)) == kOwed;
  }
  [[nodiscard]] constexpr bool delayed() const noexcept { return deadline() != 0 && !expiring(); }
  [[nodiscard]] constexpr bool live() const noexcept { return has(~kListed); }
  /// An add would change nothing.
  [[nodiscard]] constexpr bool absorbs_add() const noexcept {
    return (bits_ & (kOwed | kListed | kResync)) == (kOwed | kListed) ||
           (bits_ & (kOwed | kRunning | kResync)) == (kOwed | kRunning);
  }
  /// Its lane entry was cancelled.
  [[nodiscard]] constexpr bool stale() const noexcept {
    return (bits_ & (kOwed | kListed)) == kListed;
  }

  [[nodiscard]] constexpr KeyState added() const noexcept { return awake().set(kOwed).relisted(); }

  /// The earlier deadline wins.
  [[nodiscard]] constexpr KeyState delayed_until(Tick tick) const noexcept {
    return delayed() && deadline() <= tick ? *this : awake().with_deadline(tick);
  }

  /// The later deadline wins.
  [[nodiscard]] constexpr KeyState pushed_back_to(Tick tick) const noexcept {
    return delayed() && deadline() >= tick ? *this : awake().with_deadline(tick);
  }

  /// For a key that is delayed().
  [[nodiscard]] constexpr KeyState as_backoff() const noexcept { return set(kBackoff); }
  [[nodiscard]] constexpr KeyState as_plain_delay() const noexcept { return clear(kBackoff); }

  [[nodiscard]] constexpr KeyState failed() const noexcept {
    return failures() == max_failures ? *this : KeyState(bits_ + (1U << kFailureShift));
  }

  [[nodiscard]] constexpr KeyState forgotten() const noexcept {
    return awake().clear(kFailureMask);
  }

  /// A lane entry cannot be removed, so `listed` stays until somebody pops it.
  [[nodiscard]] constexpr KeyState cancelled() const noexcept {
    return KeyState((bits_ & (kListed | kRunning)) | (running() ? kVoided : 0));
  }

  /// For a key that is running().
  [[nodiscard]] constexpr KeyState as_voided() const noexcept { return set(kVoided); }

  /// For the thread that popped the key's entry. A cancelled key does not start, nor does one that
  /// has disowned the entry.
  [[nodiscard]] constexpr KeyState started(bool drop_delay) const noexcept {
    if (!owed() || !listed()) return unlisted();
    const KeyState next = clear(kOwed | kListed | kBackoff).set(kRunning);
    return drop_delay ? next.with_deadline(0) : next;
  }

  [[nodiscard]] constexpr KeyState ended() const noexcept {
    return clear(kRunning | kVoided).relisted();
  }

  /// Whether nothing is left but a failure count.
  [[nodiscard]] constexpr bool only_failures() const noexcept {
    return has(kFailureMask) && !has(~(kFailureMask | kListed));
  }

  /// For a key with only_failures().
  [[nodiscard]] constexpr KeyState expiring_at(Tick tick) const noexcept {
    return with_deadline(tick).set(kExpiring);
  }

  /// A timer for any other deadline than the key's own is void.
  [[nodiscard]] constexpr KeyState fired(Tick tick) const noexcept {
    if (deadline() != tick) return *this;
    return expiring() ? forgotten() : with_deadline(0).added();
  }

  /// For the thread that has the key's entry in hand, and will not put it in a lane.
  [[nodiscard]] constexpr KeyState unlisted() const noexcept { return clear(kListed); }
  [[nodiscard]] constexpr KeyState as_listed() const noexcept { return set(kListed); }
  [[nodiscard]] constexpr KeyState relisted() const noexcept {
    return ready() ? set(kListed) : *this;
  }

  [[nodiscard]] constexpr KeyState without_delay() const noexcept {
    return delayed() ? with_deadline(0) : *this;
  }
  [[nodiscard]] constexpr KeyState without_owed_run() const noexcept { return clear(kOwed); }

  /// Any activity calls off the expiry of the failure count.
  [[nodiscard]] constexpr KeyState awake() const noexcept {
    return expiring() ? clear(kExpiring).with_deadline(0) : *this;
  }

 private:
  static constexpr std::uint64_t kOwed = 1U << 1U;
  static constexpr std::uint64_t kRunning = 1U << 2U;
  static constexpr std::uint64_t kListed = 1U << 3U;
  static constexpr std::uint64_t kVoided = 1U << 4U;
  static constexpr std::uint64_t kExpiring = kResync;
  static constexpr std::uint64_t kBackoff = 1U << 6U;
  static_assert(kFailureMask + (1U << kFailureShift) == std::uint64_t{1} << kDeadlineShift);

  [[nodiscard]] constexpr bool has(std::uint64_t mask) const noexcept {
    return (bits_ & mask) != 0;
  }
  [[nodiscard]] constexpr KeyState set(std::uint64_t mask) const noexcept {
    return KeyState(bits_ | mask);
  }
  [[nodiscard]] constexpr KeyState clear(std::uint64_t mask) const noexcept {
    return KeyState(bits_ & ~mask);
  }
  [[nodiscard]] constexpr KeyState with_deadline(Tick tick) const noexcept {
    return clear(kNever << kDeadlineShift | kBackoff).set(tick << kDeadlineShift);
  }

  std::uint64_t bits_ = 0;
};

/// The states of a key that has no delay and no failures.
inline constexpr KeyState kPlainlyReady = KeyState().added();
inline constexpr KeyState kPlainlyRunning = kPlainlyReady.started(false);

/// Names a key in lanes and timers. The high half is its hash.
using KeyId = std::uint64_t;

constexpr bool has_timer(Tick deadline) noexcept { return deadline != 0 && deadline != kNever; }

/// One successful CAS. Both states are idle if the key was not in the index.
struct Change {
  KeyId id = 0;
  KeyState before;
  KeyState after;

  [[nodiscard]] constexpr bool needs_entry() const noexcept {
    return after.listed() && !before.listed();
  }
  [[nodiscard]] constexpr bool needs_timer() const noexcept {
    return after.deadline() != before.deadline() && has_timer(after.deadline());
  }
};

}  // namespace reconq::detail
