// Hashes and compares the keys of one index, and makes and frees their records.
//
// The three kinds of key differ only here. Calls that are templates take the kind at compile time,
// and with_kind() picks it at run time. All calls are lock-free, apart from the allocator and the
// user's code.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <new>
#include <type_traits>
#include <utility>

#include <reconq/detail/queue_core.hpp>

#include "base/bytes.hpp"
#include "base/seeded_hash.hpp"
#include "index/record.hpp"

namespace reconq::detail {

template <KeyKind Kind>
using KindTag = std::integral_constant<KeyKind, Kind>;

class RecordStore {
 public:
  RecordStore(SlabAllocator& slabs, const KeyType& type, std::uint64_t seed) noexcept;

  /// Gives each record a field of this size, which begins as zeros, and returns its offset. Call it
  /// before the first record is made.
  std::uint32_t add_field(std::uint32_t bytes) noexcept {
    return std::exchange(key_offset_, key_offset_ + bytes);
  }
  /// Once it is enabled, `action` runs on each record before it is freed, though not when the whole
  /// store goes. Set it before the first record is made.
  void set_before_free(std::function<void(Record)> action) noexcept {
    before_free_ = std::move(action);
  }
  void enable_before_free() noexcept {
    // Relaxed: the flag matters only for a record that the caller has protected, which is freed
    // later.
    if (!calls_before_free_.load(std::memory_order_relaxed)) {
      calls_before_free_.store(true, std::memory_order_relaxed);
    }
  }

  [[nodiscard]] SlabAllocator& slabs() const noexcept { return slabs_; }
  [[nodiscard]] Record at(Handle handle) const noexcept { return {addresses_, handle}; }

  /// Calls `action(KindTag)`.
  template <class Action>
  [[gnu::always_inline]] decltype(auto) with_kind(Action action) const {
    if (type_.kind == KeyKind::integer) return action(KindTag<KeyKind::integer>());
    if (type_.kind == KeyKind::bytes) return action(KindTag<KeyKind::bytes>());
    return action(KindTag<KeyKind::object>());
  }

  /// Never 0.
  template <KeyKind Kind>
  [[nodiscard, gnu::always_inline]] std::uint32_t hash(KeyRef key) const noexcept {
    std::uint64_t mixed = 0;
    if constexpr (Kind == KeyKind::bytes) {
      mixed = seeded_hash(key.data, key.number, secret_.data(), secret_.size());
    } else {
      mixed = seeded_hash(key.number, seed_);
    }
    return std::max(upper_half(mixed), 1U);
  }
  [[nodiscard]] std::uint32_t hash_of(Record record) const noexcept;

  /// Throws what the user's equality throws.
  template <KeyKind Kind>
  [[nodiscard, gnu::always_inline]] bool holds(Record record, KeyRef key) const {
    if (record.number() != key.number) [[unlikely]] {
      return false;
    }
    if constexpr (Kind == KeyKind::integer) return true;
    const void* stored = key_in<Kind>(record, key.number);
    if constexpr (Kind == KeyKind::bytes) return same_bytes(stored, key.data, key.number);
    return type_.equal(type_.context, stored, key.data);
  }

  /// The stored key, as a RunHandle gives it.
  [[nodiscard, gnu::always_inline]] KeyRef key_of(Record record) const noexcept {
    const std::uint64_t number = record.number();
    if (type_.kind == KeyKind::integer) return {key_in<KeyKind::integer>(record, number), number};
    if (type_.kind == KeyKind::bytes) return {key_in<KeyKind::bytes>(record, number), number};
    return {key_in<KeyKind::object>(record, number), number};
  }

  /// For a record whose state has_tenant().
  [[nodiscard, gnu::always_inline]] Handle& tenant_of(Record record) const noexcept {
    return record.field<Handle>(tenant_offset(payload_bytes(record.number())));
  }

  /// Makes a record for the key. Its state still reads as free, and the caller must set its tenant.
  /// Throws std::bad_alloc, or what the user's copy throws.
  template <KeyKind Kind>
  [[gnu::always_inline]] Record make(SlabCache& cache, KeyRef key, bool has_tenant) const {
    const std::size_t payload = payload_bytes<Kind>(key.number);
    const Record record = allocate(cache, key.number, payload, has_tenant);
    if constexpr (Kind == KeyKind::bytes) {
      if (payload <= kMaxInline) [[likely]] {
        copy_bytes(record.bytes_at(key_offset_), key.data, payload);
        return record;
      }
    }
    if constexpr (Kind != KeyKind::integer) fill(record, key.data, type_.construct);
    return record;
  }

  /// Like make(), but copies the key, the fields and the tenant of another record.
  Record clone(SlabCache& cache, Record original, bool has_tenant) const;

  /// No other thread may be reading the record. `state` says whether it has a tenant.
  void free(Record record, KeyState state) const noexcept;
  /// Like free(), but returns the record's block for the caller to free.
  [[nodiscard]] Handle destroy(Record record, KeyState state) const noexcept;

