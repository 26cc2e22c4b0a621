// Chooses the next key of a queue that is not plain. Any thread may call it, under a Call.
//
// With priorities alone, a get picks among the three ready lists and is lock-free. With tenants,
// caps or a rate, gets take a lock and go through the Turnstile. Nothing else here waits for that
// lock: housekeeping only tries it.
//
// A bit of the mode is set before the first key that needs it changes state, and a get reads the
// mode after it pins, and after it registers as a sleeper. All of that is seq_cst.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "base/try_lock.hpp"
#include "queue/queue_state.hpp"
#include "queue/schedule/rota.hpp"
#include "queue/schedule/rounds.hpp"
#include "queue/schedule/starter.hpp"
#include "queue/schedule/turnstile.hpp"

namespace reconq::detail {

class Scheduler {
 public:
  Scheduler(QueueState& state, const QueueOptions& options) noexcept;

  /// If so, a get may take the next key of normal priority, and need not call start().
  [[nodiscard]] bool plain() const noexcept { return mode() == 0; }
  [[nodiscard]] bool paused() const noexcept { return (mode() & kPaused) != 0; }
  /// After a start() that failed: whether a key may have been ready all the same.
  [[nodiscard]] bool holds_back() const noexcept {
    return paused() || (limits_ && turnstile_.holding());
  }
  [[nodiscard]] const Starter& starter() const noexcept { return starter_; }

  /// Call before a key is given these.
  void expect(std::optional<Priority> priority, bool tenant) noexcept {
    const bool other = priority.value_or(Priority::normal) != Priority::normal;
    set_mode((other ? kPriorities : 0) | (tenant ? kLines : 0));
  }
  /// Call after a key that has an entry changed tenant.
  void ask_for_sift() noexcept;
  /// Call once adds have ended, and again after each withdrawal from then on. Consumers then wait
  /// only until holds_back() is false, so stale entries must go.
  void close() noexcept;

  /// The caller must then wait for calls, or wake the consumers.
  void pause() noexcept { set_mode(kPaused); }
  void resume() noexcept { mode_.fetch_and(~kPaused, std::memory_order_seq_cst); }

  bool start(Call& call, RunHandle& lease) noexcept;

  /// A pass takes only from the keys that are ready when it begins. Returns how many it may take.
  std::size_t begin_pass(Call& call) noexcept;
  bool start_in_pass(Call& call, RunHandle& lease) noexcept;

  /// Call after the run's key has changed state. Lock-free.
  void end(Ticket ticket) noexcept {
    if (ticket > kPlannedRun) turnstile_.end(ticket);
  }

  /// For the housekeeper: a round that frees what stale entries and idle tenants hold, in small
  /// steps. Both return whether a step is left.
  bool begin_tidying(bool thorough) noexcept;
  bool tidy() noexcept;

 private:
  static constexpr std::uint32_t kPriorities = 1;
  static constexpr std::uint32_t kLines = 2;     // For good.
  static constexpr std::uint32_t kPassOnly = 4;  // The lines are in use until they are empty.
  static constexpr std::uint32_t kPaused = 8;

  [[nodiscard]] std::uint32_t mode() const noexcept {
    return mode_.load(std::memory_order_seq_cst);
  }
  void set_mode(std::uint32_t bits) noexcept {
    if ((mode() & bits) != bits) mode_.fetch_or(bits, std::memory_order_seq_cst);
  }

  bool start_by_priority(Call& call, RunHandle& lease) noexcept;
  bool start_unlisted(Call& call, RunHandle& lease) noexcept;
  bool start_by_tenant(Call& call, RunHandle& lease, bool file) noexcept;
  TryLock& take_lock(Seat& seat) noexcept;
  void wait_for_lock(Seat& seat) noexcept;
  /// Under the lock, as are the next two.
  void enter_lines() noexcept;
  void leave_lines(Call& call) noexcept;
  /// Returns whether there was a step to make.
  bool sift(Call& call) noexcept;

  Atomic<std::uint32_t> mode_{0};
  QueueState& state_;
  const Starter starter_;
  bool limits_ = false;
  RepairFlag sift_wanted_;

  SharedRota rota_;

  alignas(kCacheLine) TryLock lock_;  // Owns the two below.
  Rounds rounds_;
  Turnstile turnstile_;

  // The housekeeper's own.
  enum class Stage : std::uint8_t { file, sift, sweep };
  Stage stage_ = Stage::file;
  bool thorough_ = false;
  bool sweep_failed_ = false;
  std::int64_t steps_left_ = 0;
  Index::Cursor cursor_ = Index::kEnd;
};

}  // namespace reconq::detail
