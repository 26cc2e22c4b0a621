// The C++20 memory model, run one step at a time.
//
// A load may read an older store whenever happens-before, coherence and the seq_cst order allow
// it, and only a release that is acquired orders anything. The standard allows more. Here, a load
// reads no store that comes later in the schedule, nor one that is more than three stores old. The
// stores to one location, and all seq_cst accesses, take effect in the order that they ran. A
// failed CAS reads the latest store, and so does a thread that spins.
//
// Two things go beyond the standard, as processors do. A 16-byte swap changes two locations in one
// step. And what a thread wrote before a publishing fence (see Record::confirm) is visible to any
// thread that later makes such a swap.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "machine/report.hpp"

namespace reconq::explore {

struct AtomicAccess {
  void* address;
  std::size_t bytes;
  std::memory_order order;
  Site site;
};

/// Also undoes what the guest stored in static atomics.
void reset_atomics();

std::uint64_t load(const AtomicAccess& access);
void store(const AtomicAccess& access, std::uint64_t value);
/// Returns the old value.
std::uint64_t update(const AtomicAccess& access,
                     std::uint64_t (*change)(std::uint64_t, std::uint64_t), std::uint64_t operand);
bool compare_exchange(AtomicAccess access, std::uint64_t& seen, std::uint64_t value,
                      std::memory_order failure, bool weak);
/// Two neighbouring words, in the order of their addresses.
using Words = std::array<std::uint64_t, 2>;
/// A seq_cst compare-and-swap of both, and then a seq_cst fence. Returns the old values.
Words swap_pair(void* address, Words expected, Words desired, Site site);
void fence(std::memory_order order);

/// No later load reads a store that has been overwritten by now. It orders nothing.
void let_stores_settle();
/// In this execution. Without any, it is sequentially consistent.
[[nodiscard]] std::uint64_t stale_loads();

}  // namespace reconq::explore
