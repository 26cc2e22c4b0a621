#include "kube/watch/follower.hpp"

#include <exception>

namespace reconq::detail::kube {

Follower::Turn::Turn(Follower& follower) : follower_(follower) {
  std::unique_lock lock(follower.mutex_);
  follower.changed_.wait(lock, [&] { return follower.is_free(); });
  follower.holder_ = std::this_thread::get_id();
}

Follower::Turn::~Turn() {
  std::unique_lock lock(follower_.mutex_);
  follower_.end_turn(lock);
}

void Follower::end_turn(std::unique_lock<std::mutex>& lock) noexcept {
  while (!inbox_.empty()) {
    const std::shared_ptr<Submitted> next = std::move(inbox_.front());
    inbox_.pop_front();
    lock.unlock();
    bool settled = true;
    try {
      settled = merger_.apply(next->write);
    } catch (...) {
      receiver_.report(next->write.key, std::current_exception());
      // The watch's events for it may now be skipped.
      lost_a_write_.store(true, std::memory_order_relaxed);
    }
    lock.lock();
    next->done = true;
    next->settled = settled;
    changed_.notify_all();
  }
  holder_ = {};
  changed_.notify_all();
}

void Follower::close() noexcept {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return is_free(); });
  closed_ = true;
  changed_.notify_all();
}

bool Follower::submit(OwnWrite write, const RequestDeadline& deadline) {
  const auto own = std::make_shared<Submitted>(Submitted{std::move(write)});
  std::unique_lock lock(mutex_);
  if (closed_) return true;
  inbox_.push_back(own);
  if (holder_ == std::this_thread::get_id() || receiver_.changing_here()) return true;
  const auto may_go_on = [&] { return own->done || is_free(); };
  while (!may_go_on()) {
    deadline.check("an informer to take the write, which has landed");
    deadline.wait(changed_, lock, may_go_on);
  }
  if (!own->done && !closed_) {
    holder_ = std::this_thread::get_id();
    end_turn(lock);
  }
  return own->settled;
}

}  // namespace reconq::detail::kube
