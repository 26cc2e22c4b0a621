// The untyped queue that Queue<Key> and Claim<Key> forward to. Queue states the contract.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>

#include <reconq/detail/readings.hpp>
#include <reconq/detail/weak_target.hpp>
#include <reconq/duration.hpp>
#include <reconq/key_info.hpp>
#include <reconq/latencies.hpp>
#include <reconq/queue_options.hpp>
#include <reconq/result.hpp>
#include <reconq/stats.hpp>

namespace reconq::detail {

class Engine;
/// The way in for reconq's other components.
struct Access;  // NOLINT(bugprone-forward-declaration-namespace)

enum class KeyKind : std::uint8_t { integer, bytes, object };

/// A key, in two registers.
///
///   kind      data                      number
///   integer   unused                    the value's bytes, and then zeros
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
  void (*copy)(void* place, const void* stored) = nullptr;
  void (*destroy)(void* stored) noexcept = nullptr;
  bool (*equal)(const void* context, const void* stored, const void* data) = nullptr;
  const void* context = nullptr;
};

/// What the engine needs to end a run. It is one word, which is written and read whole.
class RunId {
 public:
  RunId() = default;
  /// `timed_at` is 0, or says where the engine keeps the time at which the run began.
  constexpr RunId(std::uint32_t record, std::uint16_t reasons, Priority started_at,
                  std::uint8_t timed_at) noexcept
      : bits_(std::uint64_t{timed_at} << 56U | static_cast<std::uint64_t>(started_at) << 48U |
              std::uint64_t{reasons} << 32U | record) {}

  [[nodiscard]] constexpr std::uint32_t record() const noexcept {
    return static_cast<std::uint32_t>(bits_);
  }
  [[nodiscard]] constexpr std::uint16_t reasons() const noexcept {
    return static_cast<std::uint16_t>(bits_ >> 32U);
  }
  [[nodiscard]] constexpr Priority priority() const noexcept {
    return static_cast<Priority>(bits_ >> 48U & 3U);
  }
  [[nodiscard]] constexpr std::uint8_t timed_at() const noexcept {
    return static_cast<std::uint8_t>(bits_ >> 56U);
  }
  /// Whether it began during an outage.
  [[nodiscard]] constexpr bool is_probe() const noexcept { return (bits_ & kProbe) != 0; }
  constexpr void mark_as_probe() noexcept { bits_ |= kProbe; }

 private:
  static constexpr std::uint64_t kProbe = std::uint64_t{1} << 50U;

  std::uint64_t bits_;
};

/// A run in progress.
struct RunHandle {
  RunId id;
  /// `data` points to the queue's own copy, of whatever kind, until the run ends.
  KeyRef key;
  std::uint32_t failures;
};

/// A null outcome leaves the failure count alone. The queue may be gone.
void finish_claim(Engine& engine, RunId run, const Outcome* outcome) noexcept;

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

  // `Kind` must be the queue's own.
  template <KeyKind Kind>
  Added add(KeyRef key);
  template <KeyKind Kind>
  Added add(KeyRef key, const AddOptions& options);
  template <KeyKind Kind>
  Added add_after(KeyRef key, Duration delay, const AddOptions& options);
  template <KeyKind Kind>
  Added add_rate_limited(KeyRef key, const AddOptions& options);
  template <KeyKind Kind>
  void add_many(std::span<const KeyRef> keys, Added* results, const AddOptions& options);

  template <KeyKind Kind>
  Added restore(KeyRef key, const KeyInfo& info);

  void forget(KeyRef key);
  bool cancel(KeyRef key);
  [[nodiscard]] std::uint32_t failures(KeyRef key) const;
  [[nodiscard]] std::optional<KeyInfo> inspect(KeyRef key) const;
  /// Gives a few live keys to `keep`, which must only copy them, and then calls `flush`.
  void for_each(const std::function<void(KeyRef, KeyInfo&&)>& keep,
                const std::function<void()>& flush) const;
  std::size_t retry_all() noexcept;

  bool try_get(RunHandle& run) noexcept;
  std::size_t try_get_many(std::span<RunHandle> runs) noexcept;
  std::size_t get(std::span<RunHandle> runs, Duration timeout, const std::stop_token& stop);

  [[nodiscard]] std::size_t size() const noexcept;
  [[nodiscard]] Stats stats() const noexcept;
  [[nodiscard]] std::optional<Latencies> latencies() const noexcept;
  /// Times the waits and runs that begin from now on.
  void measure_times() const;
  void shutdown();

  [[nodiscard]] int fd() const;
  void poll(Duration budget);

  /// Lock-free, and costs nothing for each key.
  [[nodiscard]] QueueReading read() const noexcept;
  [[nodiscard]] SharedWeakTarget weak_target() const noexcept { return weak_target_; }

  [[nodiscard]] Engine& engine() const noexcept { return *engine_; }

 private:
  std::shared_ptr<WeakTarget> weak_target_;
  Engine* engine_;  // Shared with open claims; the last to let go deletes it.
};

}  // namespace reconq::detail
