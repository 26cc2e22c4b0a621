// The engine's seam under the machine. Atomics need no wrapper, since the compiler reports them.
#pragma once

#include <atomic>
#include <cstddef>

#define RECONQ_SEAM_WATCHES

namespace reconq::detail {

template <class T>
using Atomic = std::atomic<T>;

namespace seam {
bool admit_allocation() noexcept;
inline void before_wake() noexcept {}
inline void before_pair_swap(const void* /*pair*/) noexcept {}
void before_publishing_fence() noexcept;
inline void note_mapped(std::ptrdiff_t /*bytes*/) noexcept {}
void before_spin() noexcept;
void note_usable(const void* memory, std::size_t bytes, bool usable) noexcept;
}  // namespace seam

}  // namespace reconq::detail
