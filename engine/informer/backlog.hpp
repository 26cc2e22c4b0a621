// The events that a queued handler has yet to get: one for each key, from the object that it last
// saw to the newest. An object that comes and goes unseen leaves nothing.
//
// It holds no order: the handler's Controller does, by each key's hash, which spares it a copy of
// the key. One thread posts and one takes, under a mutex under which no object is destroyed.
#pragma once

#include <cstddef>
#include <cstdint>
#include <mutex>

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

  struct Taken {
    Owned event;
    bool more = false;  ///< Another key has the same hash.
  };

  explicit Backlog(const KeyOps* ops) noexcept : events_(ops) {}

  /// Has no effect if it throws.
  Posted post(const Change& change);
  Taken take(Hash hash);
  [[nodiscard]] std::size_t size() const;

 private:
  mutable std::mutex mutex_;
  KeyTable<Event> events_;
};

}  // namespace reconq::detail::cache
