#include "dispatcher/object_table.hpp"

#include <algorithm>
#include <bit>
#include <condition_variable>
#include <new>
#include <utility>

#include <reconq/backoff.hpp>

#include "base/seeded_hash.hpp"

namespace reconq::detail::dispatch {

std::uint64_t hash_bytes(std::string_view bytes, std::uint64_t seed) noexcept {
  return seeded_hash(bytes.data(), bytes.size(), seed);
}

std::uint64_t hash_number(std::uint64_t number, std::uint64_t seed) noexcept {
  return seeded_hash(number, seed);
}

std::unique_lock<std::mutex> Shard::lock() noexcept {
  constexpr int kSpins = 128;
  seam::prefetch_to_write(&mutex_);
  for (int spin = 0; spin < kSpins; ++spin) {
    if (mutex_.try_lock()) return {mutex_, std::adopt_lock};
    seam::spin_hint();
  }
  return std::unique_lock(mutex_);
}

Entry* Shard::find(std::uint32_t hash, const KeyProbe& key) const {
  Entry* entry = buckets_[bucket_of(hash)];
  while (entry != nullptr && (hash_in(entry->id) != hash || !key.matches(*entry))) {
    entry = entry->next;
  }
  return entry;
}

Entry* Shard::find(RunId id) const noexcept {
  Entry* entry = buckets_[bucket_of(hash_in(id))];
  while (entry != nullptr && entry->id != id) entry = entry->next;
  return entry;
}

RunId Shard::fresh_id(std::uint32_t hash) noexcept {
  for (;;) {  // Repeats only once the serial has wrapped.
    const RunId id = RunId{hash} << 32U | ++serial_;
    if (find(id) == nullptr) return id;
  }
}

Entry*& Shard::link_to(const Entry* entry, std::uint32_t hash) noexcept {
  Entry** link = &buckets_[bucket_of(hash)];
  while (*link != entry) link = &(*link)->next;
  return *link;
}

// Appends the entry to its chain. Objects run in order of arrival, so a worker usually finds its
// entry at the front.
void Shard::link(Entry& entry) noexcept {
  entry.next = nullptr;
  link_to(nullptr, hash_in(entry.id)) = &entry;
}

void Shard::insert(Entry& entry) noexcept {
  link(entry);
  ++size_;
  fit();
}

void Shard::erase(Entry& entry) noexcept {
  link_to(&entry, hash_in(entry.id)) = entry.next;
  --size_;
  fit();
}

void Shard::fit() noexcept {
  const bool crowded = size_ > buckets_.size();
  const bool sparse = size_ < buckets_.size() / 8 && buckets_.size() > kFewestBuckets;
  if (!crowded && !sparse) return;
  std::vector<Entry*> old;
  try {
    old.resize(std::max(std::bit_ceil(size_ + size_ / 2), kFewestBuckets));
  } catch (const std::bad_alloc&) {
    return;  // Any number of buckets works.
  }
  old.swap(buckets_);
  for (Entry* entry : old) {
    while (entry != nullptr) link(*std::exchange(entry, entry->next));
  }
}

struct Shard::Waiter : Links<Waiter> {
  explicit Waiter(const Entry& awaited) noexcept : entry(&awaited) {}

  const Entry* entry;
  bool woken = false;
  bool overtaken = false;  // The next thread to leave the entry keeps it held for this one.
  std::condition_variable wakeup;
};

Shard::Waiter* Shard::first_waiter(const Entry& entry) const noexcept {
  Waiter* waiter = waiters_.front();
  while (waiter != nullptr && waiter->entry != &entry) waiter = waiter->next;
  return waiter;
}

void Shard::wait_turn(Entry& entry, std::unique_lock<std::mutex>& lock) noexcept {
  if (!entry.held) return;
  Waiter waiter(entry);
  const auto sleep = [&] {
    waiter.woken = false;
    waiter.wakeup.wait(lock, [&] { return waiter.woken; });
  };
  waiters_.push_back(waiter);
  entry.awaited = true;
  sleep();
  if (entry.held) {
    waiter.overtaken = true;
    sleep();
    entry.held = false;
  }
  waiters_.erase(waiter);
  entry.awaited = first_waiter(entry) != nullptr;
}

void Shard::pass_turn(Entry& entry) noexcept {
  if (!entry.awaited) return;
  Waiter& waiter = *first_waiter(entry);
  entry.held = waiter.overtaken;
  waiter.woken = true;
  waiter.wakeup.notify_one();
}

ObjectTable::ObjectTable() : seed_(random_seed()) {}

}  // namespace reconq::detail::dispatch
