// The events that a queued handler has yet to get: one for each object, from the version that it
// last saw to the newest. An object that comes and goes unseen leaves nothing. So a key has at most
// two: the delete of the object that the handler knows, and the add of the one that is stored.
//
// It holds no order: the handler's Controller does, by each key's hash, which spares it a copy of
// the key. One thread posts and one takes, under a mutex under which no object is destroyed.
#pragma once

#include <oneapi/tbb/mutex.h>

#include <cstddef>
#include <cstdint>
#include <vector>

#include <reconq/detail/informer_core.hpp>

#include "informer/key_table.hpp"

namespace reconq::detail::cache {

class Backlog {
 public:
  /// A Change that owns what it names.
  struct Event {
    Erased before;
    Erased after;
    std::uint32_t key_size = 0;
    Change::Kind kind = Change::Kind::add;
    bool flag = false;
  };
  using Owned = KeyTable<Event>::Owned;

  struct Posted {
    Hash hash = 0;
    bool merged = false;
    bool waiting = true;           ///< Some event with this hash waits.
    bool dropped_initial = false;  ///< The change undid an initial add.
  };

  explicit Backlog(const KeyOps* ops) noexcept : events_(ops), earlier_deletes_(ops) {}

  /// Has no effect if it throws.
  Posted post(const Change& change);
  /// Moves the events with this hash to `out`, in order. Returns how many others wait. If it
  /// throws, the rest still wait.
  std::size_t take(Hash hash, std::vector<Owned>& out);
  [[nodiscard]] std::size_t size() const;

 private:
  mutable tbb::mutex mutex_;  // It spins before it sleeps.
  KeyTable<Event> events_;
  KeyTable<Event> earlier_deletes_;  // Of keys that have been added again. It uses events_' hashes.
};

}  // namespace reconq::detail::cache
