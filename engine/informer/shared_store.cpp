#include "informer/shared_store.hpp"

#include <exception>
#include <stdexcept>
#include <utility>

#include "base/require.hpp"

namespace reconq::detail::cache {
namespace {

// The most entries that a list reads before it lets the writer in.
constexpr std::size_t kListStep = 256;

[[noreturn]] void reject_index(std::string_view name, std::string_view problem) {
  throw std::invalid_argument(
      std::string("reconq: Informer: the index \"").append(name).append("\" ").append(problem));
}

}  // namespace

Erased SharedStore::get(RawKey key) const {
  {
    const std::shared_lock keys(keys_mutex_);
    Entry* const entry = table_->entries().find(key);
    if (entry == nullptr) return nullptr;
    if (const std::unique_lock own(entry->object_lock, std::try_to_lock); own) return entry->object;
  }
  const std::shared_lock lock(mutex_);
  const Entry* entry = table_->entries().find(key);
  return entry == nullptr ? nullptr : entry->object;
}

void SharedStore::prefetch(RawKey key) const {
  const std::shared_lock lock(mutex_);
  table_->entries().prefetch_node(key);
}

std::size_t SharedStore::size() const {
  const std::shared_lock keys(keys_mutex_);
  return table_->all().size();
}

void SharedStore::list(Collector& out) const {
  std::shared_lock lock(mutex_);
  list(lock, nullptr, out);
}

void SharedStore::list(std::string_view index, std::string_view value, Collector& out) const {
  std::shared_lock lock(mutex_);
  const Index* found = table_->index(index);
  if (found == nullptr) reject_index(index, "does not exist");
  if (const Bucket* bucket = found->buckets.find(value)) {
    list(lock, bucket, out);
  }
}

void SharedStore::list(std::shared_lock<tbb::rw_mutex>& lock, const Bucket* bucket,
                       Collector& out) const {
  const Members& members = bucket == nullptr ? table_->all() : bucket->members;
  out.reserve(members.size());
  if (members.size() <= kListStep) {
    for (const Entry* entry : members) out.take(key_of(*entry), entry->object);
    return;
  }

  Scan scan{.out = out, .bucket = bucket};
  {
    const std::lock_guard scans(scans_mutex_);
    table_->begin(scan);
  }
  const std::shared_ptr<Table> table = table_;
  while (!table->advance(scan, kListStep)) {
    lock.unlock();
    lock.lock();
  }
  {
    const std::lock_guard scans(scans_mutex_);
    table->end(scan);
  }
  // Unlock first: after a relist, `table` may be the last reference to the old table.
  lock.unlock();
  if (scan.error) std::rethrow_exception(scan.error);
}

const Entry& SharedStore::upsert(RawKey key, Erased& object) {
  const KeyTable<Entry>& entries = table_->entries();
  const Hash hash = entries.hash(key);
  entries.prefetch(hash);
  const IndexValues& values = values_of(key, object);
  if (Entry* entry = entries.find(key, hash)) {
    // The old object's reference count is about to be decremented, and make_shared puts that count
    // just before the object.
    seam::prefetch_to_write(static_cast<const char*>(entry->object.get()) - sizeof(void*));
    const std::lock_guard lock(mutex_);
    const std::unique_lock own(entry->object_lock, std::try_to_lock);
    std::unique_lock keys(keys_mutex_, std::defer_lock);
    if (!own) keys.lock();
    table_->update(*entry, object, values);
    return *entry;
  }
  Table::Owned entry = entries.make(key);
  entry->object = std::move(object);
  const std::lock_guard lock(mutex_);
  const std::lock_guard keys(keys_mutex_);
  return table_->insert(entry, hash, values);
}

Table::Owned SharedStore::erase(RawKey key) {
  const Hash hash = table_->entries().hash(key);
  Entry* entry = table_->entries().find(key, hash);
  if (entry == nullptr) return nullptr;
  const std::lock_guard lock(mutex_);
  const std::lock_guard keys(keys_mutex_);
  return table_->extract(*entry, hash);
}

void SharedStore::replace(std::shared_ptr<Table>& table) {
  for (const Indexer& indexer : indexers_) {
    auto index = std::make_unique<Index>();
    index->name = indexer.name;
    table->publish(std::move(index));
  }
  if (!indexers_.empty()) {
    for (Entry* entry : table->all()) {
      table->refile(*entry, values_of(key_of(*entry), entry->object));
    }
  }
  const std::lock_guard lock(mutex_);
  const std::lock_guard keys(keys_mutex_);
  table_.swap(table);
}

void SharedStore::add_index(std::string name, IndexFunction& function) {
  require(!name.empty(), "Informer::add_index: name is empty");
  if (table_->index(name) != nullptr) reject_index(name, "already exists");
  indexers_.push_back({name, std::move(function)});
  try {
    Table::Draft draft =
        table_->draft_index(std::move(name), [this](const Entry& entry) -> const IndexValues& {
          return values_of(key_of(entry), entry.object, indexers_.size() - 1);
        });
    {
      const std::lock_guard lock(mutex_);
      table_->publish(std::move(draft.index));
    }
    table_->adopt(draft.links);
  } catch (...) {
    function = std::move(indexers_.back().function);
    indexers_.pop_back();
    throw;
  }
}

const IndexValues& SharedStore::values_of(RawKey key, const Erased& object,
                                          std::size_t first) noexcept {
  values_.values.clear();
  values_.text.clear();
  for (std::size_t i = first; i < indexers_.size(); ++i) {
    values_.current_index = i;
    const bool whole = user_code_.guarded(ErrorOrigin::index, indexers_[i].name, key, [&] {
      indexers_[i].function(key, object.get(), values_);
    });
    if (!whole) std::erase_if(values_.values, [i](const auto& value) { return value.index == i; });
  }
  return values_;
}

}  // namespace reconq::detail::cache
