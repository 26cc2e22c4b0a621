// The untyped queue that Queue<Key> and Claim<Key> forward to. Queue states the contract.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>

#include <reconq/detail/readings.hpp>
#include <reconq/detail/weak_target.hpp>
#include <reconq/duration.hpp>
#include <reconq/key_info.hpp>
#include <reconq/queue_options.hpp>
#include <reconq/result.hpp>
#include <reconq/stats.hpp>

namespace reconq::detail {

class Engine;
/// The way in for reconq's other components.
struct Access;  // NOLINT(bugprone-forward-declaration-namespace)

enum class KeyKind : std::uint8_t { integer, bytes, object };

/// A caller's key, in two registers.
///
///   kind      data                      number
///   integer   unused                    the value
///   bytes     the first byte            the length
///   object    what KeyType's calls take the user's hash
struct KeyRef {
  const void* data;
  std::uint64_t number;
};

/// How the engine handles keys. All but `kind` is for KeyKind::object.
struct KeyType {
  KeyKind kind = KeyKind::object;
  std::size_t size = 0;
  std::size_t alignment = 0;
  void (*construct)(void* place, const void* data) = nullptr;
  void (*destroy)(void* stored) noexcept = nullptr;
  bool (*equal)(const void* context, const void* stored, const void* data) = nullptr;
  const void* context = nullptr;
};

/// What the end of a run owes the scheduler. 0 for a run that it had no part in.
using Ticket = std::uint32_t;

/// A run in progress. `key` stays valid until it ends.
///
///   kind      key                          number
///   integer   8 bytes for the holder's use the value
///   bytes     the first byte               the length
///   object    the stored object            unused
struct RunHandle {
  std::uint64_t id;
  void* key;
  std::uint64_t number;
  std::uint32_t failures;
  Ticket ticket = 0;
};

/// Ends a run. A null outcome leaves the failure count alone. The queue may be gone.
void end_run(Engine& engine, std::uint64_t id, const void* key, const Outcome* outcome,
             Ticket ticket) noexcept;

/// The most keys that one batch call on QueueCore takes.
inline constexpr std::size_t kBatch = 64;

/// Selects the constructor that starts no thread.
struct Unstarted {};

class QueueCore {
 public:
  QueueCore(const QueueOptions& options, const KeyType& type);
  QueueCore(Unstarted, const QueueOptions& options, const KeyType& type);
  QueueCore(const QueueCore&) = delete;
  QueueCore& operator=(const QueueCore&) = delete;
  ~QueueCore();

  // One for each kind of key, since every instruction counts around an add's cache miss.
  Added add_integer(std::uint64_t key);
  Added add_bytes(KeyRef key);
  Added add_object(KeyRef key);
  Added add_integer_after(std::uint64_t key, Duration delay);
  Added add_bytes_after(KeyRef key, Duration delay);
  Added add_object_after(KeyRef key, Duration delay);
  Added add_after(KeyRef key, Duration delay, const AddOptions& options);
  Added add_rate_limited(KeyRef key, const AddOptions& options);
  void add_many(std::span<const KeyRef> keys, Added* results, const AddOptions& options);
  void forget(KeyRef key);
  bool cancel(KeyRef key);
  [[nodiscard]] std::uint32_t failures(KeyRef key) const;
  [[nodiscard]] std::optional<KeyInfo> inspect(KeyRef key) const;

  bool try_get(RunHandle& handle);
  std::size_t try_get_many(std::span<RunHandle> handles);
  std::size_t get(std::span<RunHandle> handles, Duration timeout, const std::stop_token& stop);

  [[nodiscard]] std::size_t size() const noexcept;
  [[nodiscard]] Stats stats() const noexcept;
  void shutdown();

  /// Lock-free, and costs nothing for each key.
  [[nodiscard]] QueueReading read() const noexcept;
  [[nodiscard]] SharedWeakTarget weak_target() const noexcept { return weak_target_; }

  [[nodiscard]] Engine& engine() const noexcept { return *engine_; }

 private:
  std::shared_ptr<WeakTarget> weak_target_;
  Engine* engine_;  // Shared with open claims; the last to let go deletes it.
};

}  // namespace reconq::detail
