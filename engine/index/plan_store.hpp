// Packs a KeyPlan into a key's word. Lock-free, apart from the allocator; every call needs a Guard.
//
// A plan that adds only a priority to its KeyState fits in the word's spare bits. Any other plan is
// extended: the deadline's bits then hold flags and the handle of a PlanRecord. A transition that
// needs other contents writes a new record, which the word's seq_cst CAS publishes, and lets go of
// the old. The flags say which of its fields count, so dropping one needs no memory. The end
// of a backoff has no flag: it counts while the key has failures.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>

#include "index/key_plan.hpp"
#include "index/key_store.hpp"
#include "index/plan_record.hpp"
#include "memory/heap.hpp"
#include "memory/memory.hpp"

namespace reconq::detail {

class PlanStore {
 public:
  class Draft;

  PlanStore(Heap& heap, std::uint64_t seed) noexcept
      : heap_(heap), names_(heap, {.kind = KeyKind::bytes}, seed) {}

  /// For an index of tenants.
  [[nodiscard]] const KeyStore& names() const noexcept { return names_; }
  [[nodiscard]] TenantName name(std::string_view text) const noexcept {
    return {text, text.empty() ? 0 : names_.hash_bytes({text.data(), text.size()})};
  }

  /// `word` must have been read under the caller's guard, as must that of the next two.
  [[nodiscard, gnu::always_inline]] KeyPlan read(KeyState word) const noexcept {
    const std::uint64_t bits = word.bits();
    KeyPlan plan;
    plan.state = KeyState(bits & ~KeyState::kPlanMask).unlisted();
    plan.priority = priority_of(word);
    if ((bits & kExtended) != 0) {
      plan.state = KeyState(plan.state.bits() & kBelowDeadline);
      plan.entries = PrioritySet(bits >> kEntriesShift & ((1U << PrioritySet::kBits) - 1));
      plan.tenancy = (bits & kTenant) != 0 ? Tenancy::kept : Tenancy::none;
      if ((bits & kRare) != 0) read_rest(bits, plan);
    }
    plan.entries = plan.entries.with(plan.priority, word.listed());
    return plan;
  }

  static bool has_tenant(KeyState word) noexcept {
    return (word.bits() & (kExtended | kTenant)) == (kExtended | kTenant);
  }
  [[nodiscard]] TenantName tenant(KeyState word) const noexcept {
    return has_tenant(word) ? PlanRecord::at(heap_, record_of(word)).name() : TenantName();
  }

  // For short cuts. A key's label is its priority and its tenant.
  static Priority priority_of(KeyState word) noexcept {
    return static_cast<Priority>((word.bits() >> KeyState::kPlanShift & 3U) ^ kNormal);
  }
  /// Whether the word is `state` with a label, and nothing else. `state` must have no deadline.
  static bool is_labelled(KeyState word, KeyState state) noexcept {
    return (word.bits() & ~label_mask(word)) == state.bits();
  }
  static bool plainly_starts_from(KeyState word, Priority line) noexcept {
    return is_labelled(word, kPlainlyReady) && priority_of(word) == line;
  }
  /// A key that is ready and has nothing but a label. `tenant` is a record, or 0.
  static KeyState ready_with(Priority priority, Handle tenant) noexcept {
    const std::uint64_t named = kExtended | kTenant | std::uint64_t{tenant} << kRecordShift;
    return KeyState(kPlainlyReady.bits() | priority_bits(priority) | (tenant != 0 ? named : 0));
  }
  /// `state` with the word's label.
  static KeyState relabelled(KeyState word, KeyState state) noexcept {
    return KeyState((word.bits() & label_mask(word)) | state.bits());
  }
  /// The stamp of a word that would plainly start from `line` without it. Otherwise 0.
  [[nodiscard]] Nanos plain_stamp(KeyState word, Priority line) const noexcept {
    const bool noted = (word.bits() & (kExtended | kNote)) == (kExtended | kNote);
    if (!noted || !plainly_starts_from(KeyState(word.bits() & ~kNote), line)) return 0;
    return static_cast<Nanos>(PlanRecord::at(heap_, record_of(word)).number(kNoteAt) >> 1U);
  }
  /// What such a word becomes when it starts. It keeps its record only if that names a tenant.
  static KeyState started_from_stamp(KeyState word) noexcept {
    return has_tenant(word) ? relabelled(word, kPlainlyRunning)
                            : KeyState(kPlainlyRunning.bits() | priority_bits(priority_of(word)));
  }
  /// For the thread that has replaced `word` with one that has no use for its record.
  void retire(Guard& guard, DeadRecords& dead, KeyState word) const noexcept {
    if (const Handle record = record_of(word); record != 0) dead.let_go(guard, heap_, record);
  }

  void prefetch(KeyState word) const noexcept {
    if (const Handle record = record_of(word); record != 0) PlanRecord::prefetch(heap_, record);
  }

 private:
  enum Number : std::uint8_t {
    kDeadlineAt,
    kQuietAt,
    kDebounceLimit,
    kNoteAt,
    kBackoffEnd,
    kNumbers
  };

