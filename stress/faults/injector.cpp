#include "injector.hpp"

#include <array>
#include <atomic>
#include <cstddef>

namespace reconq::stress::faults {
namespace {

constexpr std::array kFaultNames{"slab",     "new",        "mmap",       "hash",    "equality",
                                 "key-copy", "reconciler", "hook",       "backoff", "thread-hook",
                                 "thread",   "merged-add", "relocation", "rlimit",  "jump",
                                 "stop",     "interrupt"};
static_assert(kFaultNames.size() == static_cast<std::size_t>(Fault::interrupt) + 1);

Injection armed_injection;
// Its release in arm() pairs with the acquire in is_armed(), and publishes armed_injection.
std::atomic<Faults> armed_faults{0};
// Relaxed: these only count.
std::atomic<std::uint64_t> calls_seen{0};
std::atomic<std::uint64_t> calls_failed{0};
thread_local std::uint64_t own_calls_failed = 0;
std::array<std::atomic<std::uint64_t>, kFaultNames.size()> tallies{};

bool is_armed(Faults faults) noexcept {
  return (armed_faults.load(std::memory_order_acquire) & faults) != 0;
}

}  // namespace

void arm(const Injection& injection) noexcept {
  armed_injection = injection;
  calls_seen.store(0, std::memory_order_relaxed);
  calls_failed.store(0, std::memory_order_relaxed);
  armed_faults.store(injection.faults, std::memory_order_release);
}

// Relaxed: it publishes nothing.
void disarm() noexcept { armed_faults.store(0, std::memory_order_relaxed); }

void mend() noexcept {
  if (struck() != 0) disarm();
}

const Injection& injection() noexcept { return armed_injection; }

std::uint64_t struck() noexcept { return calls_failed.load(std::memory_order_relaxed); }

std::uint64_t struck_this_thread() noexcept { return own_calls_failed; }

bool failing(Faults faults) noexcept {
  return is_armed(faults) && armed_injection.lasting && struck() != 0;
}

bool strikes(Fault fault) noexcept {
  if (!Exposure::exposed() || !is_armed(set_of(fault))) return false;
  const std::uint64_t call = calls_seen.fetch_add(1, std::memory_order_relaxed);
  if (call < armed_injection.healthy) return false;
  if (call > armed_injection.healthy && !armed_injection.lasting) return false;
  calls_failed.fetch_add(1, std::memory_order_relaxed);
  ++own_calls_failed;
  tally(fault);
  return true;
}

void tally(Fault fault, std::uint64_t count) noexcept {
  tallies[static_cast<std::size_t>(fault)].fetch_add(count, std::memory_order_relaxed);
}

std::uint64_t tallied(Fault fault) noexcept {
  return tallies[static_cast<std::size_t>(fault)].load(std::memory_order_relaxed);
}

const char* name_of(Fault fault) noexcept { return kFaultNames[static_cast<std::size_t>(fault)]; }

}  // namespace reconq::stress::faults
