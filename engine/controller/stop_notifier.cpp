#include "controller/stop_notifier.hpp"

#include <pthread.h>

#include <chrono>
#include <exception>
#include <new>

namespace reconq::detail {

void StopNotifier::post(std::stop_source source) noexcept {
  try {
    const std::lock_guard lock(mutex_);
    if (ensure_free_thread()) return waiting_.push_back(source);
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): it is fired below.
  }
  fire_(source);
}

bool StopNotifier::ensure_free_thread() noexcept {
  if (free_threads_ != 0) return true;
  threads_.remove_if([](const std::future<void>& thread) {
    return thread.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  });
  try {
    // Allocate the list node first: a future that could not be stored would block here on its
    // thread.
    std::list<std::future<void>> started(1);
    started.front() = std::async(std::launch::async, [this] { work(); });
    threads_.splice(threads_.end(), started);
  } catch (const std::exception&) {
    return false;
  }
  ++free_threads_;
  return true;
}

void StopNotifier::work() noexcept {
  pthread_setname_np(pthread_self(), "reconq-timeout");
  std::unique_lock lock(mutex_);
  for (--free_threads_; !waiting_.empty(); lock.lock()) {
    std::stop_source source = std::move(waiting_.front());
    waiting_.pop_front();
    if (!waiting_.empty()) ensure_free_thread();
    lock.unlock();
    fire_(source);
  }
}

void StopNotifier::join() noexcept {
  std::unique_lock lock(mutex_);
  while (!threads_.empty()) {  // Repeats for threads that the earlier ones started.
    std::list<std::future<void>> joining = std::exchange(threads_, {});
    lock.unlock();
    joining.clear();
    lock.lock();
  }
}

}  // namespace reconq::detail
