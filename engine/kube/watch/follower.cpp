#include "kube/watch/follower.hpp"

#include <algorithm>
#include <exception>

#include "informer/writer_lock.hpp"

namespace reconq::detail::kube {
namespace {

/// A handler that writes again for each of its own writes would keep the turn for ever. So once
/// this many nested writes are applied, those that they cause are left to the watch.
constexpr std::size_t kMaxNested = 16;

thread_local int turns_held = 0;

}  // namespace

Follower::Turn::Turn(Follower& follower) : follower_(follower) {
  std::unique_lock lock(follower.mutex_);
  follower.await_turn(lock);
  follower.begin_turn();
}

Follower::Turn::~Turn() {
  std::unique_lock lock(follower_.mutex_);
  follower_.end_turn(lock);
}

void Follower::await_turn(std::unique_lock<std::mutex>& lock) {
  source_waits_ = true;
  changed_.wait(lock, [&] { return is_free(); });
  source_waits_ = false;
}

void Follower::begin_turn() noexcept {
  holder_ = std::this_thread::get_id();
  ++turns_held;
}

void Follower::end_turn(std::unique_lock<std::mutex>& lock) noexcept {
  if (!nested_.empty()) {
    lock.unlock();
    apply_nested();
    lock.lock();
  }
  // A later write is left to whoever waits, unless nobody does.
  const auto would_be_stranded = [&] {
    return !inbox_.empty() && !source_waits_ &&
           std::ranges::none_of(inbox_, [](const auto& each) { return each->awaited; });
  };
  for (auto owed = std::ssize(inbox_); owed > 0 || would_be_stranded(); --owed) {
    const std::shared_ptr<Submitted> next = std::move(inbox_.front());
    inbox_.pop_front();
    lock.unlock();
    const bool settled = apply(next->write);
    apply_nested();
    lock.lock();
    next->done = true;
    next->settled = settled;
    changed_.notify_all();
  }
  holder_ = {};
  --turns_held;
  changed_.notify_all();
}

bool Follower::apply(const OwnWrite& write) noexcept {
  try {
    return merger_.apply(write);
  } catch (...) {
    receiver_.report(write.key, std::current_exception());
    lost_a_write_.store(true, std::memory_order_relaxed);  // See take_lost_write().
    return true;
  }
}

void Follower::apply_nested() noexcept {
  for (std::size_t applied = 0; applied < kMaxNested && !nested_.empty();) {
    applied += nested_.size();
    for (const OwnWrite& write : std::exchange(nested_, {})) apply(write);
  }
  nested_.clear();
}

void Follower::close() noexcept {
  std::unique_lock lock(mutex_);
  await_turn(lock);
  closed_ = true;
  changed_.notify_all();
}

bool Follower::submit(OwnWrite write, const RequestDeadline& deadline) {
  const bool needs_no_answer = write.kind != OwnWrite::Kind::deleted;
  const auto own = std::make_shared<Submitted>(Submitted{std::move(write)});
  std::unique_lock lock(mutex_);
  if (closed_) return true;
  if (holder_ == std::this_thread::get_id()) {
    nested_.push_back(std::move(own->write));
    return needs_no_answer;
  }
  inbox_.push_back(own);
  const auto may_go_on = [&] { return own->done || closed_ || (is_free() && !source_waits_); };
  const bool in_a_change = turns_held != 0 || cache::WriterLock::any_held_here();
  if (receiver_.changing_here() || (in_a_change && !may_go_on())) return needs_no_answer;
  while (!may_go_on()) {
    deadline.check("an informer to take the write, which has landed");
    own->awaited = true;
    deadline.wait(changed_, lock, may_go_on);
    own->awaited = false;
  }
  if (!own->done && !closed_) {
    begin_turn();
    end_turn(lock);
  }
  return own->settled;
}

}  // namespace reconq::detail::kube
