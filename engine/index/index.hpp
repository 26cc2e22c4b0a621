// The hash index: finds a key's record, and gives each key at most one. Any thread may call it.
//
// The index is made of small hash tables, called segments. A new key is inserted with one CAS on an
// empty slot, and a slot is never cleared. Instead, a "rebuild" grows, splits or shrinks a segment,
// and drops its idle keys: it freezes the segment against inserts, copies the remaining keys to a
// private successor, and publishes that with one CAS. An insert that meets a frozen slot does the
// rebuild itself, so nobody waits. A key's state is in its record, so a rebuild delays no other
// call.
//
// A record is dropped in three steps. First a CAS marks an idle record as evicted, and lookups then
// skip it. Next, the rebuild that omits its slot retires it: queues it to be freed. Last, it is
// freed once no hazard pointer refers to it.
//
// Every call is lock-free, and does work bounded by a segment's size. Every access to a published
// slot is seq_cst, or on x86 a vector load, which the processor orders alike.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "index/directory.hpp"
#include "index/index_client.hpp"
#include "index/record_store.hpp"

namespace reconq::detail {

class Index {
 public:
  /// A key's record, which stays under the client's hazard pointer until the client's next call.
  struct Lookup {
    /// Nothing if the key is absent.
    Record record{};
    KeyState state{};
  };

  /// Where an absent key would go.
  struct Vacancy {
    /// Null if the segment is due for a rebuild.
    Slot* slot;
    Segment segment;
  };

  /// A place in a walk over all keys: the lowest id not yet visited. A walk begins and ends at 0.
  using Cursor = KeyId;

  Index(SlabAllocator& slabs, const KeyType& type, std::uint64_t seed, std::size_t expected_keys);
  Index(const Index&) = delete;
  Index& operator=(const Index&) = delete;
  ~Index();

  /// Looks for the key once, and returns `if_found(record, state)` or `if_absent(vacancy)`. If a
  /// rebuild gets in the way it returns `{}`, and the caller must try again. Throws what those two
  /// and the user's equality throw.
  template <KeyKind Kind, class IfFound, class IfAbsent>
  [[gnu::always_inline]] auto search(IndexClient& client, KeyRef key, std::uint32_t hash,
                                     IfFound if_found, IfAbsent if_absent) {
    const auto matches = [&](Record record)
                             RECONQ_INLINE { return records.holds<Kind>(record, key); };
    return probe(client, hash, matches, if_found, if_absent);
  }

  /// Fast path of search(). It also returns `{}` unless the first record that it checks is the
  /// key's, or the first cache line shows that the key is absent. It has no loop, so it needs few
  /// registers.
  template <KeyKind Kind, class IfFound, class IfAbsent>
  [[gnu::always_inline]] auto glance(IndexClient& client, KeyRef key, std::uint32_t hash,
                                     IfFound if_found, IfAbsent if_absent)
      -> decltype(if_absent(Vacancy())) {
    const Directory::Place place = directory_.try_locate(hash);
    if (!place.segment || !protect(client, place)) [[unlikely]] {
      return {};
    }
    SlotLine& line = place.segment.lines()[place.segment.home_of(hash)];
    const auto [same_hash, vacant] = line.match(hash);
    if (same_hash == 0) {
      if (vacant == 0) return {};
      return if_absent(Vacancy{&line.first_of(vacant), place.segment});
    }
    const Handle handle = lower_half(line.first_of(same_hash).load(std::memory_order_seq_cst));
    if (!protect(client, place, handle)) [[unlikely]] {
      return {};
    }
    const Record record = records.at(handle);
    const KeyState state = record.load();
    if (!state.in_index() || !records.holds<Kind>(record, key)) [[unlikely]] {
      return {};
    }
    return if_found(record, state);
  }

  Lookup find(IndexClient& client, KeyRef key);
  Lookup find(IndexClient& client, KeyId id) noexcept;
  /// Whether a slot holds this id. If not, the key is absent, or its slot still refers to the
  /// record that it was moved from.
  bool has_slot(IndexClient& client, KeyId id) noexcept;

  /// Puts a new record in a vacancy, and under the hazard pointer. If this returns false, look the
  /// key up again. Throws std::bad_alloc.
  [[gnu::always_inline]] bool insert(IndexClient& client, Vacancy vacancy, std::uint32_t hash,
                                     Record record) {
    if (vacancy.slot != nullptr) [[likely]] {
      client.hazards.record.announce(record.handle());
      KeyId seen = 0;
      if (vacancy.slot->compare_exchange_strong(seen, join_halves(hash, record.handle()),
                                                std::memory_order_seq_cst,
                                                std::memory_order_seq_cst)) [[likely]] {
        return true;
      }
      if (seen != kFrozenSlot) return false;
    }
    make_room(client, vacancy.segment, hash);
    return false;
  }

