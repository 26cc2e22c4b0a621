#include "controller/runs.hpp"

#include <algorithm>
#include <utility>

namespace reconq::detail {
namespace {

constexpr std::size_t kDefaultAsyncRuns = 1024;

std::size_t default_room(const Reconciler& reconciler, const ControllerOptions& options) noexcept {
  if (reconciler.kind() != Reconciler::Kind::batch) return kDefaultAsyncRuns;
  const std::size_t workers = std::max(options.workers, options.max_workers);
  return std::max(kDefaultAsyncRuns, 2 * workers * options.batch.max_size);
}

}  // namespace

Runs::Runs(Engine& shared_engine, Reconciler& user_code, const ControllerOptions& options,
           std::stop_token shutdown)
    : engine(shared_engine),
      reconciler(user_code),
      reporter(shared_engine, user_code, options),
      most_async_runs(options.max_async_runs.value_or(default_room(user_code, options))),
      batch_size(user_code.kind() == Reconciler::Kind::batch ? options.batch.max_size : 1),
      linger(options.batch.linger.nanoseconds().count()),
      active_runs(shared_engine, options.timeout, std::move(shutdown)),
      room_(most_async_runs) {
  engine.wakeup.has_lingering_batches = linger != 0;
  if (options.max_retries) engine.times.keep_backoff_ends(engine.index.records);
}

std::size_t Runs::reserve(std::size_t most, const Consumer* worker) noexcept {
  std::unique_lock lock(mutex_);
  if (worker != nullptr) has_room_.wait(lock, [&] { return room_ != 0 || worker->off_duty(); });
  ran_out_ = room_ == 0 && worker == nullptr;
  const std::size_t taken = std::min(most, room_);
  room_ -= taken;
  return taken;
}

void Runs::unreserve(std::size_t count) noexcept {
  const std::lock_guard lock(mutex_);
  room_ += count;
  if (count == 1) {
    has_room_.notify_one();
  } else {
    has_room_.notify_all();
  }
  if (!std::exchange(ran_out_, false)) return;
  if (engine.wakeup.loop != nullptr) return engine.wakeup.signal_loop();
  if (linger != 0) engine.wakeup.consumers.notify_sleepers();
}

void Runs::wake_workers() noexcept {
  engine.wakeup.consumers.notify_sleepers();
  const std::lock_guard lock(mutex_);
  has_room_.notify_all();
}

bool Runs::enter_hooks() noexcept {
  const std::lock_guard lock(mutex_);
  if (!closed_) ++in_hooks_;
  return !closed_;
}

void Runs::leave_hooks() noexcept {
  const std::lock_guard lock(mutex_);
  if (--in_hooks_ == 0 && closed_) hooks_done_.notify_all();
}

void Runs::close() noexcept {
  std::unique_lock lock(mutex_);
  closed_ = true;
  hooks_done_.wait(lock, [this] { return in_hooks_ == 0; });
}

}  // namespace reconq::detail
