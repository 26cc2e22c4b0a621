// An informer's source that lists and watches a resource. Keys are `namespace/name`, or a name.
//
// A source keeps no state between runs, so any number of informers may share one. It gets over
// every failure by itself, and reports each. docs/kube-source.md has the whole contract.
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
#include <reconq/duration.hpp>
#include <reconq/kube/client.hpp>
#include <reconq/kube/object.hpp>
#include <reconq/source.hpp>

namespace reconq::kube {

struct SourceOptions {
  /// Objects in each page of a list. 0 asks for one page.
  std::size_t page_size = 500;
  /// A watch that is silent for this long is opened again, on a new connection.
  Duration stall_timeout = std::chrono::seconds(90);
  /// The wait after a failure: 0.8 to 1.6 s, doubling up to 30 to 60 s.
  Backoff backoff = Backoff::exponential(std::chrono::milliseconds(1200), std::chrono::seconds(45))
                        .with_jitter(1.0 / 3);
};

}  // namespace reconq::kube

namespace reconq::detail::kube {

/// What one run of a source feeds.
class Receiver {
 public:
  using Object = reconq::kube::Object;

  virtual void listed(Object&& object) = 0;
  virtual void drop_list() noexcept = 0;
  virtual void end_list() = 0;
  virtual void changed(Object&& object) = 0;
  virtual void deleted(Object&& object) = 0;
  virtual void report(std::exception_ptr error) noexcept = 0;

 protected:
  ~Receiver() = default;
};

class SourceCore {
 public:
  SourceCore(reconq::kube::Client client, const reconq::kube::Resource& resource,
             const reconq::kube::Selection& selection, const reconq::kube::SourceOptions& options);

  void run(Receiver& receiver, const std::stop_token& stop) const;
  static bool same_version(const reconq::kube::Object& stored,
                           const reconq::kube::Object& arrived) noexcept;

 private:
  reconq::kube::Client client_;
  std::string path_;
  reconq::kube::SourceOptions options_;
};

template <class Result>
struct Transformed {
  using Type = Result;
  static auto share(Result&& result) { return std::make_shared<const Type>(std::move(result)); }
};

template <class Value>
struct Transformed<std::optional<Value>> {
  using Type = Value;
  static std::shared_ptr<const Type> share(std::optional<Value>&& result) {
    return result ? std::make_shared<const Type>(std::move(*result)) : nullptr;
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
  using Stored = StoredBy<Transform>;
  static_assert(!kIsView<Stored>,
                "a transform's result outlives the object, so it must not be a view into it");

  TransformingSource(SourceCore core, Transform transform)
      : core_(std::move(core)), transform_(std::move(transform)) {}

  void run(Sink<std::string, Stored>& sink, std::stop_token stop) override {
    Feeder feeder(sink, transform_);
    core_.run(feeder, stop);
  }

  [[nodiscard]] bool same_version(const Stored& stored, const Stored& arrived) const override {
    if constexpr (std::is_same_v<Stored, reconq::kube::Object>) {
      return SourceCore::same_version(stored, arrived);
    } else {
      return false;
    }
  }

 private:
  class Feeder final : public Receiver {
   public:
    Feeder(Sink<std::string, Stored>& sink, const Transform& transform) noexcept
        : sink_(sink), transform_(transform) {}

    void listed(Object&& object) override {
      const std::string key = object.key();
      if (auto stored = convert(std::move(object))) snapshot_.upsert(key, std::move(stored));
    }
    void drop_list() noexcept override { snapshot_ = {}; }
    void end_list() override { sink_.replace(std::exchange(snapshot_, {})); }

    void changed(Object&& object) override {
      const std::string key = object.key();
      auto stored = convert(std::move(object));
      stored ? sink_.upsert(key, std::move(stored)) : sink_.erase(key);
    }
    void deleted(Object&& object) override {
      const std::string key = object.key();
      sink_.erase(key, convert(std::move(object)));
    }
    void report(std::exception_ptr error) noexcept override { sink_.report(std::move(error)); }

   private:
    [[nodiscard]] std::shared_ptr<const Stored> convert(Object&& object) const {
      ResultOf<Transform> result = std::invoke(transform_, std::move(object));
      return Transformed<ResultOf<Transform>>::share(std::move(result));
    }

    Sink<std::string, Stored>& sink_;
    const Transform& transform_;
    Snapshot<std::string, Stored> snapshot_;
  };

  SourceCore core_;
  Transform transform_;
};

}  // namespace reconq::detail::kube

namespace reconq::kube {

/// A bad resource, selection or option throws std::invalid_argument.
std::shared_ptr<Source<std::string, Object>> make_source(const Client& client,
                                                         const Resource& resource,
                                                         const Selection& selection = {},
                                                         const SourceOptions& options = {});

/// A source of `T`, where `transform` takes an Object and returns a `T` or a `std::optional<T>`.
/// Nothing leaves that object out of the store. The key is that of the object before the transform.
///
/// It runs on the source's thread of each informer. If it throws, that is reported, and the source
/// lists again after its backoff.
template <class Transform>
  requires std::invocable<const Transform&, Object>
std::shared_ptr<Source<std::string, detail::kube::StoredBy<Transform>>> make_source(
    const Client& client, const Resource& resource, const Selection& selection, Transform transform,
    const SourceOptions& options = {}) {
  return std::make_shared<detail::kube::TransformingSource<Transform>>(
      detail::kube::SourceCore(client, resource, selection, options), std::move(transform));
}

}  // namespace reconq::kube
