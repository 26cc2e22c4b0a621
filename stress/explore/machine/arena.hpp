// All of the guest's memory, at the same addresses in every execution.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "machine/report.hpp"
#include "machine/vector_clock.hpp"

namespace reconq::explore {

inline constexpr std::uintptr_t kArenaBase = 0x2000'0000'0000;
inline constexpr std::size_t kArenaBytes = std::size_t{64} << 20U;
inline constexpr std::size_t kPageBytes = 4096;

[[gnu::always_inline]] inline bool in_arena(const void* address) noexcept {
  return reinterpret_cast<std::uintptr_t>(address) - kArenaBase < kArenaBytes;
}

void reset_arena();
void check_for_leaks();
[[nodiscard]] std::span<std::byte> stack_of(ThreadId thread);

/// No address is used twice in one execution.
void* allocate(std::size_t bytes, std::size_t alignment);
void deallocate(void* block, Site site);
void* map_pages(std::size_t bytes);
void unmap_pages(void* memory, std::size_t bytes, Site site);

}  // namespace reconq::explore
