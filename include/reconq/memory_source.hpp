// A source whose objects the program sets itself: for tests, and for state that is already local.
//
// Any thread may call any function, and any number of informers may share it. Calls take turns.
// When a change returns, each connected informer that has synced has it in its store, and has told
// its direct handlers. So a change from one of those handlers throws std::logic_error, as does one
// from a handler that they wait for, or from the destructor of an object that reconnect() drops.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <exception>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <stop_token>
#include <unordered_map>
#include <utility>

#include <reconq/detail/informer_core.hpp>
#include <reconq/detail/key_argument.hpp>
#include <reconq/detail/key_traits.hpp>
#include <reconq/detail/writer_lock.hpp>
#include <reconq/source.hpp>

namespace reconq {

template <class Key, class Object>
class MemorySource final : public Source<Key, Object> {
 public:
  using KeyView = detail::KeyView<Key>;
  /// Takes what a KeyView takes. An empty string throws std::invalid_argument.
  using KeyArgument = detail::cache::KeyArgument<Key>;
  using Pointer = std::shared_ptr<const Object>;

  /// Null throws std::invalid_argument.
  template <detail::PointerTo<Object> Given>
  void upsert(KeyArgument key, Given&& object) {
    store(Key(detail::cache::checked_key<Key>(key)), Pointer(std::forward<Given>(object)));
  }

  void upsert(KeyArgument key, const Object& object) { upsert(key, Object(object)); }

  /// `key` may be part of the object.
  void upsert(KeyArgument key, Object&& object) {
    // NOLINTNEXTLINE(performance-unnecessary-copy-initialization)
    const Key copy(detail::cache::checked_key<Key>(key));
    store(copy, std::make_shared<const Object>(std::move(object)));
  }

  /// The final state is the object as it stands. False if there is none.
  bool erase(KeyView key) {
    typename Objects::node_type old;  // Outlives the lock.
    const auto turn = take_turn();
    if (objects_.bucket_count() > 8 * objects_.size() + 64) objects_.rehash(0);  // Shrinks it.
    old = objects_.extract(Key(key));
    if (old) feed([&](Sink<Key, Object>& sink) { sink.erase(key, old.mapped().object); });
    return !old.empty();
  }

  /// Begins a gap: no informer hears anything, not even its first snapshot, until reconnect().
  void disconnect() {
    const auto turn = take_turn();
    connected_ = false;
  }

  /// Ends any gap, and sends a snapshot. What was erased in the gap arrives as a tombstone, even if
  /// its key has been used again.
  void reconnect() {
    const auto turn = take_turn();
    connected_ = true;
    feed([&](Sink<Key, Object>& sink) { relist(sink); });
  }

  // Ending waits for no turn, whose holder may be another informer's handler that stops this one.
  void run(Sink<Key, Object>& sink, std::stop_token stop) override {
    if (!turn_.lock_in_order(stop)) return;
    Turn turn(turn_, std::adopt_lock);
    std::unique_lock lock(mutex_);
    const auto watcher = watchers_.insert(watchers_.end(), Watcher{&sink});
    if (connected_) feed(lock, *watcher, [&](Sink<Key, Object>&) { relist(sink); });
    turn.unlock();
    failed_.wait(lock, stop, [&] { return watcher->failure != nullptr; });
    fed_.wait(lock, [&] { return !watcher->being_fed; });
    const std::exception_ptr failure = watcher->failure;
    watchers_.erase(watcher);
    if (failure) std::rethrow_exception(failure);
  }

 private:
  struct Stored {
    Pointer object;
    std::uint64_t serial = 0;  // How many objects had been created, with this one.
  };
  using Objects = std::unordered_map<Key, Stored>;
  using Turn = std::unique_lock<detail::cache::WriterLock>;

  struct Watcher {
    Sink<Key, Object>* sink;
    bool being_fed = false;
    std::exception_ptr failure{};
  };

  [[nodiscard]] Turn take_turn() {
    std::unique_lock lock(mutex_);
    for (const Watcher& watcher : watchers_) {
      if (detail::cache::Access::core(*watcher.sink).writing_here()) {
        throw std::logic_error("reconq: MemorySource: changed from one of its direct handlers");
      }
    }
    lock.unlock();
    if (turn_.held_here()) {
      throw std::logic_error("reconq: MemorySource: changed from inside another of its changes");
    }
    return Turn(turn_);
  }

  void store(const Key& key, const Pointer& object) {
    if (!object) throw std::invalid_argument("reconq: MemorySource::upsert: object is null");
    Pointer old;  // Outlives the lock.
    const auto turn = take_turn();
    Stored& stored = objects_[key];
    old = std::exchange(stored.object, object);
    if (!old) stored.serial = ++created_;
    feed([&](Sink<Key, Object>& sink) { sink.upsert(key, object); });
  }

  void feed(const auto& change) {
    if (!connected_) return;
    std::unique_lock lock(mutex_);
    for (Watcher& watcher : watchers_) feed(lock, watcher, change);
  }

  // An informer that could not take a change has a gap. Its run ends, and the next one relists.
  void feed(std::unique_lock<std::mutex>& lock, Watcher& watcher, const auto& change) {
    if (watcher.failure) return;
    watcher.being_fed = true;
    lock.unlock();
    try {
      change(*watcher.sink);
      detail::cache::Access::core(*watcher.sink).source_position = created_;
      lock.lock();
    } catch (...) {
      lock.lock();
      watcher.failure = std::current_exception();
      failed_.notify_all();
    }
    watcher.being_fed = false;
    fed_.notify_all();
  }

  void relist(Sink<Key, Object>& sink) const {
    const std::optional<std::uint64_t> heard = detail::cache::Access::core(sink).source_position;
    Snapshot<Key, Object> snapshot;
    for (const auto& [key, stored] : objects_) {
      snapshot.upsert(key, stored.object);
      if (heard && stored.serial > *heard) snapshot.new_keys_.push_back(key);
    }
    sink.replace(std::move(snapshot));
  }

  detail::cache::WriterLock turn_;  // Owns the next three, and comes before mutex_.
  Objects objects_;
  std::uint64_t created_ = 0;
  bool connected_ = true;

  std::mutex mutex_;             // Owns the rest. No user code runs under it.
  std::list<Watcher> watchers_;  // Any may leave during a feed, but the one being fed.
  std::condition_variable fed_;
  std::condition_variable_any failed_;
};

}  // namespace reconq
