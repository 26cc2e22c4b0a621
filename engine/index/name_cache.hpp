// The shared records of the tenants that one thread has named of late, so that its adds allocate
// nothing and write no shared line. Lock-free, apart from the allocator; every call needs a Guard.
//
// The cache takes holds on a record in bulk, hands one to each key, and always keeps one.
// Housekeeping retires the whole cache, which then gives back the rest.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "base/tuning.hpp"
#include "index/key_store.hpp"
#include "index/plan_record.hpp"

namespace reconq::detail {

class NameCache {
  struct Entry {
    Handle record = 0;
    std::uint16_t tag = 0;
    std::uint16_t holds = 0;
  };
  struct alignas(32) Set : std::array<Entry, 4> {};
  struct Table : Garbage {
    Table(NameCache& owner, Memory& its_memory) noexcept;

    NameCache& cache;
    Memory& memory;
    Handle dead = 0;
    std::uint32_t evictions = 0;
    std::array<Set, tuning::kNameSets> sets{};
  };

 public:
  /// One hold on the record of a name, for the cache's own thread. It goes back unless it is kept.
  class Hold {
   public:
    [[gnu::always_inline]] Hold(NameCache& cache, Guard& guard, Memory& memory, DeadRecords& dead,
                                const TenantName& name) noexcept
        : guard_(guard), heap_(memory.heap()), dead_(dead) {
      if (name.text.empty()) return;
      entry_ = cache.find(heap_, name);
      if (entry_ == nullptr || entry_->holds == 1) [[unlikely]] {
        entry_ = cache.stock(guard, memory, dead, name);
        if (entry_ == nullptr) return;
      }
      --entry_->holds;
      record_ = entry_->record;
    }
    Hold(const Hold&) = delete;
    Hold& operator=(const Hold&) = delete;

    ~Hold() {
      if (record_ == 0) return;
      // The user's key code may have added keys meanwhile.
      if (entry_->record == record_) [[likely]] {
        ++entry_->holds;
      } else {
        dead_.let_go(guard_, heap_, record_);
      }
    }

    /// 0 if the name is empty, or there was no memory.
    [[nodiscard]] Handle record() const noexcept { return record_; }
    /// A word has it now.
    void keep() noexcept { record_ = 0; }

   private:
    Guard& guard_;
    const Heap& heap_;
    DeadRecords& dead_;
    Entry* entry_ = nullptr;
    Handle record_ = 0;
  };

  NameCache() = default;
  NameCache(const NameCache&) = delete;
  NameCache& operator=(const NameCache&) = delete;
  /// The records go with the heap. Relaxed: no other thread is left.
  ~NameCache() { delete table_.load(std::memory_order_relaxed); }

  /// Any thread may call it.
  void clear(Guard& guard) noexcept;
  /// Whether a cleared table may yet retire records. Acquire: pairs with the table's release.
  [[nodiscard]] bool clearing() const noexcept {
    return clearing_.load(std::memory_order_acquire) != 0;
  }

 private:
  static std::uint16_t tag_of(const TenantName& name) noexcept {
    return static_cast<std::uint16_t>(name.hash >> 16U);
  }

  [[gnu::always_inline]] Entry* find(const Heap& heap, const TenantName& name) const noexcept {
    // seq_cst: the caller's guard protects the table against clear().
    Table* table = table_.load(std::memory_order_seq_cst);
    if (table == nullptr) [[unlikely]] {
      return nullptr;
    }
    for (Entry& entry : table->sets[name.hash % tuning::kNameSets]) {
      if (entry.tag != tag_of(name) || entry.record == 0) continue;
      const std::string_view held = PlanRecord::at(heap, entry.record).name().text;
      if (held.size() == name.text.size() &&
          same_bytes(reinterpret_cast<const std::byte*>(held.data()),
                     reinterpret_cast<const std::byte*>(name.text.data()), held.size())) {
        return &entry;
      }
    }
    return nullptr;
  }

  /// The name's entry, with holds to spare. Null if there is no memory.
  Entry* stock(Guard& guard, Memory& memory, DeadRecords& dead, const TenantName& name) noexcept;

  Atomic<Table*> table_{nullptr};
  Atomic<std::uint32_t> clearing_{0};
};

}  // namespace reconq::detail
