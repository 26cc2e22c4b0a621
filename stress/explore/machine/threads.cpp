#include "machine/threads.hpp"

#include <algorithm>
#include <bit>
#include <string>
#include <utility>
#include <vector>

#include "machine/arena.hpp"
#include "machine/fiber.hpp"
#include "machine/mode.hpp"
#include "machine/report.hpp"

namespace reconq::explore {
namespace {

constexpr std::uint64_t kMaxSteps = 400'000;
/// A thread that has spun this often, with nothing written meanwhile, is waiting for another.
constexpr unsigned kMaxIdleSpins = 20;

struct Thread {
  std::function<void()> body;
  std::vector<std::pair<void (*)(void*), void*>> exit_hooks;
  Wait wait = Wait::nothing;
  const void* object = nullptr;
  Nanos deadline = kForever;
  std::uint64_t waiting_since = 0;
  std::uint64_t steps = 0;
  unsigned idle_spins = 0;
  bool timed_out = false;
};

struct Scheduler {
  std::array<Thread, kMaxThreads> threads;
  ThreadId made = 0;
  ThreadSet awake = 0;
  ThreadSet spinners = 0;
  ThreadSet frozen = 0;
  std::optional<Freeze> freeze;
  Nanos time = kOrigin;
  std::uint64_t steps = 0;
  std::uint64_t other_steps = 0;
  std::uint64_t waits = 0;
} state;

std::array<Fiber, kMaxThreads> fibers;
Fiber real_thread;

ThreadId lowest(ThreadSet set) { return static_cast<ThreadId>(std::countr_zero(set)); }

void rouse(ThreadId id) {
  state.threads[id].wait = Wait::nothing;
  state.threads[id].deadline = kForever;
  state.awake |= 1U << id;
}

ThreadSet restless_spinners() {
  ThreadSet fewest = 0;
  unsigned spins = kMaxIdleSpins;
  for (ThreadId id = 0; id < state.made; ++id) {
    const Thread& thread = state.threads[id];
    if (thread.wait != Wait::spin || thread.idle_spins >= spins) continue;
    spins = thread.idle_spins;
    fewest = 1U << id;
  }
  return fewest;
}

[[noreturn]] void fail_with_deadlock() {
  constexpr std::array kNames{"nothing",  "the start",     "rest",  "a futex", "a lock",
                              "a signal", "another's end", "a nap", "a change"};
  std::string what = "deadlock:";
  for (ThreadId id = 0; id < state.made; ++id) {
    if (waits_for(id) == Wait::ended) continue;
    what += " T" + std::to_string(id) + " waits for " +
            kNames.at(static_cast<std::size_t>(waits_for(id))) + ".";
  }
  fail(what);
}

ThreadSet find_runnable() {
  while ((state.awake & ~state.frozen) == 0) {
    if (const ThreadSet spinner = restless_spinners(); spinner != 0) {
      rouse(lowest(spinner));
    } else if (waits_for(kMainThread) == Wait::rest) {
      rouse(kMainThread);
    } else if (next_deadline() != kForever) {
      advance_time(next_deadline() - now());
    } else {
      fail_with_deadlock();
    }
  }
  return state.awake & ~state.frozen;
}

void take_turns(const void* address, bool writes, bool is_pair) {
  const ThreadSet runnable = find_runnable();
  const ThreadId next =
      exploring ? active_chooser->next({current, runnable,
                                        reinterpret_cast<std::uintptr_t>(address), writes, is_pair})
                : lowest(runnable);
  if (next != current) fibers[std::exchange(current, next)].switch_to(fibers[next]);
}

void begin_thread() {
  Thread& self = state.threads[current];
  self.body();
  while (!self.exit_hooks.empty()) {
    const auto [function, argument] = self.exit_hooks.back();
    self.exit_hooks.pop_back();
    const AsGuest guest;
    function(argument);
  }
  self.wait = Wait::ended;
  wake(Wait::join, &self);
  const auto ended = [](const Thread& thread) { return thread.wait == Wait::ended; };
  if (std::all_of(state.threads.begin(), state.threads.begin() + state.made, ended)) {
    fibers[current].switch_to(real_thread);
  }
  block(Wait::ended, nullptr);
}

}  // namespace

std::uint64_t run_threads(const std::function<void()>& main, std::optional<Freeze> freeze) {
  state = {};
  state.freeze = freeze;
  views = {};
  current = kMainThread;
  real_thread.switch_to(fibers[spawn(main)]);
  return state.steps;
}

ThreadId spawn(std::function<void()> body) {
  if (state.made == kMaxThreads) fail("the script makes too many threads");
  const ThreadId id = state.made++;
  state.threads[id].body = std::move(body);
  views[id].clock = views[current].clock;
  ++views[id].clock.of[id];
  ++views[current].clock.of[current];
  fibers[id].prepare(stack_of(id), &begin_thread);
  rouse(id);
  return id;
}

void join(ThreadId thread) {
  step();
  if (waits_for(thread) != Wait::ended) block(Wait::join, &state.threads[thread]);
  views[current].clock.join(views[thread].clock);
}

ThreadId threads_made() { return state.made; }

Wait waits_for(ThreadId thread) { return state.threads[thread].wait; }

void at_exit(void (*function)(void*), void* argument) {
  state.threads[current].exit_hooks.emplace_back(function, argument);
}

void step(const void* address, bool writes, bool is_pair) {
  if (++(exploring ? state.steps : state.other_steps) > kMaxSteps)
    fail("livelock: T" + std::to_string(current) + " makes no progress");
  views[current].publishing = false;
  if (!exploring) return;
  const std::uint64_t own_steps = state.threads[current].steps++;
  if (state.freeze && state.freeze->thread == current && state.freeze->step == own_steps) {
    if (tracing) trace(current, "freezes");
    state.frozen = 1U << current;
  }
  take_turns(address, writes, is_pair);
}

void note_write() {
  for (; state.spinners != 0; state.spinners &= state.spinners - 1) {
    const ThreadId id = lowest(state.spinners);
    state.threads[id].idle_spins = 0;
    views[id].spinning = false;
    if (waits_for(id) == Wait::spin) rouse(id);
  }
}

void spin() {
  ++state.threads[current].idle_spins;
  views[current].spinning = true;
  state.spinners |= 1U << current;
  block(Wait::spin, nullptr);
}

bool block(Wait reason, const void* object, Nanos deadline) {
  if (deadline <= now()) return false;
  Thread& self = state.threads[current];
  self.wait = reason;
  self.object = object;
  self.deadline = deadline;
  self.waiting_since = ++state.waits;
  self.timed_out = false;
  state.awake &= ~(1U << current);
  take_turns(nullptr, false, false);
  return !self.timed_out;
}

void wake(Wait reason, const void* object, std::size_t count) {
  std::vector<ThreadId> waiters;
  for (ThreadId id = 0; id < state.made; ++id) {
    if (waits_for(id) == reason && state.threads[id].object == object) waiters.push_back(id);
  }
  if (count < waiters.size()) {
    std::ranges::sort(waiters, {}, [](ThreadId id) { return state.threads[id].waiting_since; });
    const auto options = static_cast<unsigned>(waiters.size() - count + 1);
    const unsigned passed = exploring ? active_chooser->deviate(Oddity::later_waiter, options) : 0;
    waiters.erase(waiters.begin(), waiters.begin() + passed);
    waiters.resize(count);
  }
  for (const ThreadId id : waiters) rouse(id);
}

Nanos now() { return state.time; }

void advance_time(Nanos step) {
  state.time += step;
  note_write();
  for (ThreadId id = 0; id < state.made; ++id) {
    if (state.threads[id].deadline > state.time) continue;
    state.threads[id].timed_out = true;
    rouse(id);
  }
}

Nanos next_deadline() {
  return std::ranges::min_element(state.threads, {}, &Thread::deadline)->deadline;
}

void wait_for_rest() {
  block(Wait::rest, nullptr);
  View& view = views[current];
  for (ThreadId id = 0; id < state.made; ++id) {
    (exploring ? view.borrowed : view.clock).join(views[id].clock);
    ++views[id].clock.of[id];
  }
  if (exploring) active_chooser->rested();
}

std::optional<ThreadId> frozen_thread() {
  return state.frozen == 0 ? std::nullopt : std::optional(lowest(state.frozen));
}

void thaw() {
  state.frozen = 0;
  state.freeze.reset();
}

}  // namespace reconq::explore
