#include "informer/feed.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <mutex>
#include <stdexcept>
#include <utility>

#include <reconq/detail/identity_tag.hpp>

#include "base/require.hpp"

namespace reconq::detail::cache {
namespace {

/// How a snapshot relates to the table that it replaces.
struct Difference {
  std::vector<const Entry*> before;  // By position in the snapshot. Null for a new key.
  std::vector<bool> survives;        // By position in the old table.
};

Difference compare(const Table& old, const Table& fresh, std::span<const RawKey> new_keys) {
  const Members& all = fresh.all();
  Difference difference{std::vector<const Entry*>(all.size()), std::vector<bool>(old.all().size())};
  if (old.all().empty()) return difference;
  // Look the keys up in batches, so that their cache misses overlap.
  std::array<Hash, 16> hashes{};
  for (std::size_t first = 0; first < all.size(); first += hashes.size()) {
    const std::size_t count = std::min(hashes.size(), all.size() - first);
    for (std::size_t i = 0; i < count; ++i) {
      hashes[i] = old.entries().hash(key_of(*all[first + i]));
      old.entries().prefetch(hashes[i]);
    }
    for (std::size_t i = 0; i < count; ++i) {
      const Entry* before = old.entries().find(key_of(*all[first + i]), hashes[i]);
      difference.before[first + i] = before;
      if (before != nullptr) difference.survives[before->position] = true;
    }
  }
  for (const RawKey key : new_keys) {
    const Entry* before = std::exchange(difference.before[fresh.entries().find(key)->position], {});
    if (before != nullptr) difference.survives[before->position] = false;
  }
  return difference;
}

}  // namespace

void Feed::replace(std::shared_ptr<Table> table, std::span<const RawKey> new_keys) {
  const ReentrancyGuard inside(shared_.user_code);
  // Declared before the lock, so that the old objects it receives are destroyed after the unlock.
  std::shared_ptr<Table> other = table ? std::move(table) : make_table(shared_.key_ops);
  std::unique_lock turn(shared_.writer);
  if (stop_.stop_requested()) return;
  swap_and_tell(other, new_keys);
  const std::size_t size = stored();
  trimmer_.grew_to(size);
  turn.unlock();
  other.reset();
  trimmer_.trim_if_shrunk(size);
}

void Feed::swap_and_tell(std::shared_ptr<Table>& other, std::span<const RawKey> new_keys) {
  other->fill_blanks(shared_.store.table());
  const Difference difference = compare(shared_.store.table(), *other, new_keys);
  shared_.store.replace(other);
  shared_.snapshots.add();
  // Release: pairs with synced(). Only the writer changes it.
  const bool first = !synced_.exchange(true, std::memory_order_release);

  const Members& old = other->all();
  for (std::size_t i = 0; i < old.size(); ++i) {
    if (!difference.survives[i]) tell_erase(key_of(*old[i]), old[i]->object, {});
  }
  const Members& all = shared_.store.table().all();
  const Erased none;
  for (std::size_t i = 0; i < all.size(); ++i) {
    const Entry* before = difference.before[i];
    tell_upsert(*all[i], before == nullptr ? none : before->object, first);
  }
  if (!first) return;
  for (const std::shared_ptr<Subscriber>& subscriber : subscribers_) subscriber->seal_initial();
  shared_.announce();
}

void Feed::upsert(RawKey key, Erased object) {
  require(object != nullptr, "Sink::upsert: object is null");
  const ReentrancyGuard inside(shared_.user_code);
  Erased other = std::move(object);  // Outlives the lock, since it ends up as the old object.
  const std::lock_guard turn(shared_.writer);
  if (!admits_change()) return;
  const Entry& entry = shared_.store.upsert(key, other);
  trimmer_.grew_to(stored());
  tell_upsert(entry, other, false);
}

void Feed::erase(RawKey key, const Erased& final_state) {
  const ReentrancyGuard inside(shared_.user_code);
  std::unique_lock turn(shared_.writer);
  if (!admits_change()) return;
  Table::Owned entry = shared_.store.erase(key);
  if (entry) tell_erase(key_of(*entry), entry->object, final_state);
  const std::size_t size = stored();
  turn.unlock();
  entry.reset();
  trimmer_.trim_if_shrunk(size);
}

void Feed::catch_up(Subscriber& subscriber) const noexcept {
  if (!synced()) return;
  const Erased none;
  for (const Entry* entry : shared_.store.table().all()) {
    subscriber.tell({Change::Kind::add, key_of(*entry), none, entry->object, true});
  }
  subscriber.seal_initial();
}

void Feed::count(InformerStats& stats) const noexcept {
  stats.added = added_.get();
  stats.updated = updated_.get();
  stats.unchanged = unchanged_.get();
  stats.deleted = deleted_.get();
  stats.tombstones = tombstones_.get();
}

bool Feed::admits_change() const {
  if (stop_.stop_requested()) return false;
  if (!synced()) throw std::logic_error("reconq: Sink: a change came before the first snapshot");
  return true;
}

void Feed::tell_upsert(const Entry& entry, const Erased& before, bool initial) noexcept {
  const RawKey key = key_of(entry);
  bool same_identity = before != nullptr;
  bool same_version = before == entry.object;
  if (before && !same_version) {
    shared_.user_code.guarded(ErrorOrigin::version, {}, key, [&] {
      same_identity = !IdentityTag::differ(before, entry.object) &&
                      setup_.same_identity(before.get(), entry.object.get());
      same_version = same_identity && setup_.same_version(before.get(), entry.object.get());
    });
  }
  if (same_identity) {
    (same_version ? unchanged_ : updated_).add();
    return tell({Change::Kind::update, key, before, entry.object, same_version});
  }
  if (before) tell_erase(key, before, {});
  added_.add();
  tell({Change::Kind::add, key, {}, entry.object, initial});
}

void Feed::tell_erase(RawKey key, const Erased& before, const Erased& final_state) noexcept {
  deleted_.add();
  if (!final_state) tombstones_.add();
  tell({Change::Kind::erase, key, before, final_state, !final_state});
}

void Feed::tell(const Change& change) const noexcept {
  for (const std::shared_ptr<Subscriber>& subscriber : subscribers_) subscriber->tell(change);
}

}  // namespace reconq::detail::cache
