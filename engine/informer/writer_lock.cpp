#include <stdexcept>
#include <utility>

#include <reconq/detail/writer_lock.hpp>

#include "informer/wait.hpp"

namespace reconq::detail::cache {
namespace {

// Bounds the wait of a thread that has been woken and gets no core.
constexpr unsigned kMostOvertakes = 1024;

}  // namespace

struct WriterLock::Waiter {
  bool due = false;      // The next unlock hands it the lock.
  bool granted = false;  // It holds the lock, and has yet to leave the line.
  bool woken = false;    // Always set for the first waiter while the lock is free.
  unsigned overtakes = 0;
  Waiter* next = nullptr;
  std::condition_variable changed{};
};

bool WriterLock::acquire(bool in_order, const std::stop_token& stop) {
  if (held_here()) {
    throw std::logic_error(
        "reconq: Informer: a direct handler or an index function cannot change its informer");
  }
  {
    const std::lock_guard lock(mutex_);
    if (!held_ && (!in_order || first_ == nullptr)) {
      take();
      return true;
    }
  }
  const auto holder = [&](const Wait& other) {
    return held_by(other.thread()) && !stop.stop_requested();
  };
  const Wait wait(holder);
  if (wait.deadlocks()) {
    throw std::logic_error(
        "reconq: Informer: this call would wait for a direct handler that waits for its caller");
  }
  return wait_in_line(in_order, stop);
}

bool WriterLock::wait_in_line(bool in_order, const std::stop_token& stop) {
  Waiter self{.due = in_order};
  const std::stop_callback wake(stop, [&] {
    const std::lock_guard lock(mutex_);
    self.changed.notify_one();
  });
  std::unique_lock lock(mutex_);
  *std::exchange(end_, &self.next) = &self;
  while (!self.granted && (held_ || first_ != &self)) {
    if (stop.stop_requested()) {
      // The lock is held or another waiter is first, so no wake-up is lost with this one.
      leave_line(self);
      return false;
    }
    self.due = self.due || self.woken;
    self.changed.wait(lock);
  }
  leave_line(self);
  take();
  return true;
}

void WriterLock::leave_line(Waiter& waiter) noexcept {
  Waiter** link = &first_;
  while (*link != &waiter) link = &(*link)->next;
  *link = waiter.next;
  if (waiter.next == nullptr) end_ = link;
}

void WriterLock::take() noexcept {
  held_ = true;
  owner_.store(std::this_thread::get_id(), std::memory_order_relaxed);  // See held_by.
}

void WriterLock::unlock() noexcept {
  owner_.store({}, std::memory_order_relaxed);  // See held_by.
  const std::lock_guard lock(mutex_);
  ++releases_;
  released_.notify_all();
  held_ = first_ != nullptr && (first_->due || ++first_->overtakes > kMostOvertakes);
  if (first_ == nullptr) return;
  first_->granted = held_;
  if (!std::exchange(first_->woken, true) || held_) first_->changed.notify_one();
}

bool WriterLock::wait_for_holder(std::chrono::steady_clock::time_point deadline) {
  std::unique_lock lock(mutex_);
  const std::uint64_t before = releases_;
  return !held_ || released_.wait_until(lock, deadline, [&] { return releases_ != before; });
}

}  // namespace reconq::detail::cache
