// A MemorySource's objects, and the informers that it feeds.
#include <algorithm>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <stop_token>
#include <utility>
#include <vector>

#include <reconq/detail/memory_source_core.hpp>

#include "base/require.hpp"
#include "informer/key_table.hpp"
#include "informer/writer_lock.hpp"

namespace reconq::detail::cache {
namespace {

// About as many objects as fit in a core's private cache, counting both the source's and an
// informer's entries.
constexpr std::size_t kCachedObjects = 4096;

class StoredObjects final : public MemorySourceCore {
 public:
  explicit StoredObjects(const KeyOps* ops) noexcept : ops_(ops), objects_(ops) {}

  void upsert(RawKey key, Erased object) override {
    require(object != nullptr, "MemorySource::upsert: object is null");
    const Hash hash = objects_.hash(key);
    Erased other = std::move(object);  // Outlives the lock, since it ends up as the old object.
    const Turn turn = take_turn();
    Stored* stored = find(key, hash);
    if (stored == nullptr) {
      objects_.make_room();
      stored = &objects_.insert(objects_.make(key), hash);
      stored->serial = ++created_;
    }
    stored->object.swap(other);
    feed([&](Core& informer) { informer.upsert(key_of(*stored), stored->object); });
  }

  bool erase(RawKey key) override {
    const Hash hash = objects_.hash(key);
    KeyTable<Stored>::Owned old;  // Outlives the lock.
    const Turn turn = take_turn();
    Stored* const stored = find(key, hash);
    if (stored == nullptr) return false;
    old = objects_.extract(*stored, hash);
    feed([&](Core& informer) { informer.erase(key_of(*old), old->object); });
    return true;
  }

  void disconnect() override {
    const Turn turn = take_turn();
    connected_ = false;
  }

  void reconnect() override {
    const Turn turn = take_turn();
    connected_ = true;
    feed([this](Core& informer) { relist(informer); });
  }

  // Returning does not take turn_, because its holder may be another informer's handler that is
  // stopping this informer.
  void run(Core& informer, const std::stop_token& stop) override {
    if (!turn_.lock_in_order(stop)) return;
    Turn turn(turn_, std::adopt_lock);
    std::unique_lock lock(mutex_);
    const auto watcher = watchers_.insert(watchers_.end(), Watcher{&informer});
    if (connected_) feed(lock, *watcher, [&](Core&) { relist(informer); });
    turn.unlock();
    failed_.wait(lock, stop, [&] { return watcher->failure != nullptr; });
    fed_.wait(lock, [&] { return !watcher->being_fed; });
    const std::exception_ptr failure = watcher->failure;
    watchers_.erase(watcher);
    if (failure) std::rethrow_exception(failure);
  }

 private:
  using Turn = std::unique_lock<WriterLock>;

  struct Stored {
    Erased object;
    std::uint64_t serial = 0;  // This object's position in creation order, from 1.
    std::uint32_t key_size = 0;
  };

  struct Watcher {
    Core* informer;
    bool being_fed = false;
    std::exception_ptr failure{};
  };

  [[nodiscard]] Turn take_turn() {
    std::unique_lock lock(mutex_);
    for (const Watcher& watcher : watchers_) {
      if (watcher.informer->writing_here()) {
        throw std::logic_error("reconq: MemorySource: changed from one of its direct handlers");
      }
    }
    lock.unlock();
    if (turn_.held_here()) {
      throw std::logic_error("reconq: MemorySource: changed from inside another of its changes");
    }
    return Turn(turn_);
  }

  /// Also prefetches the key in each informer, which is about to look it up, so the cache misses
  /// overlap.
  Stored* find(RawKey key, Hash hash) {
    if (objects_.size() > kCachedObjects) {
      objects_.prefetch(hash);
      feed([key](const Core& informer) { informer.prefetch(key); });
    }
    return objects_.find(key, hash);
  }

  void feed(const auto& change) {
    if (!connected_) return;
    std::unique_lock lock(mutex_);
    for (Watcher& watcher : watchers_) feed(lock, watcher, change);
  }

  // If an informer fails to apply a change, its store is out of date. Its run() then throws, and
  // the next run relists.
  void feed(std::unique_lock<std::mutex>& lock, Watcher& watcher, const auto& change) {
    if (watcher.failure) return;
    watcher.being_fed = true;
    lock.unlock();
    try {
      change(*watcher.informer);
      watcher.informer->source_position = created_;
      lock.lock();
    } catch (...) {
      lock.lock();
      watcher.failure = std::current_exception();
      failed_.notify_all();
    }
    watcher.being_fed = false;
    fed_.notify_all();
  }

  void relist(Core& informer) const {
    const std::optional<std::uint64_t> heard = informer.source_position;
    std::shared_ptr<Table> snapshot = make_table(ops_);
    std::vector<RawKey> new_keys;
    // List the objects in creation order, since the hash table's order differs from run to run.
    std::vector<std::pair<std::uint64_t, const Stored*>> in_order;
    in_order.reserve(objects_.size());
    objects_.for_each([&](const Stored& stored) { in_order.emplace_back(stored.serial, &stored); });
    std::ranges::sort(in_order);
    for (const auto& [serial, stored] : in_order) {
      table_upsert(*snapshot, key_of(*stored), stored->object);
      if (heard && serial > *heard) new_keys.push_back(key_of(*stored));
    }
    informer.replace(std::move(snapshot), new_keys);
  }

  const KeyOps* ops_;

  WriterLock turn_;  // Guards the next three fields. Lock it before mutex_.
  KeyTable<Stored> objects_;
  std::uint64_t created_ = 0;
  bool connected_ = true;

  std::mutex mutex_;  // Owns the rest. No user code runs under it.
  // During a feed, any watcher may be removed except the one being fed.
  std::list<Watcher> watchers_;
  std::condition_variable fed_;
  std::condition_variable_any failed_;
};

}  // namespace

std::unique_ptr<MemorySourceCore> MemorySourceCore::make(const KeyOps* ops) {
  return std::make_unique<StoredObjects>(ops);
}

}  // namespace reconq::detail::cache
