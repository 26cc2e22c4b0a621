#include "dispatcher/state.hpp"

#include <chrono>
#include <utility>

#include <reconq/detail/log.hpp>

namespace reconq::detail::dispatch {
namespace {

// Counting the objects reads a cache line that adding threads write, so it is done only once in
// this many units of work.
constexpr std::uint64_t kWorkPerCensus = 32;

constinit thread_local std::size_t callbacks_entered = 0;

}  // namespace

State::State(const DispatcherOptions& options, EntryType entry_type)
    : types(options.relevance),
      clock(options.clock, 1),
      max_retries(options.max_retries),
      log_source(options.name.empty() ? "dispatcher" : options.name),
      max_objects_(options.max_objects),
      entry_type_(entry_type) {}

bool State::advance(Stage stage) noexcept {
  std::unique_lock lock(mutex);
  const bool moves = this->stage() < stage;
  // seq_cst: see end_send().
  if (moves) stage_.store(stage, std::memory_order_seq_cst);
  lock.unlock();
  changed.notify_all();
  for (Shard& shard : table.shards()) {
    const std::unique_lock passed = shard.lock();
  }
  return moves;
}

EntryPtr State::erase_if_unused(Shard& shard, Entry& entry) noexcept {
  if (entry.held || entry.awaited || entry.has_call()) return own(nullptr);
  shard.erase(entry);
  objects_.lower();
  return own(&entry);
}

void State::end_work() noexcept {
  if (work_.falls() % kWorkPerCensus == 0) {
    const std::size_t objects = objects_.read();
    trimmer_.grew_to(objects);
    trimmer_.trim_if_shrunk(objects);
  }
  work_.lower();
  // seq_cst, with sleep(): this sees the sleeper, or the sleeper sees this fall.
  if (sleepers_.load(std::memory_order_seq_cst) == 0 || !idle()) return;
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
  sleepers_.fetch_add(1, std::memory_order_seq_cst);  // See end_work().
  if (!idle()) {
    changed.wait_until(lock,
                       std::chrono::steady_clock::time_point(std::chrono::nanoseconds(deadline)));
  }
  sleepers_.fetch_sub(1, std::memory_order_relaxed);  // A late one only costs a notify.
  return true;
}

void State::end_send() noexcept {
  // seq_cst, with advance() and wait_for_sends(): this sees the cancel, or the waiter sees this.
  if (sends_.fetch_sub(1, std::memory_order_seq_cst) != 1 || stage() != Stage::cancelled) return;
  const std::lock_guard lock(mutex);
  changed.notify_all();
}

void State::wait_for_sends() noexcept {
  std::unique_lock lock(mutex);
  // seq_cst: see end_send().
  changed.wait(lock, [this] { return sends_.load(std::memory_order_seq_cst) == 0; });
}

void State::deliver(CallRef call, CallStatus status, const KeyText& key) noexcept {
  CallType& type = *call->type;
  if (status == CallStatus::overwritten) type.overwritten.fetch_add(1, std::memory_order_relaxed);
  if (status == CallStatus::skipped) type.skipped.fetch_add(1, std::memory_order_relaxed);
  const std::unique_ptr<Callback> callback = std::move(call->pending.callback);
  CallOutcome outcome{.status = status,
                      .error = std::exchange(call->pending.error, nullptr),
                      .attempts = call->pending.attempts};
  call.reset();
  if (!callback) {
    if (status != CallStatus::failed) return;
    if (!outcome.error && cancel_requested.load(std::memory_order_relaxed)) return;
    log_call(LogLevel::error, type, key, outcome.attempts == 0 ? "was refused" : "failed",
             outcome.attempts, outcome.error);
    return;
  }
  ++callbacks_entered;
  try {
    callback->invoke(std::move(outcome));
  } catch (...) {
    report_exception(type, key, "has a callback that threw", std::current_exception());
  }
  --callbacks_entered;
}

void State::dismiss(CallRef calls, CallStatus status, const KeyText& key) noexcept {
  while (calls) {
    CallRef call = std::move(calls);
    calls = std::move(call->pending.next);
    const bool has_failed = call->pending.attempts != 0;
    deliver(std::move(call), has_failed ? CallStatus::failed : status, key);
    end_work();
  }
}

void State::log_call(LogLevel level, const CallType& type, const KeyText& key,
                     std::string_view what, std::uint32_t attempts,
                     const std::exception_ptr& error) const noexcept {
  try {
    std::string message = "the \"";
    message.append(type.name).append("\" call ").append(what);
    if (attempts != 0) message.append(" on attempt ").append(std::to_string(attempts));
    if (error) message.append(": ").append(message_of(error));
    log(level, log_source, key(), message);
  } catch (...) {
    log(level, log_source, {}, what);
  }
}

void State::report_exception(const CallType& type, const KeyText& key, std::string_view what,
                             const std::exception_ptr& error) noexcept {
  exceptions_.fetch_add(1, std::memory_order_relaxed);
  log_call(LogLevel::error, type, key, what, 0, error);
}

std::size_t State::callback_depth() noexcept { return callbacks_entered; }

DispatcherStats State::stats() const {
  DispatcherStats stats{.objects = objects_.read(),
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
