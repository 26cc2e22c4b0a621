// The direct handler behind enqueue.hpp, which states the contract.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <unordered_set>
#include <utility>
#include <vector>

#include <reconq/add_options.hpp>
#include <reconq/detail/each_value.hpp>
#include <reconq/detail/enqueue_target.hpp>
#include <reconq/detail/erased.hpp>
#include <reconq/detail/informer_core.hpp>
#include <reconq/detail/kept_keys.hpp>
#include <reconq/detail/subscribe.hpp>
#include <reconq/detail/tenant_function.hpp>
#include <reconq/detail/weak_target.hpp>
#include <reconq/enqueue_options.hpp>
#include <reconq/handler.hpp>
#include <reconq/stats.hpp>

namespace reconq::detail::cache {

/// Stands for a mapping from an object to its own key.
struct OwnKey {};

// Not members of a class template, where they crash g++ 16.
inline constexpr AddOptions kUnchanged{.priority = Priority::low, .resync = true};
inline constexpr AddOptions kUpdated{.priority = Priority::normal};

/// `Value` is the type of the keys that `Map` gives.
template <class Key, class Object, class Map, template <class> class Shape>
struct Mapping {
  using Reader = Shape<std::remove_cvref_t<decltype(derive(
      std::declval<const Map&>(), std::declval<KeyView<Key>>(), std::declval<const Object&>()))>>;
  using Value = Owning<typename Reader::Value>;
};

template <class Key, class Object, template <class> class Shape>
struct Mapping<Key, Object, OwnKey, Shape> {
  using Value = Key;
};

/// The key in an AddRefused.
template <class Target, class Value>
using RefusedKey = decltype(refused_key<Value>(std::declval<Target*>()));

/// The key that is kept for a full target, and that a tenant function takes. It is the target's own
/// key type where it can be, since a Value may refer to its object.
template <class Target, class Value>
using OwnedKey =
    std::conditional_t<CanAdd<Target, RefusedKey<Target, Value>>, RefusedKey<Target, Value>, Value>;

template <class Key, class Object, class Target, class Map, template <class> class Shape>
using TargetKeyOf = OwnedKey<Target, typename Mapping<Key, Object, Map, Shape>::Value>;

/// Options for another type of key are of use as long as they have no tenant function.
template <class Wanted, class Given>
TenantFunction<Wanted> tenant_function_for(const TenantFunction<Given>& tenant) {
  if constexpr (std::is_same_v<Wanted, Given>) {
    return tenant;
  } else {
    if (!tenant) return {};
    throw std::invalid_argument(
        "reconq: EnqueueOptions::tenant must take the target's key: name that type as the third "
        "argument of EnqueueOptions");
  }
}

/// Calls `visit` with the first of each set of equal values, in order. With no hash, it finds only
/// the repeats of the first few values, since finding all would take quadratic time.
template <class Value>
void each_distinct(const std::vector<Value>& values, const HashFunction<Value>& hash,
                   const auto& visit) {
  constexpr std::ptrdiff_t kFew = 16;
  if (hash && std::ssize(values) > kFew) {
    std::unordered_set<std::reference_wrapper<const Value>, HashFunction<Value>,
                       std::equal_to<Value>>
        seen(values.size(), hash);
    for (const Value& value : values) {
      if (seen.insert(std::cref(value)).second) visit(value);
    }
    return;
  }
  for (auto at = values.begin(); at != values.end(); ++at) {
    const auto last = values.begin() + std::min(at - values.begin(), kFew);
    if (std::find(values.begin(), last, *at) == last) visit(*at);
  }
}

/// `Shape` is AtMostOne or AnyNumber, and says how to read what `Map` returns. Only the informer's
/// writer calls it, but for size().
template <class Key, class Object, class Target, class Map, template <class> class Shape>
class Enqueuer final : public Overflow {
 public:
  using Kept = TargetKeyOf<Key, Object, Target, Map, Shape>;

  Enqueuer(Core& core, Target& target, Map map, std::string name,
           std::vector<Predicate<Key, Object>> predicates, TenantFunction<Kept> tenant_of,
           std::uint16_t reasons)
      : core_(core),
        target_(target),
        weak_target_(weak_target_of(std::addressof(target))),
        map_(std::move(map)),
        name_(std::move(name)),
        predicates_(std::move(predicates)),
        tenant_of_(std::move(tenant_of)),
        reasons_(reasons),
        hash_(hash_for<Value>(std::addressof(target))),
        kept_(hash_for<Kept>(std::addressof(target))) {}

  void on(const Change& change) {
    if (!passes(change)) return;
    enqueue(typed_key<Key>(change.key), static_cast<const Object*>(change.before.get()),
            static_cast<const Object*>(change.after.get()), options_for(change));
  }

  // A target that is not one queue may be full for some keys and have room for others.
  Progress retry(std::size_t limit) noexcept override { return add_kept(limit, !HasQueue<Target>); }

  [[nodiscard]] std::size_t size() const noexcept override {
    return kept_count_.load(std::memory_order_relaxed);
  }

 private:
  using Value = typename Mapping<Key, Object, Map, Shape>::Value;
  using Refused = RefusedKey<Target, Value>;

