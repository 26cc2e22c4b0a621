// What a dispatcher shares with its async calls, which may outlive it. Any thread may call it.
//
// No thread holds two of its mutexes at once. No user object is destroyed under a shard's mutex: it
// is moved out, and destroyed after the unlock.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include <reconq/call_outcome.hpp>
#include <reconq/detail/object_entry.hpp>
#include <reconq/dispatcher_options.hpp>
#include <reconq/dispatcher_stats.hpp>
#include <reconq/log.hpp>

#include "base/clock.hpp"
#include "controller/reentrancy_guard.hpp"
#include "dispatcher/call_types.hpp"
#include "dispatcher/object_table.hpp"
#include "dispatcher/split_count.hpp"
#include "memory/malloc_trimmer.hpp"

namespace reconq::detail::dispatch {

/// How far the dispatcher has closed. The stage only moves forward.
enum class Stage : std::uint8_t { open, draining, cancelled };

/// One counted reference. Releasing the last one runs the key's destructor.
using EntryPtr = std::unique_ptr<Entry, decltype(EntryType::release)>;

/// Formats a call's key for the log. That runs the user's code, so it is done only when a record is
/// logged.
using KeyText = std::function<std::string()>;

class State {
 public:
  State(const DispatcherOptions& options, EntryType entry_type);

  [[nodiscard]] Stage stage() const noexcept {
    // seq_cst: see end_send(). Other callers hold a mutex that advance() takes after the store.
    return stage_.load(std::memory_order_seq_cst);
  }
  /// Moves to `stage`, or returns false if that was already reached. Either way, on return every
  /// thread that saw an earlier stage under a shard's mutex has unlocked it.
  bool advance(Stage stage) noexcept;

  [[nodiscard]] EntryPtr own(Entry* entry) const noexcept { return {entry, entry_type_.release}; }
  /// Under the shard's mutex: keeps the entry's key alive, in the table or out of it.
  [[nodiscard]] EntryPtr share(Entry& entry) const noexcept {
    // Relaxed: the table's own reference keeps the entry alive.
    entry.references.fetch_add(1, std::memory_order_relaxed);
    return own(&entry);
  }
  [[nodiscard]] KeyText key_of(const Entry& entry) const noexcept {
    return [this, &entry] { return entry_type_.key_text(entry); };
  }
  /// Counts one more object, or returns false if that would exceed max_objects.
  [[nodiscard]] bool admit_object() noexcept { return objects_.raise_below(max_objects_); }
  /// Under the shard's mutex: takes the entry out of the table if no call or thread uses it.
  [[nodiscard]] EntryPtr erase_if_unused(Shard& shard, Entry& entry) noexcept;

  /// Counts the work that a close waits for. One unit is an accepted call, until its callback has
  /// returned, or the ending of an attempt. Call it under the shard's mutex, so that a close cannot
  /// miss it.
  void begin_work() noexcept { work_.raise(); }
  void end_work() noexcept;
  /// Whether no work is left. If so, the caller sees what every callback wrote.
  [[nodiscard]] bool idle() const noexcept { return work_.read() == 0; }
  /// `deadline` is on the steady clock.
  bool wait_idle(Nanos deadline) noexcept;
  /// Waits for `changed` once, unless it is idle. False, with no wait, if `deadline` has passed.
  bool sleep(std::unique_lock<std::mutex>& lock, Nanos deadline) noexcept;

  /// A send lasts from the start of an async attempt until its execute has returned. Begin it under
  /// the shard's mutex.
  void begin_send() noexcept {
    // Relaxed: the shard's mutex orders it before a cancel.
    sends_.fetch_add(1, std::memory_order_relaxed);
  }
  void end_send() noexcept;
  /// Call it only after a cancel.
  void wait_for_sends() noexcept;

  /// Destroys the call and tells its callback, or logs a failure if it has none. Call it under no
  /// lock. The same goes for the three functions below.
  void deliver(CallRef call, CallStatus status, const KeyText& key) noexcept;
  /// Delivers each call in a list of waiting calls, which may be empty. A call that was waiting for
  /// a retry is delivered as failed, whatever `status` is.
  void dismiss(CallRef calls, CallStatus status, const KeyText& key) noexcept;
  /// Logs `the "type" call`, then `what`, then the number of attempts and the error if it has them.
  void log_call(LogLevel level, const CallType& type, const KeyText& key, std::string_view what,
                std::uint32_t attempts, const std::exception_ptr& error) const noexcept;
  /// Counts and logs an exception that no outcome can carry.
  void report_exception(const CallType& type, const KeyText& key, std::string_view what,
                        const std::exception_ptr& error) noexcept;
  /// How many callbacks this thread is in, of any dispatcher.
  [[nodiscard]] static std::size_t callback_depth() noexcept;

  [[nodiscard]] DispatcherStats stats() const;

  ObjectTable table;
  CallTypes types;
  const Clock clock;
  const std::uint32_t max_retries;
  const std::string log_source;
  /// The user has asked for Close::cancel, so the calls that it stops are not logged unless they
  /// have an error. Relaxed: it is set before the stage.
  std::atomic<bool> cancel_requested{false};

 private:
  const std::size_t max_objects_;
  const EntryType entry_type_;
  std::atomic<Stage> stage_{Stage::open};

  std::atomic<std::size_t> sleepers_{0};

  SplitCount work_;
  SplitCount objects_;
  std::atomic<std::size_t> sends_{0};
  std::atomic<std::uint64_t> exceptions_{0};  // Relaxed: it publishes nothing.
  MallocTrimmer trimmer_;

 public:
  std::mutex mutex;
  std::condition_variable changed;  // Work or sends have ended, or the stage or a deadline moved.
};

/// Set while this thread may be running the user's code, and so must not wait for calls.
using CallGuard = ReentrancyGuard<State>;
/// Set while this thread runs merge, sync or is_no_op, and so may hold an object of this table.
using RulesGuard = ReentrancyGuard<ObjectTable>;

}  // namespace reconq::detail::dispatch
