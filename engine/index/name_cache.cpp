#include "index/name_cache.hpp"

#include <algorithm>
#include <new>
#include <utility>

namespace reconq::detail {

NameCache::Table::Table(NameCache& owner, Memory& its_memory) noexcept
    : Garbage([](Garbage* garbage) noexcept {
        auto* self = static_cast<Table*>(garbage);
        const Heap& heap = self->memory.heap();
        for (const Set& set : self->sets) {
          for (const Entry& entry : set) {
            if (entry.record == 0) continue;
            PlanRecord& record = PlanRecord::at(heap, entry.record);
            if (record.let_go(entry.holds))
              record.next_dead = std::exchange(self->dead, entry.record);
          }
        }
        // A word may have let go of one of those just now, so they wait for the guards once more.
        self->reclaim = [](Garbage* again) noexcept {
          auto* table = static_cast<Table*>(again);
          PlanRecord::free_chain(table->memory.heap(), table->dead);
          delete table;
        };
        Atomic<std::uint32_t>& clearing = self->cache.clearing_;
        self->memory.retire(*self);
        clearing.fetch_sub(1, std::memory_order_release);
      }),
      cache(owner),
      memory(its_memory) {}

[[gnu::noinline]] NameCache::Entry* NameCache::stock(Guard& guard, Memory& memory,
                                                     DeadRecords& dead,
                                                     const TenantName& name) noexcept {
  if (Entry* entry = find(memory.heap(), name)) {
    PlanRecord::at(memory.heap(), entry->record).hold(tuning::kHoldsAtOnce);
    entry->holds += tuning::kHoldsAtOnce;
    return entry;
  }

  // seq_cst: as in find(), and the store pairs with the exchange in clear().
  Table* table = table_.load(std::memory_order_seq_cst);
  if (table == nullptr) {
    table = new (std::nothrow) Table(*this, memory);
    if (table == nullptr) return nullptr;
    table_.store(table, std::memory_order_seq_cst);
  }
  const PlanRecord* record = PlanRecord::make(guard, {}, name, tuning::kHoldsAtOnce);
  if (record == nullptr) return nullptr;

  Set& set = table->sets[name.hash % tuning::kNameSets];
  auto* entry = std::ranges::find(set, Handle{0}, &Entry::record);
  if (entry == set.end()) {
    entry = &set[table->evictions++ % set.size()];
    dead.let_go(guard, memory.heap(), entry->record, entry->holds);
  }
  *entry = {Heap::handle_of(record), tag_of(name), tuning::kHoldsAtOnce};
  return entry;
}

void NameCache::clear(Guard& guard) noexcept {
  // seq_cst: unlinks the table from find(). The load only spares a write.
  if (table_.load(std::memory_order_seq_cst) == nullptr) return;
  if (Table* table = table_.exchange(nullptr, std::memory_order_seq_cst)) {
    clearing_.fetch_add(1, std::memory_order_relaxed);  // Relaxed: retiring publishes it.
    guard.retire(*table);
  }
}

}  // namespace reconq::detail
