// A run of an async or a batch reconciler, which the user's AsyncRun refers to.
//
// The AsyncRun and the reconciler's call each hold a reference, and the last to release it ends the
// run. Most runs are finished inside the call. Those end with no atomic step, and their Batch
// reuses the object. One that outlives the call leaves its Batch, and is deleted when it ends.
#pragma once

#include <array>
#include <exception>
#include <memory>
#include <utility>

#include "controller/runs.hpp"

namespace reconq::detail {

class OpenRun {
 public:
  /// While it lives, this thread is in the reconciler's call for the runs of `owner`.
  class Call {
   public:
    explicit Call(const void* owner) noexcept : outer_(std::exchange(calling_, owner)) {}
    Call(const Call&) = delete;
    Call& operator=(const Call&) = delete;
    ~Call() { calling_ = outer_; }

   private:
    const void* outer_;
  };

  OpenRun(Runs& runs, const void* owner) noexcept;
  OpenRun(const OpenRun&) = delete;
  OpenRun& operator=(const OpenRun&) = delete;
  ~OpenRun();

  [[nodiscard]] RunSlot& slot() noexcept { return slot_; }

  /// The AsyncRun calls this with the user's result.
  void finish(const Result& result, const std::exception_ptr& error) noexcept;

  // The owning Batch calls these once the reconciler's call has returned.

  void note_error_of_call(const std::exception_ptr& error) noexcept { errors_[1] = error; }
  /// Ends the run if the user has finished it. The object can then be reused.
  bool end_if_finished(const RunHandle& handle) noexcept;
  /// If end_if_finished() returned false, the owner must call this, and not use the object again.
  void leave_owner(const RunHandle& handle) noexcept;

 private:
  void let_go() noexcept;
  void report(const RunHandle& handle) noexcept;

  static inline constinit thread_local const void* calling_ = nullptr;

  const std::shared_ptr<Runs> runs_;
  Atomic<const void*> owner_;  // Relaxed: only the owner's thread acts on a match.
  Atomic<int> holders_{2};
  Result result_ = Result::retry();
  // The exceptions from the AsyncRun and from the call.
  std::array<std::exception_ptr, 2> errors_;
  RunSlot slot_;
  RunHandle handle_{};  // Set once the run has left its owner.
};

}  // namespace reconq::detail
