#include "base/start_thread.hpp"

#include <pthread.h>
#include <sys/prctl.h>

#include <condition_variable>
#include <exception>
#include <mutex>
#include <utility>

namespace reconq::detail {

std::thread start_thread(const std::string& name,
                         const std::function<void(ThreadRole, std::size_t)>& on_start,
                         ThreadRole role, std::size_t index, std::function<void()> body) {
  constexpr std::size_t kMaxName = 15;  // The kernel's limit.
  std::mutex mutex;
  std::condition_variable changed;
  bool begun = false;
  std::exception_ptr error;

  std::thread thread([&, label = name.substr(0, kMaxName), run = std::move(body)] {
    pthread_setname_np(pthread_self(), label.c_str());
    // By default, the kernel may end a timed sleep 50 µs late.
    if (role == ThreadRole::housekeeper) prctl(PR_SET_TIMERSLACK, 1UL);
    bool failed = false;
    try {
      if (on_start) on_start(role, index);
    } catch (...) {
      error = std::current_exception();
      failed = true;
    }
    {
      // The captured variables are gone once this lock is released.
      const std::lock_guard lock(mutex);
      begun = true;
      changed.notify_one();
    }
    if (!failed) run();
  });

  std::unique_lock lock(mutex);
  changed.wait(lock, [&] { return begun; });
  if (error) {
    lock.unlock();
    thread.join();
    std::rethrow_exception(error);
  }
  return thread;
}

}  // namespace reconq::detail
