// The untyped informer that Informer, Store, Sink and Snapshot forward to. They state the contract.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <reconq/backoff.hpp>
#include <reconq/detail/erased.hpp>
#include <reconq/detail/log.hpp>
#include <reconq/duration.hpp>
#include <reconq/handler.hpp>
#include <reconq/informer_options.hpp>
#include <reconq/manual_clock.hpp>

namespace reconq::detail::cache {

/// Keyed objects, off to the side until they replace the store's.
class Table;
std::shared_ptr<Table> make_table(const KeyOps* ops);
void table_upsert(Table& table, RawKey key, Erased object);
/// Leaves an entry with no object, for Core::replace to fill from the store.
void table_keep(Table& table, RawKey key);
void table_erase(Table& table, RawKey key);
/// Null if it has no such key.
Erased table_get(const Table& table, RawKey key);

/// Receives the result of a list, under the store's lock.
class Collector {
 public:
  /// Comes first, with the number of calls to take.
  virtual void reserve(std::size_t count) = 0;
  virtual void take(RawKey key, const Erased& object) = 0;

  Collector() = default;
  Collector(const Collector&) = delete;
  Collector& operator=(const Collector&) = delete;
  virtual ~Collector() = default;
};

/// What the index functions say of one object. It is reused, so that it seldom allocates.
struct IndexValues {
  struct Value {
    std::size_t index;
    std::size_t offset;
    std::size_t size;
  };

  void add(std::string_view value) {
    values.push_back({current_index, text.size(), value.size()});
    text.append(value);
  }

  std::size_t current_index = 0;
  std::vector<Value> values;
  std::string text;
};

using IndexFunction = std::function<void(RawKey key, const void* object, IndexValues& out)>;

/// An event, which borrows all that it names.
struct Change {
  enum class Kind : std::uint8_t { add, update, erase };

  Kind kind;
  RawKey key;
  const Erased& before;  ///< Null for an add.
  const Erased& after;   ///< For a delete, the final state or null.
  bool flag;             ///< By kind: initial, resync or possibly stale.
  bool entered_filter = false;
};

/// The keys that an enqueue handler keeps because its target was full.
class Overflow {
 public:
  struct Progress {
    std::size_t added = 0;
    std::size_t left = 0;
    bool more = false;  ///< Keys are left, and the target may yet take them.
  };

  /// For the writer: adds up to `limit` of them to the target.
  virtual Progress retry(std::size_t limit) noexcept = 0;
  /// Any thread may call it.
  [[nodiscard]] virtual std::size_t size() const noexcept = 0;

  Overflow() = default;
  Overflow(const Overflow&) = delete;
  Overflow& operator=(const Overflow&) = delete;
  virtual ~Overflow() = default;
};

struct Subscription {
  std::function<void(const Change&)> call;
  std::function<bool(const void* object)> filter;
  Delivery delivery;
  std::string name;
  Duration resync_period;
  std::shared_ptr<Overflow> overflow;  ///< May be null.
};

struct Error {
  ErrorOrigin origin;
  std::string_view name;
  std::optional<RawKey> key;
  std::exception_ptr exception;
  /// Part of a normal shutdown, so it is not logged.
  bool expected = false;
};

class Core;

using Comparison = std::function<bool(const void* stored, const void* arrived)>;

struct Setup {
  const KeyOps* key_ops;
  std::function<void(Core&, std::stop_token)> source;
  Comparison same_version;
  Comparison same_identity;
  std::function<void(const Error&)> on_error;
  std::string (*key_text)(RawKey key);
  std::string name;
  Backoff backoff;
  Duration healthy_after;
  ManualClock* clock;
};

/// Whether a handler has synced. Its address also names the handler.
using SyncFlag = std::shared_ptr<const std::atomic<bool>>;

class Core {
 public:
  static std::unique_ptr<Core> make(Setup setup);

  virtual void start() = 0;
  virtual void stop() = 0;
  /// After stop: waits where that did not, empties the store and lets the source go, while the
  /// store can still be read.
  virtual void drop_objects() = 0;
  [[nodiscard]] virtual bool has_synced() const noexcept = 0;
  virtual bool wait_for_sync(const std::stop_token& stop, Duration timeout) = 0;
  virtual bool wait_settled(Duration timeout) = 0;
  virtual bool flush(Duration timeout) = 0;
  [[nodiscard]] virtual std::exception_ptr last_error() const = 0;
  virtual SyncFlag add_handler(Subscription subscription) = 0;
  virtual void remove_handler(const SyncFlag& flag) = 0;
  virtual void add_index(std::string name, IndexFunction function) = 0;
  [[nodiscard]] virtual InformerStats stats() const = 0;

  [[nodiscard]] virtual Erased get(RawKey key) const = 0;
  [[nodiscard]] virtual std::size_t size() const = 0;
  virtual void list(Collector& out) const = 0;
  virtual void list(std::string_view index, std::string_view value, Collector& out) const = 0;

  /// Null stands for an empty table. An object stored under one of `new_keys` counts as deleted.
  virtual void replace(std::shared_ptr<Table> table, std::span<const RawKey> new_keys) = 0;
  /// Begins to fetch what a change of `key` will read.
  virtual void prefetch(RawKey key) const = 0;
  virtual void upsert(RawKey key, Erased object) = 0;
  virtual void erase(RawKey key, const Erased& final_state) = 0;
  virtual void report(const Error& error) noexcept = 0;
  /// Has Overflow::retry called soon, and again until no handler has more.
  virtual void retry_overflow_soon() = 0;
  /// Whether this thread is in the middle of one of this informer's changes.
  [[nodiscard]] virtual bool writing_here() const noexcept = 0;

  Core() = default;
  Core(const Core&) = delete;
  Core& operator=(const Core&) = delete;
  virtual ~Core() = default;

  /// Where a MemorySource notes how much this informer has heard, from one run to the next. Each
  /// get reads the first cache line.
  alignas(64) std::optional<std::uint64_t> source_position;
};

/// Opens the public classes to each other's headers.
struct Access {
  static Core& core(auto& owner) noexcept { return *owner.core_; }
  static const auto& table(const auto& snapshot) noexcept { return snapshot.table_; }
  static const auto& weak_target(const auto& informer) noexcept { return informer.weak_target_; }
  static Registration registration(SyncFlag flag) noexcept { return Registration(std::move(flag)); }
};

}  // namespace reconq::detail::cache
