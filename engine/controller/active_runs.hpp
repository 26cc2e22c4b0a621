// The runs in progress: their ages, timeouts, stop tokens and results. Any thread may call it.
//
// A run that has no timeout, and whose reconciler never asks for its token, takes no lock here.
// Lock the list's mutex before a slot's. No token fires under either.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <stop_token>
#include <unordered_map>

#include <reconq/context.hpp>

#include "base/linked_list.hpp"
#include "queue/finish.hpp"

namespace reconq::detail {

class ActiveRuns;

/// An entry in ActiveRuns. A worker reuses one for run after run, and a run that outlives the
/// reconciler's call has its own.
class RunSlot : public Links<RunSlot> {
 public:
  explicit RunSlot(ActiveRuns& active_runs) noexcept : active_runs_(active_runs), context_(*this) {}

  [[nodiscard]] Context& context() noexcept { return context_; }

  /// `coarse_now` is a reading of Clock::coarse_now().
  inline void begin(const RunHandle& handle, Nanos coarse_now) noexcept;
  /// Call before the engine ends the run.
  inline void end(const Result& result) noexcept;

  std::stop_token token() noexcept;
  StopCause cause() noexcept;
  [[nodiscard]] std::uint16_t reasons() const noexcept { return id().reasons(); }
  /// These implement the functions of the same names in permit.hpp.
  static void keep_permit(Context& context, std::shared_ptr<void> permit) noexcept;
  static std::stop_source interrupt(Context& context) noexcept;

 private:
  friend class ActiveRuns;

  [[nodiscard]] RunId id() const noexcept {
    return std::bit_cast<RunId>(id_.load(std::memory_order_relaxed));
  }
  void begin_timed() noexcept;
  void end_watched() noexcept;
  void add_results_to(RunResults& total) const noexcept;
  /// Call under the mutex. The signal stays null if there is no memory.
  void make_signal() noexcept;
  [[nodiscard]] StopCause standing_cause() const noexcept;
  /// Both return the source to fire, as StopSignal::trip does.
  std::stop_source expire(Nanos now) noexcept;
  std::stop_source stop() noexcept;

  ActiveRuns& active_runs_;
  Context context_;
  Atomic<std::uint64_t> id_{0};  // A RunId. Relaxed: the stores of began_ and expires_ publish it.
  std::shared_ptr<void> permit_;
  // Set if this slot and all later ones are listed in order of start time.
  bool in_order_ = false;
  Nanos in_order_since_ = 0;
  Atomic<Nanos> began_{kForever};    // Release: pairs with the load in reasons_by_record().
  Atomic<Nanos> expires_{kForever};  // seq_cst: see Alarm. Its store publishes the run.
  Atomic<bool> watched_{false};      // Relaxed: each use of the context precedes the run's end.
  // Counts by Outcome::Kind. Relaxed: one thread at a time writes them, and they publish nothing.
  std::array<Atomic<std::uint64_t>, 5> results_{};

  std::mutex mutex_;  // Guards the fields below.
  StopSignal::Shared signal_;
  bool timed_out_ = false;
};

class ActiveRuns {
 public:
  /// `shutdown` is what a reconciler gets if there is no memory for a token of its own.
  ActiveRuns(Engine& engine, Duration timeout, std::stop_token shutdown) noexcept;

  void join(RunSlot& worker) noexcept;
  /// Call when a slot's run continues without its worker.
  void leave_worker(RunSlot& slot) noexcept;
  void leave(RunSlot& slot) noexcept;
  /// Counts an async run that ended as a retry because there was no memory for its slot.
  void count_unbegun_run() noexcept;

  using Fire = std::function<void(std::stop_source&)>;

  /// For the housekeeper: gives `fire` the source of each run whose timeout is due, and sets the
  /// alarm for the next.
  void expire(Nanos now, const Fire& fire) noexcept;
  /// Call once the shutdown token has fired.
  void stop_all(const Fire& fire) noexcept;

  [[nodiscard]] Nanos longest_run() noexcept;
  [[nodiscard]] RunResults results() noexcept;
  [[nodiscard]] std::unordered_map<Handle, std::uint16_t> reasons_by_record();

 private:
  friend class RunSlot;

  /// Fires each source that `visit(slot, go_on)` returns.
  template <class Visit>
  void fire_each(const Fire& fire, Visit visit) noexcept;

  Engine& engine_;
  const Nanos timeout_;
  const std::stop_token shutdown_;
  alignas(kCacheLine) std::mutex mutex_;  // Guards the fields below.
  LinkedList<RunSlot> slots_;
  RunResults results_;  // The totals of the slots that have left the list.
};

void RunSlot::begin(const RunHandle& handle, Nanos coarse_now) noexcept {
  id_.store(std::bit_cast<std::uint64_t>(handle.id), std::memory_order_relaxed);
  context_.failures_ = handle.failures;
  if (active_runs_.timeout_ != kForever) return begin_timed();
  began_.store(coarse_now, std::memory_order_release);
}

void RunSlot::end(const Result& result) noexcept {
  auto& count = results_[static_cast<std::size_t>(ResultAccess::outcome(result).kind)];
  count.store(count.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  if (watched_.load(std::memory_order_relaxed)) end_watched();
  began_.store(kForever, std::memory_order_relaxed);
}

}  // namespace reconq::detail
