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

enum class ErrorOrigin : std::uint8_t {
  source,       ///< It threw, returned early, or called Sink::report.
  version,      ///< same_version or same_identity threw. The object counts as updated.
  index,        ///< An index function threw. That version of the object is left out of its index.
  handler,      ///< A handler threw, or its filter, predicate or mapping did.
  refused_add,  ///< An enqueue handler's add was refused. The exception is an AddRefused.
};

template <class Key>
struct InformerError {
  ErrorOrigin origin = ErrorOrigin::source;
  /// Of the index or the handler, or else of the informer.
  std::string name{};
  /// Of the object concerned, if there is one.
  std::optional<Key> key{};
  std::exception_ptr exception{};
  /// The exception's what().
  std::string message{};
};

template <class Key, class Object>
struct InformerOptions {
  /// Names the informer in errors, and its threads.
  std::string name{};
  /// Whether two objects of one key are the same version, which makes their update a resync. The
  /// store takes the newer either way. Unset, the source decides. One pointer always is.
  std::function<bool(const Object& stored, const Object& arrived)> same_version{};
  /// Runs on the thread that met the error, so on several at once. Unset, errors go to the log, as
  /// does an exception from it.
  std::function<void(const InformerError<Key>&)> on_error{};
  /// The wait before a source that failed is run again.
  Backoff backoff =
      Backoff::exponential(std::chrono::seconds(1), std::chrono::seconds(30)).with_jitter(0.25);
  /// A run of the source that lasts this long starts the backoff afresh.
  Duration healthy_after = std::chrono::minutes(2);
  /// Times the backoff and the resyncs, and must outlive the informer. Null means the steady clock.
  ManualClock* clock = nullptr;
  /// False if the stored object was deleted and the one that arrived was made under the same key.
  /// Handlers then get a tombstone and an add. Unset, the source decides.
  std::function<bool(const Object& stored, const Object& arrived)> same_identity{};
};

/// Exact whenever no change or handler is in progress.
struct InformerStats {
  std::size_t objects = 0;   ///< In the store.
  std::size_t handlers = 0;  ///< Added, and not removed or stopped.
  std::size_t backlog = 0;   ///< Events that wait for a queued handler, and keys for a full target.

  std::uint64_t snapshots = 0;   ///< Snapshots applied.
  std::uint64_t added = 0;       ///< Objects that entered the store.
  std::uint64_t updated = 0;     ///< Objects replaced by another version.
  std::uint64_t unchanged = 0;   ///< Objects that the source sent again in the same version.
  std::uint64_t deleted = 0;     ///< Objects that left the store, tombstones included.
  std::uint64_t tombstones = 0;  ///< Objects that left it with no final state.
  std::uint64_t merged = 0;      ///< Events that merged into one that was waiting.
  std::uint64_t resyncs = 0;     ///< Periodic resyncs that have ended, over all handlers.

  /// One for each ErrorOrigin.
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
