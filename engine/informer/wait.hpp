// Deadlock detection among informers. A handler of one informer may wait for another informer,
// whose handler may be waiting for the first. The wait that would close such a cycle must not
// begin.
//
// A thread makes a Wait before it blocks, and keeps it until it goes on. One mutex orders the waits
// of the whole process, so exactly one thread of a cycle is told. Nothing here allocates.
#pragma once

#include <atomic>
#include <memory>
#include <thread>

#include "base/linked_list.hpp"
#include "controller/reentrancy_guard.hpp"
#include "informer/user_code.hpp"

namespace reconq::detail::cache {

/// Records which thread, if any, is running some job, so that a Wait's predicate can ask. Relaxed:
/// the answer matters only for a thread that has since begun a Wait, and the mutex of the waits
/// orders that.
class RunningThread {
 public:
  template <class Job>
  auto run(const Job& job) {
    thread_.store(std::this_thread::get_id(), std::memory_order_relaxed);
    const auto clear = [](std::atomic<std::thread::id>* thread) {
      thread->store({}, std::memory_order_relaxed);
    };
    const std::unique_ptr<std::atomic<std::thread::id>, decltype(clear)> at_end(&thread_, clear);
    return job();
  }

  [[nodiscard]] bool is(std::thread::id thread) const noexcept {
    return thread_.load(std::memory_order_relaxed) == thread;
  }

 private:
  std::atomic<std::thread::id> thread_{};
};

class Wait : public detail::Links<Wait> {
 public:
  /// `waits_for` says whether the thread of another Wait holds this one up. Other threads call it,
  /// so it must take no lock and must outlive this object.
  template <class Predicate>
  explicit Wait(const Predicate& waits_for) noexcept
      : predicate_(&waits_for), call_([](const void* predicate, const Wait& other) {
          return (*static_cast<const Predicate*>(predicate))(other);
        }) {
    begin();
  }
  template <class Predicate>
  explicit Wait(const Predicate&& waits_for) = delete;
  Wait(const Wait&) = delete;
  Wait& operator=(const Wait&) = delete;
  ~Wait();

  /// Whether this wait would close a cycle. If so, the caller must not block.
  [[nodiscard]] bool deadlocks() const noexcept { return deadlocks_; }

  [[nodiscard]] std::thread::id thread() const noexcept { return thread_; }
  /// Whether this Wait's thread is inside that informer's user code.
  [[nodiscard]] bool runs(const UserCode& code) const noexcept {
    return ReentrancyGuard<UserCode>::of(code, inside_);
  }

 private:
  void begin() noexcept;
  /// Whether this wait is held up by the thread of `newest`, directly or through other waits.
  bool leads_to(const Wait& newest) noexcept;
  [[nodiscard]] bool waits_for(const Wait& other) const noexcept {
    return other.thread_ != thread_ && call_(predicate_, other);
  }

  const void* predicate_;
  bool (*call_)(const void* predicate, const Wait& other);
  std::thread::id thread_ = std::this_thread::get_id();
  const ReentrancyGuard<UserCode>* inside_ = ReentrancyGuard<UserCode>::innermost();
  bool deadlocks_ = false;
  bool listed_ = false;
  bool visited_ = false;  // The mutex of the waits owns it.
};

}  // namespace reconq::detail::cache
