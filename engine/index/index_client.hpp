// What one thread needs to use one index: its hazard pointers, and the records and segments that it
// has unlinked and must free once no other thread reads them. One thread at a time may use it.
#pragma once

#include <cstddef>
#include <cstdint>

#include "index/record_store.hpp"
#include "index/segment.hpp"
#include "memory/hazard_pointers.hpp"

namespace reconq::detail {

class IndexClient {
 public:
  IndexClient(SlabCache& slab_cache, const RecordStore& store, const HazardList& others) noexcept
      : cache(slab_cache), store_(store), others_(others) {}
  IndexClient(const IndexClient&) = delete;
  IndexClient& operator=(const IndexClient&) = delete;
  /// No other thread may still be using the index.
  ~IndexClient();

  /// Queues a record or a segment to be freed. This cannot fail, since the lists are intrusive.
  void retire(Record record) noexcept;
  void retire(Segment segment) noexcept;

  /// Call before making a record. If one that was retired is safe to free, the cache gets its
  /// block, which is cheaper than freeing that block and finding another. Otherwise it goes on with
  /// what reclaim_some() left, so that a busy thread does not hold that until its next rebuild.
  [[gnu::always_inline]] void recycle() noexcept {
    if (recyclable_.records != 0) {
      recycle_first();
    } else if (behind_) [[unlikely]] {
      step_if_due();
    }
  }

  /// Does a bounded part of freeing, if enough has been retired. It clears the hazard pointers.
  void reclaim_some() noexcept;
  /// Frees all that no thread is reading, and returns whether that was everything.
  bool reclaim_all() noexcept;
  /// Takes over what another client has retired.
  void adopt(IndexClient& other) noexcept;

  HazardPointers hazards;
  SlabCache& cache;

 private:
  struct Retired {
    Handle records = 0;
    Segment segments;
    std::size_t bytes = 0;

    [[nodiscard]] bool empty() const noexcept { return records == 0 && !segments; }
  };

  void clear_hazards() noexcept;
  [[nodiscard]] bool is_due() const noexcept;
  void step_if_due() noexcept;
  /// Does one step of scanning and freeing. Returns whether all of `scanned_` has been handled.
  bool step(bool recycles) noexcept;
  /// Frees part of a list whose hazard scan is complete. Returns whether the list is now empty.
  bool free_some(Retired& list) noexcept;
  void recycle_first() noexcept;
  /// Takes the first record off the list. Returns its block to free, or 0 if it is retired again.
  Handle take_record_unless(Retired& list, const auto& keep) noexcept;
  /// Takes up to `most` off the list, and frees each unless `keep(target)` says to retire it again.
  void free_unless(Retired& list, std::size_t most, const auto& keep) noexcept;

  const RecordStore& store_;
  const HazardList& others_;
  Retired retired_;
  Retired scanned_;      // The items that the current hazard scan decides on.
  Retired recyclable_;   // Records that the last scan covered, which recycle() frees one by one.
  bool behind_ = false;  // Whether the last step left work for another.
  HazardScan scan_;
};

}  // namespace reconq::detail