  static constexpr unsigned kNormal = static_cast<unsigned>(Priority::normal);
  static constexpr std::uint64_t kExtended = 4U << KeyState::kPlanShift;
  static constexpr std::uint64_t kBelowDeadline = (1U << KeyState::kDeadlineShift) - 1;
  // In an extended word, from the deadline's first bit up. These are the entries that `listed` does
  // not stand for.
  static constexpr unsigned kEntriesShift = KeyState::kDeadlineShift;
  static constexpr std::uint64_t kMoved = 1U << (kEntriesShift + PrioritySet::kBits);
  static constexpr std::uint64_t kSuperseded = kMoved << 1U;
  static constexpr std::uint64_t kUrgent = kMoved << 2U;
  static constexpr std::uint64_t kDeadline = kMoved << 3U;
  static constexpr std::uint64_t kDebounce = kMoved << 4U;
  static constexpr std::uint64_t kNote = kMoved << 5U;
  static constexpr std::uint64_t kTenant = kMoved << 6U;
  static constexpr unsigned kRecordShift = 32;
  static_assert(kTenant << 1U == std::uint64_t{1} << kRecordShift);
  static constexpr std::uint64_t kRecorded = kDeadline | kDebounce | kNote | kTenant;
  static constexpr std::uint64_t kRare =
      (kTenant - kMoved) | KeyState::kResync | KeyState::kFailureMask;

  static std::uint64_t priority_bits(Priority priority) noexcept {
    return (static_cast<unsigned>(priority) ^ kNormal) << KeyState::kPlanShift;
  }
  static std::uint64_t label_mask(KeyState word) noexcept {
    return KeyState::kPlanMask | ((word.bits() & kExtended) != 0 ? ~(kTenant - 1) : 0);
  }
  static Handle record_of(KeyState word) noexcept {
    return (word.bits() & kExtended) != 0 ? static_cast<Handle>(word.bits() >> kRecordShift) : 0;
  }
  /// A running key's signal or a ready key's stamp, which is made odd. 0 if it has neither.
  static std::uint64_t note_of(const KeyPlan& plan) noexcept {
    return plan.ready_stamp != 0 ? static_cast<std::uint64_t>(plan.ready_stamp) << 1U | 1U
                                 : std::bit_cast<std::uint64_t>(plan.signal);
  }
  [[nodiscard]] Tick backoff_end_in(Handle record) const noexcept {
    return record == 0 ? 0 : PlanRecord::at(heap_, record).number(kBackoffEnd);
  }
  void read_rest(std::uint64_t bits, KeyPlan& plan) const noexcept;

  Heap& heap_;
  KeyStore names_;
};

/// The next word of one CAS loop, and the record that it may need.
class PlanStore::Draft {
 public:
  Draft(const PlanStore& store, Guard& guard, const TenantName& given) noexcept
      : store_(store), guard_(guard), given_(given) {}
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() { discard(); }

  /// Replaces `word`, which holds `before`, with one that holds `after`. False if there is no
  /// memory.
  [[gnu::always_inline]] bool write(KeyState& word, const KeyPlan& before,
                                    const KeyPlan& after) noexcept {
    discard();
    const bool listed = after.entries.has(after.priority) && !after.state.running();
    const PrioritySet others = listed ? after.entries.without(after.priority) : after.entries;
    std::uint64_t bits = (listed ? after.state.as_listed() : after.state).bits() |
                         (after.resync ? KeyState::kResync | priority_bits(after.own_priority)
                                       : priority_bits(after.priority));
    std::uint64_t flags = others.bits() << kEntriesShift | (after.moved ? kMoved : 0) |
                          (after.superseded ? kSuperseded : 0) | (after.urgent ? kUrgent : 0) |
                          (after.debouncing() ? kDebounce : 0) | (note_of(after) != 0 ? kNote : 0) |
                          (after.tenancy != Tenancy::none ? kTenant : 0);
    if (flags != 0 || after.resync || after.backoff_end != 0) {
      flags |= after.state.deadline() != 0 ? kDeadline : 0;
      Handle record = 0;
      if ((flags & kRecorded) != 0 || after.backoff_end != 0) {
        record = record_of(word);
        if (record == 0 || !still_serves(record, before, after)) record = make(word, after);
        if (record == 0) return false;
      }
      bits = (bits & kBelowDeadline) | kExtended | flags | std::uint64_t{record} << kRecordShift;
    }
    word = KeyState(bits);
    return true;
  }

  /// Call once the last word that was written has been swapped in.
  [[gnu::always_inline]] void publish(const Change& change, DeadRecords& dead) noexcept {
    fresh_ = nullptr;
    if (record_of(change.before) != record_of(change.after)) {
      store_.retire(guard_, dead, change.before);
    }
  }

 private:
  [[nodiscard]] bool still_serves(Handle record, const KeyPlan& before,
                                  const KeyPlan& after) const noexcept {
    return after.tenancy != Tenancy::given &&
           (after.state.failures() == 0 || after.backoff_end == store_.backoff_end_in(record)) &&
           (after.state.deadline() == 0 || after.state.deadline() == before.state.deadline()) &&
           (note_of(after) == 0 || note_of(after) == note_of(before)) &&
           (!after.debouncing() ||
            (after.quiet_at == before.quiet_at && after.debounce_limit == before.debounce_limit));
  }

  /// 0 if there is no memory.
  Handle make(KeyState old, const KeyPlan& plan) noexcept;

  void discard() noexcept {
    if (fresh_ != nullptr) std::exchange(fresh_, nullptr)->free();
  }

  const PlanStore& store_;
  Guard& guard_;
  const TenantName& given_;
  PlanRecord* fresh_ = nullptr;
};

}  // namespace reconq::detail
