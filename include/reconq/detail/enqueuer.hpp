// The direct handler behind enqueue.hpp, which states the contract.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <exception>
#include <functional>
#include <memory>
#include <string>
#include <type_traits>
#include <unordered_set>
#include <utility>
#include <vector>

#include <reconq/add_options.hpp>
#include <reconq/detail/access.hpp>
#include <reconq/detail/each_value.hpp>
#include <reconq/detail/erased.hpp>
#include <reconq/detail/informer_core.hpp>
#include <reconq/detail/lifeline.hpp>
#include <reconq/enqueue_options.hpp>
#include <reconq/handler.hpp>
#include <reconq/queue.hpp>
#include <reconq/stats.hpp>

namespace reconq::detail::cache {

/// Stands for a mapping from an object to its own key.
struct OwnKey {};

template <class Key, class Hash, class Equal>
SharedLifeline lifeline_of(const Queue<Key, Hash, Equal>* target) noexcept {
  return detail::Access::core(*target).lifeline();
}

template <class Key, class Hash, class Equal>
SharedLifeline lifeline_of(const Controller<Key, Hash, Equal>* target) noexcept {
  return detail::Access::core(*target).lifeline();
}

/// Nobody cuts that of any other target.
inline SharedLifeline lifeline_of(const void* /*target*/) { return std::make_shared<Lifeline>(); }

/// Only for its type: the key in an AddRefused.
template <class Value, std::constructible_from<const Value&> Key, class Hash, class Equal>
Key refused_key(const Queue<Key, Hash, Equal>* target);
template <class Value, std::constructible_from<const Value&> Key, class Hash, class Equal>
Key refused_key(const Controller<Key, Hash, Equal>* target);
template <class Value>
Owning<Value> refused_key(const void* target);

/// Calls `visit` with the first of each set of equal values, in order.
template <class Value>
void each_distinct(const std::vector<Value>& values, const auto& visit) {
  constexpr std::size_t kFew = 16;
  if constexpr (std::is_default_constructible_v<std::hash<Value>>) {
    if (values.size() > kFew) {
      std::unordered_set<std::reference_wrapper<const Value>, std::hash<Value>,
                         std::equal_to<Value>>
          seen(values.size());
      for (const Value& value : values) {
        if (seen.insert(std::cref(value)).second) visit(value);
      }
      return;
    }
  }
  for (auto at = values.begin(); at != values.end(); ++at) {
    if (std::find(values.begin(), at, *at) == at) visit(*at);
  }
}

/// `Shape` is AtMostOne or AnyNumber, and says how to read what `Map` returns.
template <class Key, class Object, class Target, class Map, template <class> class Shape>
class Enqueuer {
 public:
  Enqueuer(Core& core, Target& target, Map map, std::string name,
           std::vector<Predicate<Key, Object>> predicates)
      : core_(core),
        target_(target),
        lifeline_(lifeline_of(std::addressof(target))),
        map_(std::move(map)),
        name_(std::move(name)),
        predicates_(std::move(predicates)) {}

  void on(const AddEvent<Key, Object>& event) const {
    if (!passes(event, &Predicate<Key, Object>::on_add)) return;
    enqueue(event.key, event.object.get(), nullptr, event.initial);
  }

  void on(const UpdateEvent<Key, Object>& event) const {
    if (!passes(event, &Predicate<Key, Object>::on_update)) return;
    enqueue(event.key, event.old_object.get(), event.object.get(), event.resync);
  }

  void on(const DeleteEvent<Key, Object>& event) const {
    if (!passes(event, &Predicate<Key, Object>::on_delete)) return;
    enqueue(event.key, event.object.get(), event.final_state.get(), false);
  }

 private:
  // A predicate that throws passes: a run too many costs less than one too few.
  [[nodiscard]] bool passes(const auto& event, auto member) const {
    bool all = true;
    for (const Predicate<Key, Object>& predicate : predicates_) {
      if (predicate.*member) guarded(event.key, [&] { all = (predicate.*member)(event); });
      if (!all) break;
    }
    return all;
  }

  void enqueue(KeyView<Key> key, [[maybe_unused]] const Object* first,
               [[maybe_unused]] const Object* second, bool routine) const {
    const AddOptions options{.priority = routine ? Priority::low : Priority::normal,
                             .resync = routine};
    if constexpr (std::is_same_v<Map, OwnKey>) {
      add(key, key, options);
    } else {
      using Reader = Shape<std::remove_cvref_t<decltype(derive(map_, key, *first))>>;
      std::vector<Owning<typename Reader::Value>> mapped;
      for (const Object* object : {first, second == first ? nullptr : second}) {
        if (object == nullptr) continue;
        guarded(key, [&] {
          auto&& result = derive(map_, key, *object);
          Reader::each(result, [&](const auto& value) { mapped.emplace_back(value); });
        });
      }
      each_distinct(mapped, [&](const auto& value) { add(key, value, options); });
    }
  }

  template <class Value>
  void add(KeyView<Key> key, const Value& value, const AddOptions& options) const {
    guarded(key, [&] {
      Added added = Added::closed;
      lifeline_->use([&] { added = target_.add(value, options); });
      if (added != Added::full && added != Added::closed) return;
      using Refused = decltype(refused_key<Value>(std::addressof(target_)));
      core_.report(
          {.origin = ErrorOrigin::refused_add,
           .name = name_,
           .key = raw_key<Key>(key),
           .exception = std::make_exception_ptr(AddRefused<Refused>(Refused(value), added)),
           .expected = added == Added::closed});
    });
  }

  void guarded(KeyView<Key> key, const auto& step) const noexcept {
    try {
      step();
    } catch (...) {
      report(ErrorOrigin::handler, key, std::current_exception());
    }
  }

  void report(ErrorOrigin origin, KeyView<Key> key, std::exception_ptr exception) const noexcept {
    core_.report({origin, name_, raw_key<Key>(key), std::move(exception)});
  }

  Core& core_;
  Target& target_;
  SharedLifeline lifeline_;
  Map map_;
  std::string name_;
  std::vector<Predicate<Key, Object>> predicates_;
};

}  // namespace reconq::detail::cache
