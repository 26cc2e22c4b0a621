// A run of an async or a batch reconciler, which the user's AsyncRun refers to.
//
// The AsyncRun and the reconciler's call each hold it, and the later to let go ends the run. Most
// runs are finished inside the call. Those end with no atomic step, and their Batch uses the object
// again. One that outlives the call leaves its Batch, and is deleted when it ends.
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

  /// For the AsyncRun.
  void finish(const Result& result, const std::exception_ptr& error) noexcept;

  // For the owner, once the call has returned.

  void note_error_of_call(const std::exception_ptr& error) noexcept { errors_[1] = error; }
  /// Ends the run if it has been finished, and is then ready for another.
  bool end_if_finished(const RunHandle& handle) noexcept;
  /// Otherwise the owner must give it up.
  void leave_owner(const RunHandle& handle) noexcept;

 private:
  void let_go() noexcept;
  void report(const RunHandle& handle) noexcept;

  static inline constinit thread_local const void* calling_ = nullptr;

  const std::shared_ptr<Runs> runs_;
  Atomic<const void*> owner_;  // Relaxed: only the owner's thread acts on a match.
  Atomic<int> holders_{2};
  Result result_ = Result::retry();
  std::array<std::exception_ptr, 2> errors_;  // The AsyncRun's, and the call's.
  RunSlot slot_;
  RunHandle handle_{};  // Once it has left its owner.
};

}  // namespace reconq::detail
