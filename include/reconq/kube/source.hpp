// An informer's source that lists and watches a resource. Keys are `namespace/name`, or a name.
//
// A source keeps no state between runs, so any number of informers may share one. It reports every
// failure and recovers from it by itself. docs/kube-source.md has the rules.
#pragma once

#include <chrono>
#include <concepts>
#include <cstddef>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <ranges>
#include <stop_token>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <reconq/backoff.hpp>
#include <reconq/detail/identity_tag.hpp>
#include <reconq/duration.hpp>
#include <reconq/kube/client.hpp>
#include <reconq/kube/object.hpp>
#include <reconq/source.hpp>

namespace reconq::kube {

struct SourceOptions {
  /// Objects in each page of a list. 0 turns paging off.
  std::size_t page_size = 500;
  /// A watch that is silent for this long is opened again, on a new connection. It also sets how
  /// soon the source notices that etcd was restored from a backup.
  Duration stall_timeout = std::chrono::seconds(90);
  /// The wait after a failure: 0.8 to 1.6 s, doubling up to 30 to 60 s.
  Backoff backoff = Backoff::exponential(std::chrono::milliseconds(1200), std::chrono::seconds(45))
                        .with_jitter(1.0 / 3);
  /// If true, each write through the same client reaches the store before the write returns, ahead
  /// of the watch. The transform, index functions and direct handlers then run on the writer's
  /// thread.
  bool read_own_writes = true;
};

}  // namespace reconq::kube

namespace reconq::detail::kube {

inline constexpr std::size_t kNoIdentity = 0;

/// A hash of a uid, or kNoIdentity if that is empty.
std::size_t identity_of(std::string_view uid) noexcept;
inline std::size_t identity_of(const reconq::kube::Object& object) noexcept {
  return identity_of(object.uid());
}

/// A hash of the whole object, since a restored etcd gives the same resource versions out again.
std::size_t content_hash(const reconq::kube::Object& object) noexcept;

/// The transform and the sink of one run of a source, with their type erased.
class Receiver {
 public:
  using Stored = std::shared_ptr<const void>;

  [[nodiscard]] virtual bool transforms() const noexcept = 0;
  /// Null leaves the object out.
  virtual Stored convert(reconq::kube::Object&& object) = 0;
  /// identity_of the object that it was converted from.
  [[nodiscard]] virtual std::size_t identity(const Stored& stored) const noexcept = 0;

  /// These five fill a snapshot, read it, drop it, and put it in the store.
  virtual void list(std::string_view key, Stored&& stored) = 0;
  virtual void unlist(std::string_view key) = 0;
  [[nodiscard]] virtual Stored get_listed(std::string_view key) const = 0;
  virtual void drop_list() noexcept = 0;
  virtual void end_list() = 0;

  [[nodiscard]] virtual Stored get(std::string_view key) const = 0;
  virtual void upsert(std::string_view key, Stored&& stored) = 0;
  virtual void erase(std::string_view key, Stored&& final_state) = 0;
  /// Whether this thread is in the middle of one of the informer's changes.
  [[nodiscard]] virtual bool changing_here() const noexcept = 0;
  virtual void report(std::exception_ptr error) noexcept = 0;
  virtual void report(std::string_view key, std::exception_ptr error) noexcept = 0;

 protected:
  ~Receiver() = default;
};

class SourceCore {
 public:
  SourceCore(reconq::kube::Client client, const reconq::kube::Resource& resource,
             const reconq::kube::Selection& selection, const reconq::kube::SourceOptions& options);

  void run(Receiver& receiver, const std::stop_token& stop) const;
  static bool same_version(const reconq::kube::Object& stored, const reconq::kube::Object& arrived);
  static bool same_identity(const reconq::kube::Object& stored,
                            const reconq::kube::Object& arrived) noexcept;

 private:
  reconq::kube::Client client_;
  reconq::kube::Resource resource_;
  reconq::kube::Selection selection_;
  std::string path_;
  reconq::kube::SourceOptions options_;
};

template <class Result>
struct Transformed {
  using Type = Result;
  static Type* value(Result& result) noexcept { return std::addressof(result); }
};

template <class Value>
struct Transformed<std::optional<Value>> {
  using Type = Value;
  static Type* value(std::optional<Value>& result) noexcept {
    return result ? std::addressof(*result) : nullptr;
  }
};

template <class T>
inline constexpr bool kIsView =
    std::ranges::borrowed_range<T> || std::is_same_v<T, reconq::kube::Json> ||
    std::is_same_v<T, reconq::kube::OwnerReference>;
template <class T>
inline constexpr bool kIsView<std::vector<T>> = kIsView<T>;

template <class Transform>
using ResultOf = std::remove_cvref_t<std::invoke_result_t<const Transform&, reconq::kube::Object>>;
template <class Transform>
using StoredBy = typename Transformed<ResultOf<Transform>>::Type;

template <class Transform>
class TransformingSource final : public Source<std::string, StoredBy<Transform>> {
 public:
  using Value = StoredBy<Transform>;
  static_assert(!kIsView<Value>,
                "a transform's result outlives the object, so it must not be a view into it");

  TransformingSource(SourceCore core, Transform transform)
      : core_(std::move(core)), transform_(std::move(transform)) {}

  void run(Sink<std::string, Value>& sink, std::stop_token stop) override {
    TypedReceiver receiver(sink, transform_);
    core_.run(receiver, stop);
  }

