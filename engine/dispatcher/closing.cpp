#include "dispatcher/closing.hpp"

#include <algorithm>
#include <cstddef>
#include <stdexcept>
#include <string>
#include <utility>

#include <reconq/detail/access.hpp>
#include <reconq/detail/log.hpp>

#include "controller/reentrancy_guard.hpp"
#include "dispatcher/waiting_calls.hpp"

namespace reconq::detail::dispatch {

void Closing::start() {
  const std::lock_guard lock(start_mutex_);
  if (state_.stage() != Stage::open) return;
  if (started_) throw std::logic_error("reconq: Dispatcher::start: already started");
  controller_.start();
  started_ = true;
}

bool Closing::close(Close mode, Nanos deadline) {
  if (mode == Close::drain) {
    begin_drain();
  } else {
    state_.cancel_requested.store(true, std::memory_order_relaxed);
    cancel();
  }
  if (!may_wait()) {
    drain_elsewhere(deadline);
    return false;
  }
  const bool idle = state_.wait_idle(deadline);
  cancel();
  return idle;
}

void Closing::abort() noexcept {
  cancel();
  if (deputy_.joinable()) deputy_.join();
  const bool waits = may_wait();
  if (waits) state_.wait_for_sends();  // An execute that is still running may finish its handle.
  close_open_calls();
  if (waits) state_.wait_idle(kForever);
}

bool Closing::may_wait() const noexcept {
  return !CallGuard::of(state_) && !RunGuard::of(Access::core(controller_.queue()).engine());
}

void Closing::begin_drain() {
  state_.advance(Stage::draining);
  const std::lock_guard lock(start_mutex_);
  if (started_ || state_.idle() || state_.stage() == Stage::cancelled) return;
  controller_.start();
  started_ = true;
}

void Closing::drain_elsewhere(Nanos deadline) {
  const std::lock_guard lock(state_.mutex);
  if (state_.stage() == Stage::cancelled) return;
  deputy_deadline_ = std::min(deputy_deadline_, deadline);
  state_.changed.notify_all();
  if (deputy_.joinable()) return;
  deputy_ = std::thread([this] {
    std::unique_lock waiting(state_.mutex);
    while (!state_.idle() && state_.stage() != Stage::cancelled &&
           state_.sleep(waiting, deputy_deadline_)) {
    }
    waiting.unlock();
    cancel();
  });
}

void Closing::sweep(const auto& take, const auto& end) noexcept {
  for (Shard& shard : state_.table.shards()) {
    for (Shard::Cursor cursor;;) {
      CallRef calls;
      std::unique_lock lock = shard.lock();
      Entry* const found = shard.find_next(cursor, [&](Entry& entry) {
        calls = take(entry);
        return calls != nullptr;
      });
      if (found == nullptr) break;
      const EntryPtr entry = state_.share(*found);
      const EntryPtr unused = state_.erase_if_unused(shard, *entry);
      lock.unlock();
      end(std::move(calls), state_.key_of(*entry));
    }
  }
}

void Closing::cancel() noexcept {
  if (!state_.advance(Stage::cancelled)) return;
  const CallGuard inside(state_);
  try {
    controller_.shutdown(Shutdown::finish_running, Duration());
  } catch (...) {  // NOLINT(bugprone-empty-catch): only its report can fail, which nobody reads.
  }
  std::size_t lost = 0;
  sweep([](Entry& entry) { return take_waiting_through(entry, nullptr); },
        [&](CallRef calls, const KeyText& key) {
          for (StoredCall* call = calls.get(); call != nullptr; call = call->pending.next.get()) {
            if (!call->pending.callback && call->pending.attempts == 0) ++lost;
          }
          state_.dismiss(std::move(calls), CallStatus::closed, key);
        });
  log_lost(lost, "calls that never executed, as no drain had finished: ");
}

void Closing::close_open_calls() noexcept {
  const CallGuard inside(state_);
  std::size_t lost = 0;
  sweep(
      [](Entry& entry) -> CallRef {
        if (!entry.executing || !entry.executing->kind().async) return nullptr;
        entry.executing->type->executing.lower();
        return std::move(entry.executing);
      },
      [&](CallRef call, const KeyText& key) {
        if (!call->pending.callback) ++lost;
        call->pending.error = nullptr;  // Of an earlier attempt, and logged then.
        state_.deliver(std::move(call), CallStatus::closed, key);
        state_.end_work();
      });
  log_lost(lost, "calls that were still in flight when the dispatcher was destroyed: ");
}

void Closing::log_lost(std::size_t calls, std::string_view what) const noexcept {
  if (calls == 0 || state_.cancel_requested.load(std::memory_order_relaxed)) return;
  try {
    log(LogLevel::warning, state_.log_source, {}, std::string(what) + std::to_string(calls));
  } catch (...) {
    log(LogLevel::warning, state_.log_source, {}, what);
  }
}

}  // namespace reconq::detail::dispatch
