// Real threads that run one at a time, in the order that their owner asks for. So the interleaving
// does not depend on how many cores there are.
#pragma once

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace reconq::sharing {

class Turns {
 public:
  explicit Turns(std::size_t threads);
  /// No thread may be in the middle of a job.
  ~Turns();

  /// Runs `job` on that thread, until it ends or sleeps on a futex. A thread that is in the middle
  /// of a job goes on with that one instead. It must not be asleep.
  void run(std::size_t thread, std::function<void()> job);

  [[nodiscard]] bool in_job(std::size_t thread) const { return jobs_[thread] != nullptr; }
  [[nodiscard]] bool asleep(std::size_t thread) const;

  /// The futex calls of the thread whose turn it is. Only consumers sleep, all on one word.
  void sleep();
  void wake(std::size_t count);

 private:
  void serve(std::size_t self);
  void give(std::size_t thread);
  void await(std::size_t self);

  const std::size_t owner_;  // Numbered after the threads.
  std::mutex mutex_;
  std::size_t turn_;
  std::vector<std::condition_variable> called_;
  // For the thread whose turn it is.
  std::vector<std::function<void()>> jobs_;
  std::deque<std::size_t> sleepers_;
  std::vector<std::jthread> threads_;
};

}  // namespace reconq::sharing
