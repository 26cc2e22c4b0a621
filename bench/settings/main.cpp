// reconq-settings-bench: what each setting of docs/low-latency.md does.
#include <sched.h>
#include <sys/mman.h>

#include <cerrno>
#include <chrono>
#include <cstddef>
#include <stop_token>
#include <string>
#include <system_error>
#include <thread>
#include <vector>

#include "add_tail_workload.hpp"
#include "inputs.hpp"
#include "loop_subjects.hpp"
#include "reconq_subject.hpp"
#include "rows.hpp"
#include "threads.hpp"
#include "wake_workload.hpp"

namespace reconq::bench {
namespace {

using namespace std::chrono_literals;

void check(int result, const char* call) {
  if (result != 0) throw std::system_error(errno, std::generic_category(), call);
}

/// Takes the last core from this thread and those that it starts, and returns that core.
cpu_set_t set_a_core_aside() {
  cpu_set_t others;
  check(sched_getaffinity(0, sizeof others, &others), "sched_getaffinity");
  std::size_t last = CPU_SETSIZE - 1;
  while (!CPU_ISSET(last, &others)) --last;
  CPU_CLR(last, &others);
  check(sched_setaffinity(0, sizeof others, &others), "sched_setaffinity");
  cpu_set_t aside{};
  CPU_SET(last, &aside);
  return aside;
}

struct Settings {
  bool spins = false;
  bool has_own_core = false;
  bool is_real_time = false;
};

struct Configured {
  static inline QueueOptions options;

  template <class Key>
  static ControllerPool<Key> make_pool(std::size_t /*keys*/, std::size_t workers, auto visit) {
    return {workers, visit, options};
  }
};

/// The wake workload, beside `busy` threads that never sleep.
template <class Subject>
Measurement wake_beside(std::size_t busy) {
  std::vector<std::jthread> threads(busy);
  for (std::jthread& thread : threads) {
    thread = std::jthread([](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
      }
    });
  }
  return wake<Subject, IntegerKeys>();
}

Measurement wake_with(Settings settings, std::size_t busy) {
  const cpu_set_t core = settings.has_own_core ? set_a_core_aside() : cpu_set_t{};
  Configured::options.spin = settings.spins ? 1s : 0s;
  Configured::options.on_thread_start = [settings, core](ThreadRole role, std::size_t) {
    if (role != ThreadRole::worker) return;
    if (settings.has_own_core) check(sched_setaffinity(0, sizeof core, &core), "sched_setaffinity");
    const sched_param lowest{.sched_priority = 1};
    if (settings.is_real_time) check(sched_setscheduler(0, SCHED_FIFO, &lowest), "SCHED_FIFO");
  };
  return wake_beside<Configured>(busy);
}

void add_wake_rows(const std::string& load, std::size_t busy) {
  const auto add = [&](const char* name, Settings settings) {
    add_row(name, load, [settings, busy] { return wake_with(settings, busy); });
  };
  add("default", {});
  add("spin", {.spins = true});
  add("own-core", {.has_own_core = true});
  add("spin-own-core", {.spins = true, .has_own_core = true});
  add("real-time", {.is_real_time = true});
  add_row("event-loop", load, [busy] { return wake_beside<OnLoop<CallersLoop>>(busy); });
}

/// `lock` is 0, or the flags of mlockall.
void add_growth_row(const char* name, std::size_t expected_keys, int lock) {
  add_row(name, "adds", [expected_keys, lock] {
    if (lock != 0) check(mlockall(lock), "mlockall");
    return add_tail<IntegerKeys>(kKeyCount, {.expected_keys = expected_keys});
  });
}

}  // namespace
}  // namespace reconq::bench

int main(int argc, char** argv) {
  using namespace reconq::bench;
  add_wake_rows("idle", 0);
  add_wake_rows("busy", usable_cores());
  add_growth_row("default", 0, 0);
  add_growth_row("expected-keys", kKeyCount, 0);
  add_growth_row("mlockall", 0, MCL_CURRENT | MCL_FUTURE);
  add_growth_row("mlockall-on-fault", 0, MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT);
  return run_rows(argc, argv);
}
