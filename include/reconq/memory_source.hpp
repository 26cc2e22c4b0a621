// A source whose objects the program sets itself: for tests, and for state that is already local.
//
// Any thread may call any function, and any number of informers may share it. Calls take turns.
// When a change returns, each connected informer that has synced has it in its store, and has told
// its direct handlers. So a change from one of those handlers throws std::logic_error.
#pragma once

#include <condition_variable>
#include <exception>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <stop_token>
#include <unordered_map>
#include <utility>
#include <vector>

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
  void upsert(KeyView key, Pointer object) {
    if (!object) throw std::invalid_argument("reconq: MemorySource::upsert: object is null");
    Pointer old;  // Outlives the lock.
    const auto turn = take_turn();
    old = std::exchange(objects_[Key(key)], object);
    feed([&](Sink<Key, Object>& sink) { sink.upsert(key, object); });
  }

  void upsert(KeyView key, Object object) {
    upsert(key, std::make_shared<const Object>(std::move(object)));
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

  void run(Sink<Key, Object>& sink, std::stop_token stop) override {
    Watcher watcher{sink};
    {
      const auto turn = take_turn();
      watch(watcher);
      if (connected_) feed(watcher, [&](Sink<Key, Object>&) { sink.replace(snapshot()); });
    }
    {
      std::unique_lock lock(watchers_mutex_);
      failed_.wait(lock, stop, [&] { return watcher.failure != nullptr; });
    }
    const std::lock_guard turn(turn_mutex_);
    const std::lock_guard lock(watchers_mutex_);
    std::erase(watchers_, &watcher);
    if (watcher.failure) std::rethrow_exception(watcher.failure);
  }

 private:
  using Objects = std::unordered_map<Key, Pointer>;

  struct Watcher {
    Sink<Key, Object>& sink;
    std::exception_ptr failure{};
  };

  [[nodiscard]] std::unique_lock<std::mutex> take_turn() {
    {
      const std::lock_guard lock(watchers_mutex_);
      for (Watcher* watcher : watchers_) {
        if (detail::cache::Access::core(watcher->sink).writing_here()) {
          throw std::logic_error("reconq: MemorySource: changed from one of its direct handlers");
        }
      }
    }
    return std::unique_lock(turn_mutex_);
  }

  void watch(Watcher& watcher) {
    const std::lock_guard lock(watchers_mutex_);
    watchers_.push_back(&watcher);
  }

  void feed(const auto& change) {
    if (!connected_) return;
    for (Watcher* watcher : watchers_) feed(*watcher, change);
  }

  // An informer that could not take a change has a gap. Its run ends, and the next one relists.
  void feed(Watcher& watcher, const auto& change) {
    if (watcher.failure) return;
    try {
      change(watcher.sink);
    } catch (...) {
      const std::lock_guard lock(watchers_mutex_);
      watcher.failure = std::current_exception();
      failed_.notify_all();
    }
  }

  [[nodiscard]] Snapshot<Key, Object> snapshot() const {
    Snapshot<Key, Object> result;
    for (const auto& [key, object] : objects_) result.upsert(key, object);
    return result;
  }

  std::mutex turn_mutex_;  // Owns the next two.
  Objects objects_;
  bool connected_ = true;

  // The watchers change under both mutexes, and are read under either. This one is the inner.
  std::mutex watchers_mutex_;
  std::condition_variable_any failed_;
  std::vector<Watcher*> watchers_;
};

}  // namespace reconq
