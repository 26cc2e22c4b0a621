#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <optional>
#include <string>

#include <reconq/backoff.hpp>
#include <reconq/duration.hpp>
#include <reconq/manual_clock.hpp>

namespace reconq {

/// What failed. No error stops the informer.
enum class ErrorOrigin : std::uint8_t {
  source,       ///< It threw, returned early, or called Sink::report.
  version,      ///< same_version or same_identity threw. The object counts as updated.
  index,        ///< An index function threw. That version of the object is left out of its index.
  handler,      ///< A handler threw, or its filter, predicate or mapping did.
  refused_add,  ///< An enqueue handler's add was refused. The exception is an AddRefused.
};

/// An error, as InformerOptions::on_error receives it.
template <class Key>
struct InformerError {
  ErrorOrigin origin = ErrorOrigin::source;
  /// The name of the index or handler that failed, or else of the informer.
  std::string name{};
  /// The key of the object concerned, if there is one.
  std::optional<Key> key{};
  std::exception_ptr exception{};
  /// The exception's what().
  std::string message{};
};

template <class Key, class Object>
struct InformerOptions {
  /// Names the informer in errors, and its threads.
  std::string name{};
  /// Whether two objects with the same key are the same version. If so, the update is delivered as
  /// a resync. The store takes the new object either way. If unset, Source::same_version decides.
  /// Two pointers to one object always count as the same version.
  std::function<bool(const Object& stored, const Object& arrived)> same_version{};
  /// Called for each error, on the thread where it happened, so calls may overlap. If it is unset
  /// or throws, the error is logged.
  std::function<void(const InformerError<Key>&)> on_error{};
  /// The wait before a source that failed is run again: by default 1 s, doubling to 30 s, with 25%
  /// jitter.
  Backoff backoff =
      Backoff::exponential(std::chrono::seconds(1), std::chrono::seconds(30)).with_jitter(0.25);
  /// A run of the source that lasts this long resets the backoff.
  Duration healthy_after = std::chrono::minutes(2);
  /// A clock for tests, which times the backoff, resyncs and retries of adds to a full queue. It
  /// must outlive the informer. After advance(), call wait_settled, which waits for resyncs but not
  /// for the source. Null means the steady clock.
  ManualClock* clock = nullptr;
  /// Returns false if the object was deleted and recreated under the same key, as a changed UID
  /// shows. Handlers then get a tombstone and an add. If unset, Source::same_identity decides.
  std::function<bool(const Object& stored, const Object& arrived)> same_identity{};
};

/// An informer's counts. They are exact whenever no change or handler is in progress.
struct InformerStats {
  std::size_t objects = 0;   ///< In the store.
  std::size_t handlers = 0;  ///< Added, and not removed or stopped.
  /// Events that wait for a queued handler, and keys that wait for room in a full queue.
  std::size_t backlog = 0;

  std::uint64_t snapshots = 0;   ///< Snapshots applied.
  std::uint64_t added = 0;       ///< Objects that entered the store.
  std::uint64_t updated = 0;     ///< Objects replaced by another version.
  std::uint64_t unchanged = 0;   ///< Objects that the source sent again in the same version.
  std::uint64_t deleted = 0;     ///< Objects that left the store, tombstones included.
  std::uint64_t tombstones = 0;  ///< Objects that left it with no final state.
  std::uint64_t merged = 0;      ///< Events that merged into one that was waiting.
  std::uint64_t resyncs = 0;     ///< Periodic resyncs that have ended, over all handlers.

  /// Error counts, one for each ErrorOrigin.
  std::uint64_t source_errors = 0;
  std::uint64_t version_errors = 0;
  std::uint64_t index_errors = 0;
  std::uint64_t handler_errors = 0;
  std::uint64_t refused_adds = 0;

  /// Events that were waiting for a handler when stop() dropped them, and keys that were waiting
  /// for a full target.
  std::uint64_t dropped = 0;
};

}  // namespace reconq