  // The failures of a deleted object are not its successor's. But an owner that makes a child in
  // each failing run must go on backing off, as must a run whose own writes cross the filter.
  static constexpr AddOptions kCreatedOrDeleted{.priority = Priority::normal,
                                                .reset_backoff = std::is_same_v<Map, OwnKey>};
  // How many kept keys go ahead of each event, so that new keys cannot take all the room.
  static constexpr std::size_t kKeptPerEvent = 64;

  static const AddOptions& options_for(const Change& change) noexcept {
    if (change.kind == Change::Kind::erase) {
      const bool left_filter = !change.after && !change.flag;
      return left_filter ? kUpdated : kCreatedOrDeleted;
    }
    if (change.flag) return kUnchanged;  // An initial add, or a resync.
    return change.kind == Change::Kind::update || change.entered_filter ? kUpdated
                                                                        : kCreatedOrDeleted;
  }

  // A predicate that throws passes: a run too many costs less than one too few.
  [[nodiscard]] bool passes(const Change& change) const {
    bool all = true;
    const auto ask = [&](const auto& function, const auto& event) { all = function(event); };
    for (const Predicate<Key, Object>& predicate : predicates_) {
      guarded(change.key, [&] { with_event<Key, Object>(change, predicate, ask); });
      if (!all) break;
    }
    return all;
  }

  void enqueue(KeyView<Key> key, [[maybe_unused]] const Object* first,
               [[maybe_unused]] const Object* second, const AddOptions& options) {
    if (kept_.size() != 0) add_kept(kKeptPerEvent, false);
    if constexpr (std::is_same_v<Map, OwnKey>) {
      add(key, key, options);
    } else {
      using Reader = typename Mapping<Key, Object, Map, Shape>::Reader;
      std::vector<Value> mapped;
      for (const Object* object : {first, second == first ? nullptr : second}) {
        if (object == nullptr) continue;
        guarded(raw_key<Key>(key), [&] {
          auto&& result = derive(map_, key, *object);
          Reader::each(result, [&](const auto& value) { mapped.emplace_back(value); });
        });
      }
      each_distinct(mapped, hash_, [&](const auto& value) { add(key, value, options); });
    }
  }

  void add(KeyView<Key> key, const auto& value, const AddOptions& options) {
    guarded(raw_key<Key>(key), [&] {
      const Added added = add_to_target(raw_key<Key>(key), value, options);
      if (added != Added::full && added != Added::closed) return;
      if (added == Added::full) {
        kept_.keep(Kept(value), options);
        kept_count_.store(kept_.size(), std::memory_order_relaxed);
        core_.retry_overflow_soon();
      }
      core_.report(
          {.origin = ErrorOrigin::refused_add,
           .name = name_,
           .key = raw_key<Key>(key),
           .exception = std::make_exception_ptr(AddRefused<Refused>(Refused(value), added)),
           .expected = added == Added::closed});
    });
  }

  /// The keys of a closed target stay, to be counted as dropped when the informer stops.
  Progress add_kept(std::size_t limit, bool go_past_refusals) noexcept {
    Progress progress;
    Added added = Added::queued;
    for (limit = std::min(limit, kept_.size()); limit != 0 && added != Added::closed; --limit) {
      const bool returned = guarded(std::nullopt, [&] {
        added = add_to_target(std::nullopt, kept_.front().key, kept_.front().options);
      });
      if (returned && (added == Added::queued || added == Added::merged)) {
        kept_.pop_front();
        ++progress.added;
        continue;
      }
      if (!returned || go_past_refusals) kept_.move_front_to_back();
      if (!go_past_refusals) break;
    }
    kept_count_.store(kept_.size(), std::memory_order_relaxed);
    progress.left = kept_.size();
    progress.more = kept_.size() != 0 && added != Added::closed;
    return progress;
  }

  /// `cause` is the key of the event's object, for an error. A kept key has none.
  Added add_to_target(std::optional<RawKey> cause, const auto& value, AddOptions options) {
    options.reasons = reasons_;
    // A key whose tenant cannot be found still needs its run.
    if (tenant_of_ && guarded(cause, [&] { find_tenant(value); })) options.tenant = tenant_;
    Added added = Added::closed;
    weak_target_->use([&] { added = target_.add(value, options); });
    return added;
  }

  void find_tenant(const auto& value) {
    if constexpr (std::is_convertible_v<decltype(value), KeyView<Kept>>) {
      tenant_of_.write(value, tenant_);
    } else {
      tenant_of_.write(Kept(value), tenant_);
    }
    if (tenant_.size() > max_tenant_size) {
      throw std::invalid_argument("reconq: EnqueueOptions::tenant must return at most 1024 bytes");
    }
  }

  /// Calls `step`. If that throws, reports it and returns false.
  bool guarded(std::optional<RawKey> key, const auto& step) const noexcept {
    try {
      step();
      return true;
    } catch (...) {
      core_.report({ErrorOrigin::handler, name_, key, std::current_exception()});
      return false;
    }
  }

  Core& core_;
  Target& target_;
  SharedWeakTarget weak_target_;
  Map map_;
  std::string name_;
  std::vector<Predicate<Key, Object>> predicates_;
  TenantFunction<Kept> tenant_of_;
  std::string tenant_;  // That of the add in progress. A member, so that its memory is reused.
  std::uint16_t reasons_;
  HashFunction<Value> hash_;
  KeptKeys<Kept> kept_;
  std::atomic<std::size_t> kept_count_{0};  // A statistic. Relaxed, since it publishes nothing.
};

}  // namespace reconq::detail::cache
