// What a key's word has no room for: times, a stop signal and a tenant's name. A record's contents
// never change, and are read under a Guard. All here is lock-free, apart from the allocator.
//
// Most records belong to one word. One that has only a name may be shared by many, and counts them.
// Whoever lets go of a record last chains it to its thread's DeadRecords, which are retired
// together.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "memory/heap.hpp"
#include "memory/memory.hpp"

namespace reconq::detail {

/// Where the scheduler may note what it knows of a shared record's tenant, under its lock.
struct TenantMemo {
  void* tenant = nullptr;
  std::uint64_t version = 0;
};

struct TenantName {
  std::string_view text;
  std::uint32_t hash = 0;
  TenantMemo* memo = nullptr;
};

class PlanRecord {
 public:
  /// Null if there is no memory. With any `holders`, the record is shared.
  static PlanRecord* make(Guard& guard, std::span<const std::uint64_t> numbers,
                          const TenantName& name, std::uint64_t holders = 0) noexcept;
  static PlanRecord& at(const Heap& heap, Handle handle) noexcept {
    return *reinterpret_cast<PlanRecord*>(heap.address_of(handle));
  }
  static void prefetch(const Heap& heap, Handle handle) noexcept {
    heap.prefetch(handle);
    heap.prefetch(handle - Handle{kCacheLine / sizeof(std::uint64_t)});
  }
  /// For a record that no other thread can reach.
  void free() noexcept { Heap::free(shared_ ? static_cast<void*>(&sharing()) : this); }

  /// 0 past the last that it was made with.
  [[nodiscard]] std::uint64_t number(std::size_t index) const noexcept;
  [[nodiscard]] TenantName name() noexcept {
    return {{contents() + numbers_ * sizeof(std::uint64_t), name_size_},
            name_hash_,
            shared_ ? &sharing().memo : nullptr};
  }

  /// For a holder of a shared record. Relaxed: that holder keeps it alive.
  void hold(std::uint64_t count) noexcept {
    sharing().holders.fetch_add(count, std::memory_order_relaxed);
  }
  /// Returns whether no holder is left.
  [[nodiscard]] bool let_go(std::uint64_t count) noexcept {
    // acq_rel: every holder has unlinked it before the last one retires it.
    return !shared_ || sharing().holders.fetch_sub(count, std::memory_order_acq_rel) == count;
  }

  /// Links records that have no holder. Only the threads that retire them touch it.
  Handle next_dead = 0;
  static void free_chain(const Heap& heap, Handle first) noexcept;

 private:
  // A line ahead of the record, since consumers write this while producers read the name.
  struct Sharing {
    Atomic<std::uint64_t> holders;
    TenantMemo memo;
  };

  Sharing& sharing() noexcept {
    return *reinterpret_cast<Sharing*>(reinterpret_cast<std::byte*>(this) - kCacheLine);
  }
  // The numbers, and then the name.
  [[nodiscard]] const char* contents() const noexcept {
    return reinterpret_cast<const char*>(this + 1);
  }

  std::uint32_t name_hash_ = 0;
  std::uint16_t name_size_ = 0;
  std::uint8_t numbers_ = 0;
  bool shared_ = false;
};

/// The records that one thread has let go of last. Retiring each would write a shared line.
class DeadRecords {
 public:
  /// For the owner, who has unlinked `count` holds on the record.
  void let_go(Guard& guard, const Heap& heap, Handle record, std::uint64_t count = 1) noexcept {
    if (PlanRecord::at(heap, record).let_go(count)) bury(guard, heap, record);
  }

  /// Retires them. False if there was no memory to. Any thread may call it.
  bool flush(Guard& guard, const Heap& heap) noexcept;

 private:
  void bury(Guard& guard, const Heap& heap, Handle record) noexcept;

  Atomic<Handle> first_{0};
  std::uint32_t count_ = 0;  // Owner only.
};

}  // namespace reconq::detail
