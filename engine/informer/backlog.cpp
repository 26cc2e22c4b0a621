#include "informer/backlog.hpp"

#include <utility>

namespace reconq::detail::cache {

Backlog::Posted Backlog::post(const Change& change) {
  using Kind = Change::Kind;
  const Hash hash = events_.hash(change.key);
  Owned outside;  // These two outlive the lock.
  Erased displaced;
  const std::lock_guard lock(mutex_);

  Event* event = events_.find(change.key, hash);
  if (event == nullptr) {
    events_.make_room();
    event = &events_.insert(events_.make(change.key), hash);
    event->before = change.before;
    event->after = change.after;
    event->kind = change.kind;
    event->flag = change.flag;
    return {.hash = hash};
  }

  if (event->kind == Kind::add && change.kind == Kind::erase) {
    outside = events_.extract(*event, hash);
    return {.hash = hash,
            .merged = true,
            .waiting = events_.find(hash) != nullptr,
            .dropped_initial = outside->flag};
  }

  displaced = std::exchange(event->after, change.after);
  if (change.kind == Kind::erase) {
    event->kind = Kind::erase;
    event->flag = change.flag;
  } else if (change.kind == Kind::add) {  // It was deleted, and is back.
    event->kind = Kind::update;
    event->flag = false;
  } else if (event->kind == Kind::update) {
    event->flag = event->flag && change.flag;
  }
  return {.hash = hash, .merged = true};
}

Backlog::Taken Backlog::take(Hash hash) {
  const std::lock_guard lock(mutex_);
  Event* event = events_.find(hash);
  if (event == nullptr) return {};
  Owned taken = events_.extract(*event, hash);
  return {std::move(taken), events_.find(hash) != nullptr};
}

std::size_t Backlog::size() const {
  const std::lock_guard lock(mutex_);
  return events_.size();
}

}  // namespace reconq::detail::cache
