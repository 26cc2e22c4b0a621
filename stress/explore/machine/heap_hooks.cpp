// The guest's allocations come from the arena, and the host's from malloc.
#include <cstdlib>
#include <new>

#include "machine/arena.hpp"
#include "machine/mode.hpp"
#include "machine/threads.hpp"

namespace {

using namespace reconq::explore;

void* obtain(std::size_t bytes, std::align_val_t alignment = std::align_val_t{16}) noexcept {
  const auto unit = static_cast<std::size_t>(alignment);
  if (guest_runs) {
    const AsHost host;
    return allocate(bytes, unit);
  }
  void* block = std::aligned_alloc(unit, (bytes / unit + 1) * unit);
  if (block == nullptr) std::abort();
  return block;
}

bool starves() noexcept { return guest_runs && contains(starved, current); }

void release(void* block, Site site) noexcept {
  if (!in_arena(block)) return std::free(block);
  const AsHost host;
  deallocate(block, site);
}

}  // namespace

// The library's other forms call these.
void* operator new(std::size_t bytes) { return obtain(bytes); }
void* operator new(std::size_t bytes, std::align_val_t alignment) {
  if (starves()) throw std::bad_alloc();
  return obtain(bytes, alignment);
}
void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  return starves() ? nullptr : obtain(bytes);
}
void operator delete(void* block) noexcept { release(block, RECONQ_CALLER); }
void operator delete(void* block, std::size_t /*bytes*/) noexcept { release(block, RECONQ_CALLER); }
void operator delete(void* block, std::align_val_t /*alignment*/) noexcept {
  release(block, RECONQ_CALLER);
}
void operator delete(void* block, std::size_t /*bytes*/, std::align_val_t /*alignment*/) noexcept {
  release(block, RECONQ_CALLER);
}
