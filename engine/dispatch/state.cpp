#include "dispatch/state.hpp"

#include <chrono>

namespace reconq::detail::dispatch {

void put_waiting(Entry& entry, Owed&& call) noexcept {
  call.call->type->pending.raise();
  entry.waiting = std::move(call);
}

Owed take_waiting(Entry& entry) noexcept {
  if (entry.waiting.call) entry.waiting.call->type->pending.lower();
  return std::move(entry.waiting);
}

State::State(const DispatcherOptions& options, DestroyEntry destroy_entry)
    : types(options.relevance),
      clock(options.clock, 1),
      max_retries(options.max_retries),
      max_objects_(options.max_objects),
      destroy_entry_(destroy_entry) {}

bool State::advance(Stage stage) noexcept {
  std::unique_lock lock(mutex);
  const bool moves = this->stage() < stage;
  // Relaxed: see stage().
  if (moves) stage_.store(stage, std::memory_order_relaxed);
  lock.unlock();
  changed.notify_all();
  for (Shard& shard : table.shards()) {
    const std::lock_guard passed(shard.mutex);
  }
  return moves;
}

bool State::admit_object() noexcept {
  std::size_t seen = objects_.load(std::memory_order_relaxed);
  do {  // Repeats if another object has come or gone.
    if (seen == max_objects_) return false;
  } while (!objects_.compare_exchange_weak(seen, seen + 1, std::memory_order_relaxed,
                                           std::memory_order_relaxed));
  return true;
}

EntryPtr State::erase_if_unused(Shard& shard, Entry& entry) noexcept {
  if (entry.held || entry.newest() != nullptr) return own(nullptr);
  shard.erase(entry);
  count_out_object();
  return own(&entry);
}

void State::end_work() noexcept {
  // Release: pairs with idle(), so a waiter sees what every callback wrote.
  if (work_.fetch_sub(1, std::memory_order_release) != 1) return;
  const std::lock_guard lock(mutex);
  changed.notify_all();
}

bool State::wait_idle(Nanos deadline) noexcept {
  std::unique_lock lock(mutex);
  while (!idle()) {
    if (!sleep(lock, deadline)) return false;
  }
  return true;
}

bool State::sleep(std::unique_lock<std::mutex>& lock, Nanos deadline) noexcept {
  if (seam::now() >= deadline) return false;
  if (deadline == kForever) {
    changed.wait(lock);
  } else {
    changed.wait_until(lock,
                       std::chrono::steady_clock::time_point(std::chrono::nanoseconds(deadline)));
  }
  return true;
}

void State::deliver(Owed call, CallStatus status) noexcept {
  CallType& type = *call.call->type;
  if (status == CallStatus::overwritten) type.overwritten.fetch_add(1, std::memory_order_relaxed);
  if (status == CallStatus::skipped) type.skipped.fetch_add(1, std::memory_order_relaxed);
  call.call.reset();
  const std::unique_ptr<Callback> callback = std::move(call.callback);
  CallOutcome outcome{.status = status, .error = std::move(call.error), .attempts = call.attempts};
  try {
    if (callback) callback->invoke(std::move(outcome));
  } catch (...) {
    count_exception();
  }
}

void State::dismiss(Owed call, CallStatus status) noexcept {
  if (!call.call) return;
  if (call.attempts != 0) status = CallStatus::failed;
  deliver(std::move(call), status);
  end_work();
}

DispatcherStats State::stats() const {
  DispatcherStats stats{.objects = objects_.load(std::memory_order_relaxed),
                        .exceptions = exceptions_.load(std::memory_order_relaxed)};
  for (const CallType* type : types.by_name()) {
    stats.types.push_back({.type = type->name,
                           .pending = type->pending.read(),
                           .executing = type->executing.read(),
                           .successes = type->successes.count(),
                           .errors = type->errors.count(),
                           .overwritten = type->overwritten.load(std::memory_order_relaxed),
                           .skipped = type->skipped.load(std::memory_order_relaxed)});
  }
  return stats;
}

}  // namespace reconq::detail::dispatch
