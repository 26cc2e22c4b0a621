#include "dispatch/closing.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <stdexcept>
#include <utility>

#include <reconq/detail/access.hpp>

#include "workers/inside.hpp"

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
}

bool Closing::may_wait() const noexcept {
  return !InsideCall::of(state_) && !InsideRun::of(Access::core(controller_.queue()).engine());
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

void Closing::cancel() noexcept {
  if (!state_.advance(Stage::cancelled)) return;
  const InsideCall inside(state_);
  try {
    controller_.shutdown(Shutdown::finish_running, Duration());
  } catch (...) {  // NOLINT(bugprone-empty-catch): only its report can fail, which nobody reads.
  }
  for (Shard& shard : state_.table.shards()) sweep(shard);
}

// It allocates nothing. An entry that is in use stays in the table, so its call goes in the batch.
void Closing::sweep(Shard& shard) noexcept {
  std::array<Owed, 64> batch;
  for (std::size_t taken = batch.size(); taken == batch.size();) {
    taken = 0;
    std::unique_lock lock(shard.mutex);
    Entry* unused = shard.extract_if([&](Entry& entry) {
      if (!entry.held && !entry.executing) return true;
      if (entry.waiting.call && taken < batch.size()) batch[taken++] = take_waiting(entry);
      return false;
    });
    lock.unlock();
    for (std::size_t i = 0; i < taken; ++i) state_.dismiss(std::move(batch[i]), CallStatus::closed);
    while (unused != nullptr) {
      Owed call = take_waiting(*state_.own(std::exchange(unused, unused->next)));
      state_.count_out_object();
      state_.dismiss(std::move(call), CallStatus::closed);
    }
  }
}

}  // namespace reconq::detail::dispatch
