// A Table that any thread may read, and one at a time may write.
//
// Readers share a lock, and a waiting writer goes first. The writer reads without it, and takes it
// only to change the table: index functions run before it locks, and replaced objects are returned
// to the caller, to be destroyed after it unlocks. A snapshot is indexed off to the side, and goes
// in by swapping a pointer.
//
// Most reads are gets and most changes are updates, and those two share no lock but their entry's.
// A get holds `keys_mutex_`, which the writer takes only to change the set of keys. Nobody waits
// for an entry's lock: a get or an update that finds it taken uses the other side's mutex instead.
#pragma once

#include <oneapi/tbb/rw_mutex.h>

#include <cstddef>
#include <memory>
#include <mutex>
#include <shared_mutex>
#include <string>
#include <string_view>
#include <vector>

#include <reconq/detail/informer_core.hpp>

#include "informer/table.hpp"
#include "informer/user_code.hpp"

namespace reconq::detail::cache {

class SharedStore {
 public:
  SharedStore(const KeyOps* ops, UserCode& user_code)
      : user_code_(user_code), table_(make_table(ops)) {}

  [[nodiscard]] Erased get(RawKey key) const;
  void prefetch(RawKey key) const;
  [[nodiscard]] std::size_t size() const;
  void list(Collector& out) const;
  void list(std::string_view index, std::string_view value, Collector& out) const;

  // Only the writer may call the functions below. A call that throws has no effect.

  [[nodiscard]] const Table& table() const noexcept { return *table_; }
  /// Leaves the old object, or null, in `object`.
  const Entry& upsert(RawKey key, Erased& object);
  /// Null if the key was not stored.
  Table::Owned erase(RawKey key);
  /// Leaves the old table in `table`. Lists that began on it may still be reading it.
  void replace(std::shared_ptr<Table>& table);
  void add_index(std::string name, IndexFunction& function);

 private:
  struct Indexer {
    std::string name;
    IndexFunction function;
  };

  void list(std::shared_lock<tbb::rw_mutex>& lock, const Bucket* bucket, Collector& out) const;
  /// The object's values for the indexers from `first` on. The result is valid until the next call.
  const IndexValues& values_of(RawKey key, const Erased& object, std::size_t first = 0) noexcept;

  UserCode& user_code_;
  std::vector<Indexer> indexers_;  // Only the writer uses it. Ordered like the table's indexes.
  IndexValues values_;

  mutable tbb::rw_mutex mutex_;  // Lock it before `keys_mutex_`.
  // Serializes Table::begin and Table::end among readers, who hold `mutex_` shared.
  mutable std::mutex scans_mutex_;
  alignas(kCacheLine) mutable tbb::rw_mutex keys_mutex_;
  alignas(kCacheLine) std::shared_ptr<Table> table_;  // Changed under both mutexes.
};

}  // namespace reconq::detail::cache
