// Joins a typed handler to the untyped informer.
#pragma once

#include <functional>
#include <memory>
#include <utility>

#include <reconq/detail/erased.hpp>
#include <reconq/detail/informer_core.hpp>
#include <reconq/handler.hpp>

namespace reconq::detail::cache {

/// `functions` is a Handler or a Predicate. If it has a function for this kind of change, calls
/// `use` with that and the event. Making an event writes to its objects' reference counts.
template <class Key, class Object>
void with_event(const Change& change, const auto& functions, const auto& use) {
  const KeyView<Key> key = typed_key<Key>(change.key);
  constexpr auto typed = typed_object<Object>;
  if (change.kind == Change::Kind::add) {
    if (!functions.on_add) return;
    use(functions.on_add,
        AddEvent<Key, Object>{key, typed(change.after), change.flag, change.entered_filter});
  } else if (change.kind == Change::Kind::update) {
    if (!functions.on_update) return;
    use(functions.on_update,
        UpdateEvent<Key, Object>{key, typed(change.before), typed(change.after), change.flag});
  } else if (functions.on_delete) {
    use(functions.on_delete,
        DeleteEvent<Key, Object>{key, typed(change.before), typed(change.after), change.flag});
  }
}

/// `overflow` may be null.
template <class Key, class Object>
Registration subscribe(Informer<Key, Object>& informer, std::function<void(const Change&)> call,
                       Delivery delivery, HandlerOptions<Key, Object> options,
                       std::shared_ptr<Overflow> overflow) {
  Subscription subscription{};
  subscription.call = std::move(call);
  subscription.delivery = delivery;
  subscription.name = std::move(options.name);
  subscription.resync_period = options.resync_period;
  subscription.overflow = std::move(overflow);
  if (options.filter) {
    subscription.filter = [filter = std::move(options.filter)](const void* object) {
      return filter(*static_cast<const Object*>(object));
    };
  }
  return Access::registration(Access::core(informer).add_handler(std::move(subscription)));
}

}  // namespace reconq::detail::cache
