// Applies a source's changes to the store, and then tells the handlers. Any thread may call it:
// each change happens entirely under the writer lock, so every handler gets the same sequence.
#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <span>
#include <stop_token>
#include <utility>
#include <vector>

#include <reconq/detail/informer_core.hpp>

#include "informer/shared.hpp"
#include "informer/subscriber.hpp"
#include "memory/malloc_trimmer.hpp"

namespace reconq::detail::cache {

/// Changed under both the writer lock and the state mutex, and read under either.
using Subscribers = std::vector<std::shared_ptr<Subscriber>>;

class Feed {
 public:
  Feed(const Setup& setup, Shared& shared, const Subscribers& subscribers, std::stop_token stop)
      : setup_(setup), shared_(shared), subscribers_(subscribers), stop_(std::move(stop)) {}

  void replace(std::shared_ptr<Table> table, std::span<const RawKey> new_keys);
  void upsert(RawKey key, Erased object);
  void erase(RawKey key, const Erased& final_state);

  /// Gives a new handler its initial adds. The caller must hold the writer lock.
  void catch_up(Subscriber& subscriber) const noexcept;

  // Acquire: pairs with the store in replace().
  [[nodiscard]] bool synced() const noexcept { return synced_.load(std::memory_order_acquire); }
  void count(InformerStats& stats) const noexcept;

 private:
  /// The caller must hold the writer lock. Leaves the old table in `other`.
  void swap_and_tell(std::shared_ptr<Table>& other, std::span<const RawKey> new_keys);
  /// The caller must hold the writer lock.
  [[nodiscard]] std::size_t stored() const noexcept { return shared_.store.table().all().size(); }
  /// Whether a change should be applied. Throws if it comes before the first snapshot.
  [[nodiscard]] bool admits_change() const;
  void tell_upsert(const Entry& entry, const Erased& before, bool initial) noexcept;
  void tell_erase(RawKey key, const Erased& before, const Erased& final_state) noexcept;
  void tell(const Change& change) const noexcept;

  const Setup& setup_;
  Shared& shared_;
  const Subscribers& subscribers_;
  std::stop_token stop_;
  std::atomic<bool> synced_{false};
  MallocTrimmer trimmer_;
  Tally added_;
  Tally updated_;
  Tally unchanged_;
  Tally deleted_;
  Tally tombstones_;
};

}  // namespace reconq::detail::cache
