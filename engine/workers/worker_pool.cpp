#include "workers/worker_pool.hpp"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_scheduler_observer.h>

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <string>

#include "queue/start_thread.hpp"
#include "timer/require.hpp"

namespace reconq::detail {
namespace {

constexpr std::size_t kMaxWorkers = 4096;

// A number and not an address, because TBB does not report an exit once the observer is gone.
constinit thread_local std::uint64_t helped_pool = 0;

}  // namespace

class HelperMarker final : public tbb::task_scheduler_observer {
 public:
  HelperMarker(tbb::task_arena& arena, std::uint64_t pool)
      : task_scheduler_observer(arena), pool_(pool) {
    observe(true);
  }
  ~HelperMarker() override { observe(false); }

  void on_scheduler_entry(bool is_helper) override {
    if (is_helper) helped_pool = pool_;
  }
  void on_scheduler_exit(bool is_helper) override {
    if (is_helper) helped_pool = 0;
  }

 private:
  std::uint64_t pool_;
};

struct WorkerPool::Arena {
  Arena(std::size_t workers, std::size_t helpers, std::uint64_t pool)
      : tbb_arena(static_cast<int>(workers + helpers), static_cast<unsigned>(workers)) {
    tbb_arena.initialize();
    if (helpers != 0) marker.emplace(tbb_arena, pool);
  }

  /// Holds each worker back until it is known whether all of them could start.
  bool await_verdict() {
    std::unique_lock lock(mutex);
    decided.wait(lock, [this] { return go.has_value(); });
    return go == true;
  }

  void decide(bool verdict) {
    const std::lock_guard lock(mutex);
    go = verdict;
    decided.notify_all();
  }

  tbb::task_arena tbb_arena;
  std::optional<HelperMarker> marker;
  std::mutex mutex;
  std::condition_variable decided;
  std::optional<bool> go;
};

WorkerPool::WorkerPool(const ControllerOptions& options)
    : options_(options), id_(random_seed() | 1U) {
  require(options.workers >= 1 && options.workers <= kMaxWorkers,
          "ControllerOptions::workers must be from 1 to 4096");
  require(options.max_workers == 0 ||
              (options.max_workers >= options.workers && options.max_workers <= kMaxWorkers),
          "ControllerOptions::max_workers must be 0, or from workers to 4096");
  require(options.arena_helpers <= kMaxWorkers,
          "ControllerOptions::arena_helpers must be at most 4096");
}

WorkerPool::~WorkerPool() { join(); }

void WorkerPool::start(const std::function<void()>& loop) {
  // TBB writes a warning to stderr if it is asked for more threads than it may start.
  const std::size_t tbb_threads =
      tbb::global_control::active_value(tbb::global_control::max_allowed_parallelism) - 1;
  arena_ = std::make_unique<Arena>(std::max(options_.workers, options_.max_workers),
                                   std::min(options_.arena_helpers, tbb_threads), id_);
  const std::string name = options_.name.empty() ? "reconq-worker" : options_.name;
  const auto body = [arena = arena_.get(), loop] {
    if (!arena->await_verdict()) return;
    // Isolated, so that a worker waiting in a parallel_for never picks up another key's tasks.
    arena->tbb_arena.execute([&] { tbb::this_task_arena::isolate(loop); });
  };
  try {
    threads_.reserve(options_.workers);
    for (std::size_t index = 0; index < options_.workers; ++index) {
      threads_.push_back(
          start_thread(name, options_.queue.on_thread_start, ThreadRole::worker, index, body));
    }
  } catch (...) {
    arena_->decide(false);
    join();
    throw;
  }
  arena_->decide(true);
}

bool WorkerPool::on_helper() const noexcept { return helped_pool == id_; }

void WorkerPool::join() noexcept {
  for (std::thread& thread : threads_) thread.join();
  threads_.clear();
}

}  // namespace reconq::detail
