#include "controller/worker_pool.hpp"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_scheduler_observer.h>

#include <algorithm>
#include <exception>
#include <future>
#include <optional>
#include <string>

#include "base/require.hpp"
#include "base/start_thread.hpp"

namespace reconq::detail {
namespace {

constexpr std::size_t kMaxWorkers = 4096;

// The pool that this TBB thread is helping. It is an id and not an address, because TBB does not
// report an exit once the observer is gone, so the value may outlive the pool.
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

  tbb::task_arena tbb_arena;
  std::optional<HelperMarker> marker;
  std::size_t last_slot = 0;  // Counted over all arenas, from 1.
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

std::size_t WorkerPool::most_workers() const noexcept {
  return options_.max_workers == 0 ? kMaxWorkers : options_.max_workers;
}

WorkerPool::Arena& WorkerPool::arena_for(std::size_t index, std::size_t workers) {
  for (const std::unique_ptr<Arena>& arena : arenas_) {
    if (index < arena->last_slot) return *arena;
  }
  // An arena cannot grow. Doubling the slots keeps the arenas few.
  const std::size_t slots =
      std::min(std::max({workers, options_.max_workers, 2 * index}), most_workers());
  // TBB writes a warning to stderr if it is asked for more threads than it may start.
  const std::size_t tbb_threads =
      tbb::global_control::active_value(tbb::global_control::max_allowed_parallelism) - 1;
  arenas_.push_back(
      std::make_unique<Arena>(slots - index, std::min(options_.arena_helpers, tbb_threads), id_));
  arenas_.back()->last_slot = slots;
  return *arenas_.back();
}

void WorkerPool::grow(std::size_t workers, const std::function<void()>& loop) {
  const std::size_t before = threads_.size();
  const std::string name = options_.name.empty() ? "reconq-worker" : options_.name;
  // Holds each new worker back until it is known whether all of them could start.
  std::promise<bool> verdict;
  const std::shared_future<bool> go = verdict.get_future().share();
  try {
    threads_.reserve(workers);
    for (std::size_t index = before; index < workers; ++index) {
      // TBB allocates when a thread enters an arena, so a thread counts as started only after that.
      const auto entry = std::make_shared<std::promise<void>>();
      std::future<void> entered = entry->get_future();
      const auto body = [arena = &arena_for(index, workers), entry, go, loop] {
        try {
          arena->tbb_arena.execute([&] {
            entry->set_value();
            // Isolated, so that a worker in a parallel_for never picks up another key's tasks.
            if (go.get()) tbb::this_task_arena::isolate(loop);
          });
        } catch (...) {
          entry->set_exception(std::current_exception());
        }
      };
      threads_.push_back(
          start_thread(name, options_.queue.on_thread_start, ThreadRole::worker, index, body));
      entered.get();
    }
  } catch (...) {
    verdict.set_value(false);
    join_from(before);
    throw;
  }
  verdict.set_value(true);
}

bool WorkerPool::on_helper() const noexcept { return helped_pool == id_; }

void WorkerPool::join_from(std::size_t index) noexcept {
  for (; threads_.size() > index; threads_.pop_back()) threads_.back().join();
}

}  // namespace reconq::detail
