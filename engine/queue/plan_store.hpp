// Packs a KeyPlan into a key's word. Lock-free, apart from the allocator; every call needs a Guard.
//
// A plan that adds only a priority to its KeyState fits in the word's spare bits. Any other plan is
// extended: the deadline's bits then hold flags and the handle of a record with the times, the stop
// signal and the tenant's name. A record never changes. A transition that needs other contents
// writes a new one, which the word's seq_cst CAS publishes, and retires the old. The flags say
// which of its fields count, so dropping one needs no memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <new>
#include <span>
#include <string_view>
#include <utility>

#include "queue/heap.hpp"
#include "queue/key_plan.hpp"
#include "queue/key_store.hpp"
#include "queue/memory.hpp"

namespace reconq::detail {

struct TenantName {
  std::string_view text;
  std::uint32_t hash = 0;
};

/// The records that one thread has unlinked. Retiring each by itself would write a shared line.
class DeadRecords {
  friend class PlanStore;

  Atomic<Handle> first_{0};
  std::uint32_t count_ = 0;  // Owner only.
};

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

  [[nodiscard]] TenantName tenant(KeyState word) const noexcept {
    if (!has_tenant(word)) return {};
    const Record& record = record_at(record_of(word));
    return {{record.name(), record.name_size}, record.name_hash};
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
  /// `state` with the word's label.
  static KeyState relabelled(KeyState word, KeyState state) noexcept {
    return KeyState((word.bits() & label_mask(word)) | state.bits());
  }
  /// For the thread that has replaced `word` with one that has no use for its record.
  void retire(Guard& guard, DeadRecords& dead, KeyState word) const noexcept {
    if (const Handle record = record_of(word); record != 0) retire(guard, dead, record);
  }

  void prefetch(KeyState word) const noexcept {
    if (const Handle record = record_of(word); record != 0) heap_.prefetch(record);
  }

  /// Retires a thread's dead records, if there is memory to. Any thread may call it.
  bool flush(Guard& guard, DeadRecords& dead) const noexcept;

 private:
  // Its numbers follow it, and then the tenant's name.
  struct Record {
    enum Number : std::uint8_t { kDeadline, kQuietAt, kDebounceLimit, kSignal, kNumbers };

    Handle next_dead;  // Only the threads that retire it touch this.
    std::uint32_t name_hash;
    std::uint16_t name_size;
    std::uint16_t numbers;

    [[nodiscard]] const char* contents() const noexcept {
      return reinterpret_cast<const char*>(this + 1);
    }
    [[nodiscard]] const char* name() const noexcept {
      return contents() + numbers * sizeof(std::uint64_t);
    }
  };
  struct DeadBatch;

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
  static constexpr std::uint64_t kSignal = kMoved << 5U;
  static constexpr std::uint64_t kTenant = kMoved << 6U;
  static constexpr unsigned kRecordShift = 32;
  static_assert(kTenant << 1U == std::uint64_t{1} << kRecordShift);
  static constexpr std::uint64_t kRecorded = kDeadline | kDebounce | kSignal | kTenant;
  static constexpr std::uint64_t kRare = kTenant - kMoved;

  static std::uint64_t priority_bits(Priority priority) noexcept {
    return (static_cast<unsigned>(priority) ^ kNormal) << KeyState::kPlanShift;
  }
  static std::uint64_t label_mask(KeyState word) noexcept {
    return KeyState::kPlanMask | ((word.bits() & kExtended) != 0 ? ~(kTenant - 1) : 0);
  }
  static bool has_tenant(KeyState word) noexcept {
    return (word.bits() & (kExtended | kTenant)) == (kExtended | kTenant);
  }
  static Handle record_of(KeyState word) noexcept {
    return (word.bits() & kExtended) != 0 ? static_cast<Handle>(word.bits() >> kRecordShift) : 0;
  }
  [[nodiscard]] Record& record_at(Handle handle) const noexcept {
    return *reinterpret_cast<Record*>(heap_.address_of(handle));
  }

  void read_rest(std::uint64_t bits, KeyPlan& plan) const noexcept;
  void retire(Guard& guard, DeadRecords& dead, Handle record) const noexcept;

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
    std::uint64_t bits =
        (listed ? after.state.as_listed() : after.state).bits() | priority_bits(after.priority);
    std::uint64_t flags = others.bits() << kEntriesShift | (after.moved ? kMoved : 0) |
                          (after.superseded ? kSuperseded : 0) | (after.urgent ? kUrgent : 0) |
                          (after.debouncing() ? kDebounce : 0) |
                          (after.signal != nullptr ? kSignal : 0) |
                          (after.tenancy != Tenancy::none ? kTenant : 0);
    if (flags != 0) {
      flags |= after.state.deadline() != 0 ? kDeadline : 0;
      Handle record = 0;
      if ((flags & kRecorded) != 0) {
        record = record_of(word);
        if (record == 0 || !still_serves(before, after)) record = make(word, after);
        if (record == 0) return false;
      }
      bits = (bits & kBelowDeadline) | kExtended | flags | std::uint64_t{record} << kRecordShift;
    }
    word = KeyState(bits);
    return true;
  }

  /// As write, once only, for an idle key that becomes ready with the given tenant.
  [[gnu::always_inline]] bool write_ready(KeyState& word, Priority priority) noexcept {
    std::uint64_t bits = kPlainlyReady.bits() | priority_bits(priority);
    if (!given_.text.empty()) {
      const Handle record = make({}, given_);
      if (record == 0) return false;
      bits |= kExtended | kTenant | std::uint64_t{record} << kRecordShift;
    }
    word = KeyState(bits);
    return true;
  }

  /// Call once the last word that was written has been swapped in.
  [[gnu::always_inline]] void publish(const Change& change, DeadRecords& dead) noexcept {
    fresh_ = nullptr;
    if (const Handle old = record_of(change.before); old != 0 && old != record_of(change.after)) {
      store_.retire(guard_, dead, old);
    }
  }

 private:
  static bool still_serves(const KeyPlan& before, const KeyPlan& after) noexcept {
    return after.tenancy != Tenancy::given &&
           (after.state.deadline() == 0 || after.state.deadline() == before.state.deadline()) &&
           (after.signal == nullptr || after.signal == before.signal) &&
           (!after.debouncing() ||
            (after.quiet_at == before.quiet_at && after.debounce_limit == before.debounce_limit));
  }

  /// Both return 0 if there is no memory.
  Handle make(KeyState old, const KeyPlan& plan) noexcept;
  [[gnu::always_inline]] Handle make(std::span<const std::uint64_t> numbers,
                                     const TenantName& name) noexcept {
    fresh_size_ = sizeof(Record) + numbers.size_bytes() + name.text.size();
    fresh_ = guard_.allocate(fresh_size_);
    if (fresh_ == nullptr) return 0;
    auto* record = ::new (fresh_) Record{0, name.hash, static_cast<std::uint16_t>(name.text.size()),
                                         static_cast<std::uint16_t>(numbers.size())};
    auto* contents = reinterpret_cast<char*>(record + 1);
    if (!numbers.empty()) std::memcpy(contents, numbers.data(), numbers.size_bytes());
    name.text.copy(contents + numbers.size_bytes(), name.text.size());
    return Heap::handle_of(record);
  }

  void discard() noexcept {
    if (fresh_ != nullptr) guard_.free(std::exchange(fresh_, nullptr), fresh_size_);
  }

  const PlanStore& store_;
  Guard& guard_;
  const TenantName& given_;
  void* fresh_ = nullptr;
  std::size_t fresh_size_ = 0;
};

}  // namespace reconq::detail
