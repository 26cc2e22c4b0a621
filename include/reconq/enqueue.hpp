// Handlers that turn an informer's events into keys for a Queue, a Controller, or anything else
// with `Added add(key, AddOptions)`. A Queue or a Controller may be destroyed first, and then
// counts as closed. Any other target must last until the handler is removed or the informer has
// stopped.
//
// They are always direct: a reconciler may have seen any version in the store, so no version may
// be merged away. Initial adds and resyncs go in at Priority::low with AddOptions::resync, and all
// else at Priority::normal, which lifts a low key. Each refusal and each exception is reported to
// the informer, and the remaining keys are still added. A key that a full target refuses is kept,
// and added once there is room.
#pragma once

#include <memory>
#include <utility>

#include <reconq/detail/each_value.hpp>
#include <reconq/detail/enqueuer.hpp>
#include <reconq/detail/subscribe.hpp>
#include <reconq/enqueue_options.hpp>
#include <reconq/handler.hpp>
#include <reconq/informer.hpp>

namespace reconq {

namespace detail::cache {
template <template <class> class Shape, class Key, class Object, class Target, class Map,
          class TargetKey>
Registration add_enqueuer(Informer<Key, Object>& informer, Target& target, Map map,
                          EnqueueOptions<Key, Object, TargetKey> options) {
  using Made = Enqueuer<Key, Object, Target, Map, Shape>;
  const auto enqueuer = std::make_shared<Made>(
      Access::core(informer), target, std::move(map), options.name, std::move(options.predicates),
      tenant_function_for<typename Made::Kept>(options.tenant), options.reasons);
  return subscribe(
      informer, [enqueuer](const Change& change) { enqueuer->on(change); }, Delivery::direct,
      {.name = std::move(options.name),
       .filter = std::move(options.filter),
       .resync_period = options.resync_period},
      enqueuer);
}
}  // namespace detail::cache

/// Adds the key of each object that changes. A create or a delete starts that key's backoff afresh.
template <class Key, class Object, class Target,
          class TargetKey = detail::cache::TargetKeyOf<Key, Object, Target, detail::cache::OwnKey,
                                                       detail::cache::AtMostOne>>
Registration enqueue_key(Informer<Key, Object>& informer, Target& target,
                         EnqueueOptions<Key, Object, TargetKey> options = {}) {
  return detail::cache::add_enqueuer<detail::cache::AtMostOne>(
      informer, target, detail::cache::OwnKey{}, std::move(options));
}

/// Adds the owner of each object that changes, and its former owner, and leaves their failure
/// counts alone. `owner_of` takes the object, or its key and the object, and returns a key of the
/// target's, or an optional one.
template <class Key, class Object, class Target, class Function,
          class TargetKey =
              detail::cache::TargetKeyOf<Key, Object, Target, Function, detail::cache::AtMostOne>>
Registration enqueue_owner(Informer<Key, Object>& informer, Target& target, Function owner_of,
                           EnqueueOptions<Key, Object, TargetKey> options = {}) {
  return detail::cache::add_enqueuer<detail::cache::AtMostOne>(
      informer, target, std::move(owner_of), std::move(options));
}

/// As enqueue_owner, but `keys_of` may return a range of keys. Each distinct key, over the old
/// object and the new, is added once.
template <class Key, class Object, class Target, class Function,
          class TargetKey =
              detail::cache::TargetKeyOf<Key, Object, Target, Function, detail::cache::AnyNumber>>
Registration enqueue_mapped(Informer<Key, Object>& informer, Target& target, Function keys_of,
                            EnqueueOptions<Key, Object, TargetKey> options = {}) {
  return detail::cache::add_enqueuer<detail::cache::AnyNumber>(informer, target, std::move(keys_of),
                                                               std::move(options));
}

}  // namespace reconq
