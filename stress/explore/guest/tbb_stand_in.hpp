// oneTBB's threads and locks cannot run on the machine. With no helpers, an arena only calls its
// function on the same thread, and so does this stand-in.
#pragma once

#include <cstddef>

namespace tbb {

struct task_arena {
  task_arena(int /*slots*/, unsigned /*reserved*/) {}
  void initialize() {}
  void execute(const auto& function) { function(); }
};

namespace this_task_arena {
void isolate(const auto& function) { function(); }
}  // namespace this_task_arena

struct global_control {
  enum parameter { max_allowed_parallelism };
  static std::size_t active_value(parameter /*which*/) { return 1; }
};

struct task_scheduler_observer {
  explicit task_scheduler_observer(task_arena& /*arena*/) {}
  virtual ~task_scheduler_observer() = default;
  void observe(bool /*on*/) {}
  virtual void on_scheduler_entry(bool is_helper) = 0;
  virtual void on_scheduler_exit(bool is_helper) = 0;
};

}  // namespace tbb
