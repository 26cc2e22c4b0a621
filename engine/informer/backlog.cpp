#include "informer/backlog.hpp"

#include <mutex>
#include <utility>

namespace reconq::detail::cache {

Backlog::Posted Backlog::post(const Change& change) {
  using Kind = Change::Kind;
  const Hash hash = events_.hash(change.key);
  Owned outside;  // These two outlive the lock.
  Erased displaced;
  const std::lock_guard lock(mutex_);

  Event* event = events_.find(change.key, hash);
  if (event == nullptr || event->kind == Kind::erase) {
    outside = events_.make(change.key);
    events_.make_room();
    if (event != nullptr) {
      earlier_deletes_.make_room();
      earlier_deletes_.insert(events_.extract(*event, hash), hash);
    }
    event = &events_.insert(std::move(outside), hash);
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
            .waiting = events_.find(hash) != nullptr || earlier_deletes_.find(hash) != nullptr,
            .dropped_initial = outside->flag};
  }

  displaced = std::exchange(event->after, change.after);
  if (change.kind == Kind::erase) {
    event->kind = Kind::erase;
    event->flag = change.flag;
  } else if (event->kind == Kind::update) {
    event->flag = event->flag && change.flag;
  }
  return {.hash = hash, .merged = true};
}

std::size_t Backlog::take(Hash hash, std::vector<Owned>& out) {
  const std::lock_guard lock(mutex_);
  for (KeyTable<Event>* table : {&earlier_deletes_, &events_}) {
    while (Event* event = table->find(hash)) {
      Owned& place = out.emplace_back();
      place = table->extract(*event, hash);
    }
  }
  return events_.size() + earlier_deletes_.size();
}

std::size_t Backlog::size() const {
  const std::lock_guard lock(mutex_);
  return events_.size() + earlier_deletes_.size();
}

}  // namespace reconq::detail::cache