  [[nodiscard]] bool same_version(const Value& stored, const Value& arrived) const override {
    if constexpr (kStoresObjects) {
      return SourceCore::same_version(stored, arrived);
    } else {
      return false;
    }
  }

  /// Where the transform leaves no uid, an IdentityTag tells the informer.
  [[nodiscard]] bool same_identity(const Value& stored, const Value& arrived) const override {
    if constexpr (kStoresObjects) {
      return SourceCore::same_identity(stored, arrived);
    } else {
      return true;
    }
  }

 private:
  using Object = reconq::kube::Object;

  static constexpr bool kStoresObjects = std::is_same_v<Value, Object>;
  static constexpr bool kTransforms = !std::is_same_v<Transform, std::identity>;

  class TypedReceiver final : public Receiver {
   public:
    TypedReceiver(Sink<std::string, Value>& sink, const Transform& transform) noexcept
        : sink_(sink), transform_(transform) {}

    [[nodiscard]] bool transforms() const noexcept override { return kTransforms; }

    Stored convert(Object&& object) override {
      const std::size_t identity = kTransforms ? identity_of(object) : kNoIdentity;
      const std::size_t content = kTransforms ? content_hash(object) : 0;
      ResultOf<Transform> result = std::invoke(transform_, std::move(object));
      Value* const value = Transformed<ResultOf<Transform>>::value(result);
      if (value == nullptr) return nullptr;
      if (!kTransforms || needs_no_tag(*value, identity)) {
        return std::make_shared<const Value>(std::move(*value));
      }
      return std::shared_ptr<const Value>(new Value(std::move(*value)),
                                          cache::IdentityTag{identity, content});
    }

    [[nodiscard]] std::size_t identity(const Stored& stored) const noexcept override {
      const cache::IdentityTag* const tag = cache::IdentityTag::of(stored);
      return tag != nullptr ? tag->hash : own_identity(*static_cast<const Value*>(stored.get()));
    }

    void list(std::string_view key, Stored&& stored) override {
      snapshot_.upsert(key, typed(std::move(stored)));
    }
    void unlist(std::string_view key) override { snapshot_.erase(key); }
    [[nodiscard]] Stored get_listed(std::string_view key) const override {
      const auto& table = cache::Access::table(snapshot_);
      return table ? cache::table_get(*table, cache::raw_key<std::string>(key)) : nullptr;
    }
    void drop_list() noexcept override { snapshot_ = {}; }
    void end_list() override { sink_.replace(std::exchange(snapshot_, {})); }

    [[nodiscard]] Stored get(std::string_view key) const override {
      return cache::Access::core(sink_).get(key);
    }
    void upsert(std::string_view key, Stored&& stored) override {
      sink_.upsert(key, typed(std::move(stored)));
    }
    void erase(std::string_view key, Stored&& final_state) override {
      sink_.erase(key, typed(std::move(final_state)));
    }
    [[nodiscard]] bool changing_here() const noexcept override {
      return cache::Access::core(sink_).writing_here();
    }
    void report(std::exception_ptr error) noexcept override { sink_.report(std::move(error)); }
    void report(std::string_view key, std::exception_ptr error) noexcept override {
      sink_.report(key, std::move(error));
    }

   private:
    static std::shared_ptr<const Value> typed(Stored&& stored) noexcept {
      return std::static_pointer_cast<const Value>(std::move(stored));
    }

    /// Whether same_identity and same_version can judge it.
    static bool needs_no_tag(const Value& value, std::size_t identity) noexcept {
      if constexpr (kStoresObjects) {
        return identity_of(value) == identity && !value.resource_version().empty();
      } else {
        return false;
      }
    }

    static std::size_t own_identity(const Value& value) noexcept {
      if constexpr (kStoresObjects) {
        return identity_of(value);
      } else {
        return kNoIdentity;
      }
    }

    Sink<std::string, Value>& sink_;
    const Transform& transform_;
    Snapshot<std::string, Value> snapshot_;
  };

  SourceCore core_;
  Transform transform_;
};

}  // namespace reconq::detail::kube

namespace reconq::kube {

/// Makes a source that lists and watches the selected objects of `resource`. A bad resource,
/// selection or option throws std::invalid_argument.
std::shared_ptr<Source<std::string, Object>> make_source(const Client& client,
                                                         const Resource& resource,
                                                         const Selection& selection = {},
                                                         const SourceOptions& options = {});

/// A source of `T`, where `transform` takes an Object and returns a `T` or a `std::optional<T>`. If
/// it returns nullopt, the object is left out of the store. The key is that of the object before
/// the transform.
///
/// For each informer, the transform runs on the source's thread or on a thread that writes through
/// the client, one call at a time. If it throws, that is reported with the key, the store keeps the
/// object's last good version, and it is called again after the backoff.
template <class Transform>
  requires std::invocable<const Transform&, Object>
std::shared_ptr<Source<std::string, detail::kube::StoredBy<Transform>>> make_source(
    const Client& client, const Resource& resource, const Selection& selection, Transform transform,
    const SourceOptions& options = {}) {
  return std::make_shared<detail::kube::TransformingSource<Transform>>(
      detail::kube::SourceCore(client, resource, selection, options), std::move(transform));
}

}  // namespace reconq::kube
