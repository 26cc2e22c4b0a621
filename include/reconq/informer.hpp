// Keeps a store of immutable objects in sync with a source, and tells handlers what changed.
//
// Any thread may call any function. So may the informer's callbacks: its source, handlers, index
// functions and hooks. To avoid deadlock, a call from a callback never waits for a handler. Nor
// does a call from another informer's callback, if one of this informer's callbacks is waiting for
// it.
//
// The destructor is the exception. It stops the informer and waits, so it must not be called from a
// callback, and while it runs only callbacks may call the informer. No thread starts before
// start().
//
// A key is an integer, a std::string that is not empty, or any copyable type with std::hash and ==.
// docs/informer.md has the whole contract.
#pragma once

#include <chrono>
#include <exception>
#include <memory>
#include <optional>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include <reconq/detail/each_value.hpp>
#include <reconq/detail/erased.hpp>
#include <reconq/detail/informer_core.hpp>
#include <reconq/detail/subscribe.hpp>
#include <reconq/detail/weak_target.hpp>
#include <reconq/duration.hpp>
#include <reconq/handler.hpp>
#include <reconq/informer_options.hpp>
#include <reconq/source.hpp>
#include <reconq/store.hpp>

namespace reconq {

template <class Key, class Object>
class Informer {
 public:
  /// A null source and bad options throw std::invalid_argument that names the field.
  explicit Informer(std::shared_ptr<Source<Key, Object>> source,
                    InformerOptions<Key, Object> options = {})
      : core_(detail::cache::Core::make(setup(std::move(source), std::move(options)))),
        store_(*core_) {}

  Informer(const Informer&) = delete;
  Informer& operator=(const Informer&) = delete;
  // Stops before the members are destroyed, since a handler may call the informer until it returns,
  // and an object's destructor may read the store.
  ~Informer() {
    weak_target_->cut();
    core_->stop();
    core_->drop_objects();
  }

  [[nodiscard]] const Store<Key, Object>& store() const noexcept { return store_; }

  /// Adds an index for Store::list and Store::keys, before or after start(). `values_of` takes the
  /// object, or its key and the object, and returns the object's index values: a string, an
  /// optional string, or a range of strings. An empty or duplicate name throws
  /// std::invalid_argument.
  template <class Function>
  void add_index(std::string name, Function values_of) {
    namespace cache = detail::cache;
    core_->add_index(std::move(name), [values_of = std::move(values_of)](cache::RawKey key,
                                                                         const void* object,
                                                                         cache::IndexValues& out) {
      auto&& values = cache::derive(values_of, cache::typed_key<Key>(key), object_at(object));
      using Reader = cache::AnyNumber<std::remove_cvref_t<decltype(values)>>;
      static_assert(cache::kIsText<typename Reader::Value>,
                    "an index function must return a string, an optional one, or a range of them");
      Reader::each(values, [&](std::string_view value) { out.add(value); });
    });
  }

  /// Adds a handler, which gets an initial add for each stored object, then every later change. A
  /// direct handler gets those adds inside this call.
  ///
  /// Throws std::logic_error after stop. Both this and add_index also throw it when called from a
  /// direct handler or an index function.
  Registration add_handler(Handler<Key, Object> handler, HandlerOptions<Key, Object> options = {}) {
    const Delivery delivery = handler.delivery;
    auto call = [handler = std::move(handler)](const detail::cache::Change& change) {
      detail::cache::with_event<Key, Object>(change, handler,
                                             [](const auto& on, const auto& event) { on(event); });
    };
    return detail::cache::subscribe(*this, std::move(call), delivery, std::move(options), nullptr);
  }

  /// Drops the handler's waiting events, and waits for a call in progress to return. Does nothing
  /// if the handler is not registered with this informer.
  void remove_handler(const Registration& registration) {
    core_->remove_handler(registration.synced_);
  }

