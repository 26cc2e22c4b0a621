#include "driver/key_table.hpp"

#include <functional>
#include <memory>

namespace reconq::replay {

KeyTable::KeyTable(std::size_t copies) : copies_(copies) { grow(64); }

const Row& KeyTable::insert(std::string_view key) {
  const std::size_t hash = std::hash<std::string_view>()(key);
  if (const Row* known = find(key, hash)) return *known;
  if (2 * rows_.size() >= indexes_.back().size()) grow(2 * indexes_.back().size());

  std::pmr::polymorphic_allocator<> allocator(&arena_);
  const std::span accounts(allocator.allocate_object<Account>(copies_), copies_);
  std::uninitialized_value_construct(accounts.begin(), accounts.end());
  char* text = allocator.allocate_object<char>(key.size());
  key.copy(text, key.size());
  const std::string_view kept(text, key.size());
  Namespace& name_space = namespaces_.add_keys(kept, copies_);
  rows_.push_back({.hash = hash, .key = kept, .accounts = accounts, .name_space = &name_space});
  bytes_ += sizeof(Row) + key.size() + accounts.size_bytes();

  place(indexes_.back(), rows_.back());
  return rows_.back();
}

const Row* KeyTable::find(std::string_view key) const noexcept {
  return find(key, std::hash<std::string_view>()(key));
}

const Row* KeyTable::find(std::string_view key, std::size_t hash) const noexcept {
  // Pairs with the release in grow().
  const Index& index = *current_.load(std::memory_order_acquire);
  // Half of the slots are empty, so this ends.
  for (std::size_t at = hash;; ++at) {
    // Pairs with the release in place().
    const Row* row = index[at & (index.size() - 1)].load(std::memory_order_acquire);
    if (row == nullptr || (row->hash == hash && row->key == key)) return row;
  }
}

void KeyTable::grow(std::size_t slots) {
  Index& index = indexes_.emplace_back(slots);
  bytes_ += slots * sizeof(Index::value_type);
  for (const Row& row : rows_) place(index, row);
  // Pairs with the acquire in find().
  current_.store(&index, std::memory_order_release);
}

void KeyTable::place(Index& index, const Row& row) noexcept {
  const std::size_t mask = index.size() - 1;
  std::size_t at = row.hash & mask;
  // Relaxed: only this thread writes slots.
  while (index[at].load(std::memory_order_relaxed) != nullptr) at = (at + 1) & mask;
  // Pairs with the acquire in find().
  index[at].store(&row, std::memory_order_release);
}

}  // namespace reconq::replay