  /// About how much memory the record holds, with its share of the tenant that it keeps alive.
  [[nodiscard]] std::size_t bytes_of(Record record, KeyState state) const noexcept {
    const std::size_t own = key_offset_ + payload_bytes(record.number());
    if (!state.has_tenant()) return own;
    const Record tenant = at(tenant_of(record));
    return own + (kTenantBytes + tenant.number()) / tenant.load().link();
  }

  /// Whether any record holds more than slab memory, and so needs destroy_key() in the end.
  [[nodiscard]] bool needs_destruction() const noexcept {
    return type_.kind == KeyKind::object || mapped_bytes() != 0;
  }
  /// The total size of the keys that have their own mappings. Relaxed: it publishes nothing.
  [[nodiscard]] std::size_t mapped_bytes() const noexcept {
    return mapped_bytes_.load(std::memory_order_relaxed);
  }
  void destroy_key(Record record) const noexcept;

  /// Adds `change` to an interned string's reference count. The caller must ensure that the string
  /// cannot be evicted meanwhile.
  void count_reference(Handle string, std::int32_t change) const noexcept;

 private:
  using Construct = void (*)(void* place, const void* data);

  /// A larger key gets a mapping of its own, and the record points to it.
  static constexpr std::size_t kMaxInline = SizeClass::kLargest - 512;
  /// About what a tenant takes beside its name.
  static constexpr std::size_t kTenantBytes = 256;

  template <KeyKind Kind>
  [[nodiscard]] std::size_t payload_bytes(std::uint64_t number) const noexcept {
    if constexpr (Kind == KeyKind::integer) return 0;
    return Kind == KeyKind::bytes ? number : object_bytes_;
  }
  [[nodiscard]] std::size_t payload_bytes(std::uint64_t number) const noexcept {
    return type_.kind == KeyKind::bytes ? number : object_bytes_;
  }
  [[nodiscard]] std::size_t tenant_offset(std::size_t payload) const noexcept {
    return key_offset_ + (payload > kMaxInline ? sizeof(void*) : (payload + 3) / 4 * 4);
  }

  template <KeyKind Kind>
  [[nodiscard, gnu::always_inline]] std::byte* key_in(Record record,
                                                      std::uint64_t number) const noexcept {
    if constexpr (Kind == KeyKind::integer) return record.number_bytes();
    std::byte* place = record.bytes_at(key_offset_);
    if (payload_bytes<Kind>(number) > kMaxInline) [[unlikely]] {
      place = record.field<std::byte*>(key_offset_);
    }
    if constexpr (Kind == KeyKind::bytes) return place;
    return place + (-reinterpret_cast<std::uintptr_t>(place) & (type_.alignment - 1));
  }

  [[gnu::always_inline]] Record allocate(SlabCache& cache, std::uint64_t number,
                                         std::size_t payload, bool has_tenant) const {
    const std::size_t bytes = tenant_offset(payload) + (has_tenant ? sizeof(Handle) : 0);
    const Handle handle = cache.allocate(SizeClass::of_record(bytes));
    if (handle == 0) [[unlikely]] {
      throw std::bad_alloc();
    }
    const Record record = at(handle);
    std::memcpy(record.number_bytes(), &number, sizeof number);
    if (key_offset_ != Record::kHeaderBytes) [[unlikely]] {
      std::memset(record.bytes_at(Record::kHeaderBytes), 0, key_offset_ - Record::kHeaderBytes);
    }
    return record;
  }

  /// Puts the key in a new record, which it frees if it throws.
  void fill(Record record, const void* data, Construct construct) const;
  void unmap_key(Record record) const noexcept;
  void free_block(Record record) const noexcept;
  [[nodiscard]] Handle mark_unusable(Record record) const noexcept;

  SlabAllocator& slabs_;
  AddressMap addresses_;
  std::uint64_t seed_;
  KeyType type_;
  std::size_t object_bytes_;  // With room to align it. 0 for other kinds.
  std::uint32_t key_offset_ = Record::kHeaderBytes;
  mutable Atomic<std::size_t> mapped_bytes_{0};
  HashSecret secret_{};
  std::function<void(Record)> before_free_;
  Atomic<bool> calls_before_free_{false};
};

/// Owns a record until it is in the index.
class NewRecord {
 public:
  explicit NewRecord(const RecordStore& store) noexcept : store_(store) {}
  NewRecord(const NewRecord&) = delete;
  NewRecord& operator=(const NewRecord&) = delete;
  [[gnu::always_inline]] ~NewRecord() {
    if (record) [[unlikely]] {
      store_.free(record, KeyState::idle(has_tenant));
    }
  }

  Record record;
  bool has_tenant = false;

 private:
  const RecordStore& store_;
};

}  // namespace reconq::detail
