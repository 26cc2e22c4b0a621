// The parts of the check, and what they run in child processes.
#pragma once

#include <cstdint>
#include <span>

#include "check.hpp"

namespace reconq::stress::faults {

// scripted_life.cpp
void fail_each_allocation(const Settings& settings);
void throw_from_each_call(const Settings& settings);
void fail_while_relocating(const Settings& settings);

// broken_batch.cpp
void fail_inside_a_batch(const Settings& settings);

// growth.cpp
void fail_while_growing(const Settings& settings);

// threaded_life.cpp
void fail_under_workers(const Settings& settings);

// merged_add.cpp
void fail_after_a_merge(const Settings& settings);

// components.cpp
void fail_under_components(const Settings& settings);

// address_space.cpp
void cap_address_space(const Settings& settings);
void fill_under_cap(std::span<const std::uint64_t> numbers);
void start_under_cap(std::span<const std::uint64_t> numbers);

// clock_jumps.cpp
void jump_clocks(const Settings& settings);

// signals.cpp
void stop_and_interrupt(const Settings& settings);
void work_through_signals(std::span<const std::uint64_t> numbers);

}  // namespace reconq::stress::faults