  /// A batch of adds calls prefetch_line() for every key, and then prefetch_record() for every key.
  void prefetch_line(std::uint32_t hash) noexcept {
    const Segment segment = directory_.locate(hash).segment;
    seam::prefetch_to_write(&segment.lines()[segment.home_of(hash)]);
  }
  void prefetch_record(IndexClient& client, std::uint32_t hash) noexcept {
    const Segment segment = protect_segment(client, hash).segment;
    SlotLine& line = segment.lines()[segment.home_of(hash)];
    if (const unsigned same = line.match(hash).same_hash; same != 0) {
      records.at(lower_half(line.first_of(same).load(std::memory_order_seq_cst))).prefetch();
    }
  }

  using Batch = std::array<KeyId, tuning::kWalkBatch>;
  /// Lists the next few live keys, or tenants, in no set order, and moves the cursor past them. A
  /// walk lists each key once that stays live throughout, unless it is relocated meanwhile.
  std::span<KeyId> list_live(IndexClient& client, Cursor& cursor, Batch& out) noexcept;

  /// Drops the idle keys of one segment, shrinks it, and moves the cursor past it. Returns false if
  /// memory ran out.
  bool sweep(IndexClient& client, Cursor& cursor) noexcept;

  /// About how many slots there are, which is more than there are keys.
  [[nodiscard]] std::int64_t capacity() const noexcept {
    // Relaxed: it is an estimate.
    return lines_.load(std::memory_order_relaxed) * std::int64_t{tuning::kLineSlots};
  }

  /// Whether the queue uses so little memory that freeing some is not urgent.
  [[nodiscard]] bool is_small() const noexcept {
    return records.slabs().bytes_held() + records.mapped_bytes() < tuning::kSmallQueueBytes;
  }

  RecordStore records;
  HazardList hazards;

 private:
  enum class Purpose : std::uint8_t { make_room, sweep };
  class Rebuild;

  /// Both overloads set a hazard pointer, and return false if the segment has been replaced.
  [[gnu::always_inline]] static bool protect(IndexClient& client, Directory::Place place) noexcept {
    client.hazards.segment.protect(place.segment.bits());
    return place.is_current();
  }
  [[gnu::always_inline]] static bool protect(IndexClient& client, Directory::Place place,
                                             Handle record) noexcept {
    client.hazards.record.protect(record);
    return place.is_current();
  }

  [[gnu::always_inline]] Directory::Place protect_segment(IndexClient& client,
                                                          std::uint32_t hash) noexcept {
    for (;;) {  // Repeats after a rebuild.
      const Directory::Place place = directory_.locate(hash);
      if (protect(client, place)) [[likely]] {
        return place;
      }
    }
  }

  /// A key that is missing from a segment, frozen or not, was missing at some point in this call.
  template <class Matches, class IfFound, class IfAbsent>
  [[gnu::always_inline]] auto probe(IndexClient& client, std::uint32_t hash, Matches matches,
                                    IfFound if_found, IfAbsent if_absent)
      -> decltype(if_absent(Vacancy())) {
    const Directory::Place place = directory_.locate(hash);
    const Segment segment = place.segment;
    if (!protect(client, place)) [[unlikely]] {
      return {};
    }
    std::uint32_t at = segment.home_of(hash);
    for (std::uint32_t passed = 0;; at = at + 1 == segment.size() ? 0 : at + 1) {
      SlotLine& line = segment.lines()[at];
      auto [same_hash, vacant] = line.match(hash);
      for (; same_hash != 0; same_hash &= same_hash - 1) {
        Handle handle = lower_half(line.first_of(same_hash).load(std::memory_order_seq_cst));
        for (;;) {  // Repeats past a relocated record.
          if (!protect(client, place, handle)) [[unlikely]] {
            return {};
          }
          const Record record = records.at(handle);
          const KeyState state = record.load();
          if (state.in_index() && matches(record)) [[likely]] {
            return if_found(record, state);
          }
          if (!state.relocated()) break;
          handle = state.link();
        }
      }
      if (vacant != 0 || ++passed == segment.size()) [[likely]] {
        const bool rebuild = vacant == 0 || (passed != 0 && is_due(segment, hash, passed));
        return if_absent(Vacancy{rebuild ? nullptr : &line.first_of(vacant), segment});
      }
    }
  }

  /// Probes until no rebuild gets in the way.
  template <class Matches>
  Lookup look_up(IndexClient& client, std::uint32_t hash, Matches matches);

  /// Returns whether an insert that has probed past full lines should rebuild the segment first.
  [[nodiscard]] bool is_due(Segment segment, std::uint32_t hash,
                            std::uint32_t passed) const noexcept;
  void make_room(IndexClient& client, Segment full, std::uint32_t hash);
  [[nodiscard]] Cursor end_of(const Directory::Place& place, Cursor cursor) const noexcept;

  Directory directory_;
  std::uint32_t first_lines_;  // The size, in lines, of a segment that replaces an empty one.
  alignas(kCacheLine) Atomic<std::int64_t> lines_{0};
};

}  // namespace reconq::detail