  /// Starts running the source. Throws std::logic_error if already started, and does nothing after
  /// stop. If a thread cannot start, it throws with the source not run, and may be called again.
  void start() { core_->start(); }

  /// Fires the source's stop token, drops the waiting events, and waits until neither the source
  /// nor a handler runs. It may be called again. The store stays as it is.
  void stop() { core_->stop(); }

  /// Whether the first snapshot is in the store. It never turns false again.
  [[nodiscard]] bool has_synced() const noexcept { return core_->has_synced(); }

  /// Waits until has_synced(), and each handler added so far has synced or been removed. Returns
  /// false if `stop` fires or `timeout`, in real time, passes first, or if the informer has
  /// stopped.
  [[nodiscard]] bool wait_for_sync(const std::stop_token& stop = {},
                                   Duration timeout = std::chrono::nanoseconds::max()) {
    return core_->wait_for_sync(stop, timeout);
  }

  /// For tests: waits until every handler has processed all changes and all resyncs that are due,
  /// and has no event waiting. Returns false if `timeout`, in real time, passes first.
  bool wait_settled(Duration timeout) { return core_->wait_settled(timeout); }

  /// Waits until each handler has processed the changes made before this call. Later changes do not
  /// extend the wait. Returns false if `timeout`, in real time, passes first, or if stop() has
  /// dropped an event.
  bool flush(Duration timeout) { return core_->flush(timeout); }

  /// The latest error that the source threw or reported, even if it has recovered. Null if none.
  [[nodiscard]] std::exception_ptr last_error() const { return core_->last_error(); }

  [[nodiscard]] InformerStats stats() const { return core_->stats(); }

 private:
  friend struct detail::cache::Access;

  static const Object& object_at(const void* object) noexcept {
    return *static_cast<const Object*>(object);
  }

  /// Calls `option` if it is set, and else the source's own function.
  static detail::cache::Comparison comparison(auto option, const Source<Key, Object>* source,
                                              auto member) {
    return [option = std::move(option), source, member](const void* stored, const void* arrived) {
      return option ? option(object_at(stored), object_at(arrived))
                    : (source->*member)(object_at(stored), object_at(arrived));
    };
  }

  static detail::cache::Setup setup(std::shared_ptr<Source<Key, Object>> source,
                                    InformerOptions<Key, Object> options) {
    namespace cache = detail::cache;
    if (!source) throw std::invalid_argument("reconq: Informer: source is null");
    // `run` owns it, and the informer compares objects only inside `run`.
    const Source<Key, Object>* const judge = source.get();
    const auto run = [source = std::move(source)](cache::Core& core, std::stop_token stop) {
      Sink<Key, Object> sink(core);
      source->run(sink, std::move(stop));
    };
    cache::Setup result{
        .key_ops = cache::key_ops<Key>(),
        .source = run,
        .same_version =
            comparison(std::move(options.same_version), judge, &Source<Key, Object>::same_version),
        .same_identity = comparison(std::move(options.same_identity), judge,
                                    &Source<Key, Object>::same_identity),
        .on_error = {},
        .key_text = [](cache::RawKey key) { return detail::key_text(cache::typed_key<Key>(key)); },
        .name = std::move(options.name),
        .backoff = options.backoff,
        .healthy_after = options.healthy_after,
        .clock = options.clock};
    if (options.on_error) {
      result.on_error = [hook = std::move(options.on_error)](const cache::Error& error) {
        InformerError<Key> typed{.origin = error.origin,
                                 .name = std::string(error.name),
                                 .exception = error.exception,
                                 .message = detail::message_of(error.exception)};
        if (error.key) typed.key.emplace(cache::typed_key<Key>(*error.key));
        hook(typed);
      };
    }
    return result;
  }

  std::unique_ptr<detail::cache::Core> core_;
  Store<Key, Object> store_;
  const std::shared_ptr<detail::WeakTarget> weak_target_ = std::make_shared<detail::WeakTarget>();
};

}  // namespace reconq
