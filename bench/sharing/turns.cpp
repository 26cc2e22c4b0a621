#include "turns.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cstdint>
#include <utility>

namespace reconq::sharing {
namespace {
thread_local Turns* my_turns = nullptr;
}  // namespace

Turns::Turns(std::size_t threads)
    : owner_(threads), turn_(threads), called_(threads + 1), jobs_(threads) {
  for (std::size_t i = 0; i < threads; ++i) threads_.emplace_back([this, i] { serve(i); });
}

Turns::~Turns() {
  for (std::size_t i = 0; i < owner_; ++i) run(i, nullptr);
}

void Turns::run(std::size_t thread, std::function<void()> job) {
  if (!in_job(thread)) jobs_[thread] = std::move(job);
  give(thread);
  await(owner_);
}

bool Turns::asleep(std::size_t thread) const { return std::ranges::count(sleepers_, thread) != 0; }

void Turns::sleep() {
  const std::size_t self = turn_;
  sleepers_.push_back(self);
  give(owner_);
  await(self);
}

void Turns::wake(std::size_t count) {
  for (; count != 0 && !sleepers_.empty(); --count) sleepers_.pop_front();
}

void Turns::serve(std::size_t self) {
  my_turns = this;
  for (await(self); in_job(self); await(self)) {
    jobs_[self]();
    jobs_[self] = nullptr;
    give(owner_);
  }
  my_turns = nullptr;
  give(owner_);
}

void Turns::give(std::size_t thread) {
  {
    const std::lock_guard lock(mutex_);
    turn_ = thread;
  }
  called_[thread].notify_one();
}

void Turns::await(std::size_t self) {
  std::unique_lock lock(mutex_);
  called_[self].wait(lock, [&] { return turn_ == self; });
}

// The linker sends the engine's futex calls here. A real wait would keep the turn for ever.
extern "C" long __real_syscall(long number, ...);
extern "C" long __wrap_syscall(long number, void* word, long op, long value, long a, long b,
                               long c) {
  if (number != SYS_futex || my_turns == nullptr) {
    return __real_syscall(number, word, op, value, a, b, c);
  }
  // Nobody ran since the waiter read the word, so there is no need to compare it.
  if (static_cast<int>(op) == FUTEX_WAKE_PRIVATE) {
    my_turns->wake(static_cast<std::uint32_t>(value));
  } else {
    my_turns->sleep();
  }
  return 0;
}

}  // namespace reconq::sharing
