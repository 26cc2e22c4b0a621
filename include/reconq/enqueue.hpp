// Handlers that turn an informer's events into keys for a target: a Queue, a Controller, or
// anything else with `Added add(key, AddOptions)`. A Queue or a Controller may be destroyed before
// the informer, and then counts as closed. Any other target must live until the handler is removed
// or the informer has stopped.
//
// These handlers always use Delivery::direct. A reconciler may have read any version of an object
// from the store, so no event may be merged away.
//
// Initial adds and resyncs are added at Priority::low with AddOptions::resync. All other events are
// added at Priority::normal, which raises a key that is waiting at low priority.
//
// Refused adds and exceptions are reported as informer errors, and the remaining keys are still
// added. If the target is full, the handler keeps the key and adds it once there is room.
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

/// Adds the key of each object that changes, like controller-runtime's EnqueueRequestForObject. A
/// create or a delete resets that key's backoff.
template <class Key, class Object, class Target,
          class TargetKey = detail::cache::TargetKeyOf<Key, Object, Target, detail::cache::OwnKey,
                                                       detail::cache::AtMostOne>>
Registration enqueue_key(Informer<Key, Object>& informer, Target& target,
                         EnqueueOptions<Key, Object, TargetKey> options = {}) {
  return detail::cache::add_enqueuer<detail::cache::AtMostOne>(
      informer, target, detail::cache::OwnKey{}, std::move(options));
}

/// Adds the owner of each object that changes, and its former owner, and leaves their failure
/// counts alone. `owner_of` takes the object, or its key and the object, and returns the owner's
/// key, or a std::optional of it.
template <class Key, class Object, class Target, class Function,
          class TargetKey =
              detail::cache::TargetKeyOf<Key, Object, Target, Function, detail::cache::AtMostOne>>
Registration enqueue_owner(Informer<Key, Object>& informer, Target& target, Function owner_of,
                           EnqueueOptions<Key, Object, TargetKey> options = {}) {
  return detail::cache::add_enqueuer<detail::cache::AtMostOne>(
      informer, target, std::move(owner_of), std::move(options));
}

/// Like enqueue_owner, but `keys_of` may return a range of keys. It is called for both the old
/// object and the new, and each distinct key is added once.
template <class Key, class Object, class Target, class Function,
          class TargetKey =
              detail::cache::TargetKeyOf<Key, Object, Target, Function, detail::cache::AnyNumber>>
Registration enqueue_mapped(Informer<Key, Object>& informer, Target& target, Function keys_of,
                            EnqueueOptions<Key, Object, TargetKey> options = {}) {
  return detail::cache::add_enqueuer<detail::cache::AnyNumber>(informer, target, std::move(keys_of),
                                                               std::move(options));
}

}  // namespace reconq
