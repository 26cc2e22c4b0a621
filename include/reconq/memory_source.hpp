// A source whose objects the program sets itself: for tests, and for state that is already local.
//
// Any thread may call any function, and any number of informers may share it. Calls take turns.
// When a change returns, each connected informer that has synced has it in its store, and has told
// its direct handlers. So a change from one of those handlers throws std::logic_error, as does one
// from the destructor of an object that reconnect() drops.
#pragma once

#include <condition_variable>
#include <exception>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <stop_token>
#include <thread>
#include <unordered_map>
#include <utility>

#include <reconq/detail/informer_core.hpp>
#include <reconq/detail/key_traits.hpp>
#include <reconq/source.hpp>

namespace reconq {

template <class Key, class Object>
class MemorySource final : public Source<Key, Object> {
 public:
  using KeyView = detail::KeyView<Key>;
  using Pointer = std::shared_ptr<const Object>;

  /// Null throws std::invalid_argument.
  template <detail::PointerTo<Object> Given>
  void upsert(KeyView key, Given&& object) {
    store(Key(key), Pointer(std::forward<Given>(object)));
  }

  void upsert(KeyView key, const Object& object) { upsert(key, Object(object)); }

  /// `key` may be part of the object.
  void upsert(KeyView key, Object&& object) {
    const Key copy(key);  // NOLINT(performance-unnecessary-copy-initialization)
    store(copy, std::make_shared<const Object>(std::move(object)));
  }

  /// The final state is the object as it stands. False if there is none.
  bool erase(KeyView key) {
    typename Objects::node_type old;  // Outlives the lock.
    const auto turn = take_turn();
    old = objects_.extract(Key(key));
    if (old) feed([&](Sink<Key, Object>& sink) { sink.erase(key, old.mapped()); });
    return !old.empty();
  }

  /// Begins a gap: no informer hears anything, not even its first snapshot, until reconnect().
  void disconnect() {
    const auto turn = take_turn();
    connected_ = false;
  }

  /// Ends any gap, and sends a snapshot. What was erased in the gap arrives as tombstones.
  void reconnect() {
    const auto turn = take_turn();
    connected_ = true;
    feed([&](Sink<Key, Object>& sink) { sink.replace(snapshot()); });
  }

  // Ending waits for no turn, whose holder may be another informer's handler that stops this one.
  void run(Sink<Key, Object>& sink, std::stop_token stop) override {
    std::unique_lock lock(mutex_);
    if (!freed_.wait(lock, stop, [&] { return !turn_; })) return;
    const auto watcher = watchers_.insert(watchers_.end(), Watcher{&sink});
    if (connected_) {
      turn_ = std::this_thread::get_id();
      feed(lock, *watcher, [&](Sink<Key, Object>&) { sink.replace(snapshot()); });
      turn_.reset();
      freed_.notify_all();
    }
    failed_.wait(lock, stop, [&] { return watcher->failure != nullptr; });
    freed_.wait(lock, [&] { return !watcher->being_fed; });
    const std::exception_ptr failure = watcher->failure;
    watchers_.erase(watcher);
    if (failure) std::rethrow_exception(failure);
  }

 private:
  using Objects = std::unordered_map<Key, Pointer>;

  struct Watcher {
    Sink<Key, Object>* sink;
    bool being_fed = false;
    std::exception_ptr failure{};
  };

  struct EndTurn {
    void operator()(MemorySource* source) const noexcept {
      const std::lock_guard lock(source->mutex_);
      source->turn_.reset();
      source->freed_.notify_all();
    }
  };
  using Turn = std::unique_ptr<MemorySource, EndTurn>;

  [[nodiscard]] Turn take_turn() {
    std::unique_lock lock(mutex_);
    for (const Watcher& watcher : watchers_) {
      if (detail::cache::Access::core(*watcher.sink).writing_here()) {
        throw std::logic_error("reconq: MemorySource: changed from one of its direct handlers");
      }
    }
    if (turn_ == std::this_thread::get_id()) {
      throw std::logic_error("reconq: MemorySource: changed from inside another of its changes");
    }
    freed_.wait(lock, [&] { return !turn_; });
    turn_ = std::this_thread::get_id();
    return Turn(this);
  }

  void store(const Key& key, const Pointer& object) {
    if (!object) throw std::invalid_argument("reconq: MemorySource::upsert: object is null");
    Pointer old;  // Outlives the lock.
    const auto turn = take_turn();
    old = std::exchange(objects_[key], object);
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
      lock.lock();
    } catch (...) {
      lock.lock();
      watcher.failure = std::current_exception();
      failed_.notify_all();
    }
    watcher.being_fed = false;
    freed_.notify_all();
  }

  [[nodiscard]] Snapshot<Key, Object> snapshot() const {
    Snapshot<Key, Object> result;
    for (const auto& [key, object] : objects_) result.upsert(key, object);
    return result;
  }

  Objects objects_;  // The turn owns these two.
  bool connected_ = true;

  std::mutex mutex_;  // Owns the rest. No user code runs under it.
  std::optional<std::thread::id> turn_;
  std::list<Watcher> watchers_;        // Any may leave during a feed, but the one being fed.
  std::condition_variable_any freed_;  // The turn, or a watcher.
  std::condition_variable_any failed_;
};

}  // namespace reconq
