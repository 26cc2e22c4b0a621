#include "informer/writer_lock.hpp"

#include <stdexcept>
#include <utility>

#include "informer/wait.hpp"

namespace reconq::detail::cache {
namespace {

// How often the first waiter may be overtaken. This bounds the wait of a thread that has been woken
// but is not being scheduled.
constexpr unsigned kMostOvertakes = 1024;
// A thread that overtakes this often during one wake-up counts as busy, and may keep the lock for
// kBusyTurn. Handing the lock to another thread costs as much as a hundred store updates.
constexpr unsigned kBusyOvertakes = 16;
constexpr std::chrono::microseconds kBusyTurn{100};

constinit thread_local int locks_held = 0;

}  // namespace

struct WriterLock::Waiter {
  bool due = false;      // The next unlock hands it the lock.
  bool granted = false;  // It holds the lock, and has yet to leave the line.
  bool woken = false;    // Always set for the first waiter while the lock is free.
  unsigned overtakes = 0;
  Waiter* next = nullptr;
  std::condition_variable changed{};
};

/// Holds the mutex, and keeps the state watched even while it sleeps.
class WriterLock::Watch {
 public:
  explicit Watch(WriterLock& watched) : lock(watched.mutex_), watched_(watched) {
    if (watched_.watches_++ != 0) return;
    // Acquire: pairs with swap().
    watched_.held_ =
        watched_.state_.exchange(State::watched, std::memory_order_acquire) == State::held;
  }
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;
  ~Watch() {
    if (--watched_.watches_ != 0) return;
    // Release: pairs with swap().
    watched_.state_.store(watched_.held_ ? State::held : State::free, std::memory_order_release);
  }

  std::unique_lock<std::mutex> lock;

 private:
  WriterLock& watched_;
};

bool WriterLock::swap(State from, State to) noexcept {
  // acq_rel: pairs with the previous swap() or Watch, so each holder sees all that the last one
  // did. The relaxed load only avoids a write that would fail.
  return state_.load(std::memory_order_relaxed) == from &&
         state_.compare_exchange_strong(from, to, std::memory_order_acq_rel,
                                        std::memory_order_relaxed);
}

bool WriterLock::acquire(bool in_order, const std::stop_token& stop) {
  if (held_here()) {
    throw std::logic_error(
        "reconq: Informer: a direct handler or an index function cannot change its informer");
  }
  if (!swap(State::free, State::held) && !take_at_once(in_order) && !wait_to_take(in_order, stop)) {
    return false;
  }
  owner_.store(std::this_thread::get_id(), std::memory_order_relaxed);  // See held_by.
  ++locks_held;
  return true;
}

bool WriterLock::any_held_here() noexcept { return locks_held != 0; }

bool WriterLock::take_at_once(bool in_order) {
  const Watch watch(*this);
  return (!in_order || first_ == nullptr) && !std::exchange(held_, true);
}

bool WriterLock::wait_to_take(bool in_order, const std::stop_token& stop) {
  const auto holder = [&](const Wait& other) {
    return held_by(other.thread()) && !stop.stop_requested();
  };
  const Wait wait(holder);
  if (wait.deadlocks()) {
    throw std::logic_error(
        "reconq: Informer: this call would wait for a direct handler that waits for its caller");
  }
  Waiter self{.due = in_order};
  const std::stop_callback wake(stop, [&] {
    const std::lock_guard lock(mutex_);
    self.changed.notify_one();
  });
  Watch watch(*this);
  *std::exchange(end_, &self.next) = &self;
  while (!self.granted && (held_ || first_ != &self)) {
    if (stop.stop_requested()) {
      // The lock is held or another waiter is first, so no wake-up is lost with this one.
      leave_line(self);
      return false;
    }
    self.due = self.due || self.woken;
    self.changed.wait(watch.lock);
    if (!self.granted && !self.due && self.overtakes >= kBusyOvertakes) {
      self.changed.wait_for(watch.lock, kBusyTurn);
    }
  }
  leave_line(self);
  held_ = true;
  return true;
}

void WriterLock::leave_line(Waiter& waiter) noexcept {
  Waiter** link = &first_;
  while (*link != &waiter) link = &(*link)->next;
  *link = waiter.next;
  if (waiter.next == nullptr) end_ = link;
}

void WriterLock::unlock() noexcept {
  --locks_held;
  owner_.store({}, std::memory_order_relaxed);  // See held_by.
  if (swap(State::held, State::free)) return;
  const Watch watch(*this);
  ++releases_;
  released_.notify_all();
  held_ = first_ != nullptr && (first_->due || ++first_->overtakes > kMostOvertakes);
  if (first_ == nullptr) return;
  first_->granted = held_;
  if (!std::exchange(first_->woken, true) || held_) first_->changed.notify_one();
}

bool WriterLock::wait_for_holder(std::chrono::steady_clock::time_point deadline) {
  Watch watch(*this);
  const std::uint64_t before = releases_;
  return !held_ || released_.wait_until(watch.lock, deadline, [&] { return releases_ != before; });
}

}  // namespace reconq::detail::cache
