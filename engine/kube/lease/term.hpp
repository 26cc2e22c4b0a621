// A term is one continuous period in which a replica holds its lease, and the runs that it admits.
// Any thread may call it.
//
// A term that has ended, or passed its deadline, never admits a run again. Admission reads the
// clock itself, so a process that was frozen starts no run when it resumes. No stop token fires
// under the mutex, which is locked before a run's own mutex.
#pragma once

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <functional>
#include <memory>
#include <mutex>
#include <stop_token>
#include <vector>

#include <reconq/context.hpp>

#include "base/linked_list.hpp"

namespace reconq::detail::kube {

using LeaseClock = std::chrono::steady_clock;
using Moment = LeaseClock::time_point;

class Term : public std::enable_shared_from_this<Term> {
 public:
  /// Every bucket begins closed.
  Term(std::size_t buckets, Moment deadline) : buckets_(buckets), deadline_(deadline) {}

  /// Fires once end() has been called.
  [[nodiscard]] std::stop_token token() const noexcept { return ended_.get_token(); }
  [[nodiscard]] Moment deadline() const;
  /// Does nothing once the old deadline has passed, since runs may have been refused. After end(),
  /// it gives the runs more time.
  void extend(Moment deadline);
  /// Admits no more runs.
  void end() noexcept;

  /// As detail::kube::enter.
  bool enter(std::size_t bucket, Context& context, std::function<void()> if_interrupted);
  void set_open(std::size_t bucket, bool open);
  [[nodiscard]] bool is_open(std::size_t bucket) const;
  [[nodiscard]] bool has_runs(std::size_t bucket) const;
  void interrupt(std::size_t bucket) noexcept;

  /// Sleeps until `time`. Returns early if a closed bucket's last run has ended since the previous
  /// call. Returns false as soon as the term has ended.
  bool doze_until(Moment time);
  /// Waits for the deadline or end(), ends the term, and fires the tokens of all runs.
  void stop_runs_at_end() noexcept;
  /// Waits until the term and its runs have ended. False if a run lasts `grace` past the deadline.
  /// It runs none of the user's code, which might block.
  bool await_runs(LeaseClock::duration grace) noexcept;

 private:
  struct Permit;

  struct Bucket {
    bool open = false;
    std::size_t runs = 0;
    LinkedList<Permit> uninterrupted;
  };

  [[nodiscard]] bool lasts() const noexcept { return !over_ && LeaseClock::now() < deadline_; }
  void leave(Permit& permit) noexcept;

  std::stop_source ended_;
  mutable std::mutex mutex_;  // Owns the fields below.
  std::condition_variable changed_;
  std::vector<Bucket> buckets_;
  Moment deadline_;
  std::size_t runs_ = 0;
  bool over_ = false;
  bool emptied_ = false;
};

/// The current term, if there is one.
class LeaseGate {
 public:
  [[nodiscard]] std::shared_ptr<Term> term() const {
    const std::lock_guard lock(mutex_);
    return term_;
  }

  void set(std::shared_ptr<Term> term) {
    const std::lock_guard lock(mutex_);
    term_.swap(term);
  }

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<Term> term_;
};

}  // namespace reconq::detail::kube
