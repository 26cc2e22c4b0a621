// The threads on which async runs end.
#pragma once

#include <array>
#include <condition_variable>
#include <deque>
#include <future>
#include <mutex>
#include <stop_token>
#include <thread>
#include <utility>

namespace reconq::stress {

/// The destructor runs the jobs that are left.
class Finishers {
 public:
  using Job = std::packaged_task<void()>;

  Finishers() {
    for (std::jthread& thread : threads_) {
      thread = std::jthread([this](const std::stop_token& stop) { work(stop); });
    }
  }

  void post(Job job) {
    {
      const std::scoped_lock lock(mutex_);
      jobs_.push_back(std::move(job));
    }
    posted_.notify_one();
  }

 private:
  void work(const std::stop_token& stop) {
    for (;;) {
      std::deque<Job> jobs;
      {
        std::unique_lock lock(mutex_);
        if (!posted_.wait(lock, stop, [&] { return !jobs_.empty(); })) return;
        jobs.swap(jobs_);
      }
      // Newest first, so that runs do not end in the order in which they began.
      for (; !jobs.empty(); jobs.pop_back()) jobs.back()();
    }
  }

  std::mutex mutex_;
  std::condition_variable_any posted_;
  std::deque<Job> jobs_;
  std::array<std::jthread, 2> threads_;
};

}  // namespace reconq::stress
