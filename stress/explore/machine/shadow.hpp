// Checks each access to the arena: for a race, by happens-before, and for memory that is free.
#pragma once

#include <cstddef>
#include <cstdint>

#include "machine/report.hpp"

namespace reconq::explore {

enum class Touch : std::uint8_t { read, write, atomic_read, atomic_write };

/// Also zeroes the memory that was used.
void reset_shadow();

/// Ignores what lies outside the arena.
void touch(const void* address, std::size_t bytes, Touch kind, Site site);

/// Freeing counts as a write, and any access then fails until the memory is usable again. Both
/// take whole words.
void mark_free(const void* memory, std::size_t bytes, Site site);
void mark_usable(const void* memory, std::size_t bytes);

/// For whole pages. It counts as a write.
void mark_unmapped(void* memory, std::size_t bytes, Site site);
/// Zeroes whole pages. What is marked free stays so. The rest of a free block is type-stable, and
/// late threads may still use its atomics, so there this counts as an atomic write.
void discard_pages(void* memory, std::size_t bytes, Site site);

/// Whether a plain write has hit this atomic since this was last asked.
bool take_overwritten(const void* address, std::size_t bytes);

}  // namespace reconq::explore
