// The events that a queued handler has not yet received. There is one for each object, from the
// version that the handler last saw to the newest. An object that is added and deleted before the
// handler sees it leaves no event. So a key has at most two events: the delete of the object that
// the handler knows, and the add of the one that is stored.
//
// The backlog keeps no order. The handler's Controller does that, and queues each key's hash to
// avoid copying the key. One thread posts and one takes. No object is destroyed under the mutex.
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
  /// A Change that owns its key and objects.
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
  // Deletes of keys that have since been added again. It uses the same hashes as events_.
  KeyTable<Event> earlier_deletes_;
};

}  // namespace reconq::detail::cache
