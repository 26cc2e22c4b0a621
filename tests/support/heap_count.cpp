// Counts allocations by standing in front of glibc's allocator.
#include "support/heap_count.hpp"

#include <cerrno>
#include <cstddef>

namespace {
thread_local std::uint64_t allocations = 0;
}

std::uint64_t reconq::test::heap_allocations() noexcept { return allocations; }

#if !RECONQ_SANITIZED
extern "C" {

// The labels bind these to the names under which glibc exports its own allocator.
void* glibc_malloc(std::size_t size) __asm__("__libc_malloc");
void* glibc_calloc(std::size_t count, std::size_t size) __asm__("__libc_calloc");
void* glibc_realloc(void* block, std::size_t size) __asm__("__libc_realloc");
void* glibc_memalign(std::size_t alignment, std::size_t size) __asm__("__libc_memalign");

void* malloc(std::size_t size) noexcept {
  ++allocations;
  return glibc_malloc(size);
}

void* calloc(std::size_t count, std::size_t size) noexcept {
  ++allocations;
  return glibc_calloc(count, size);
}

void* realloc(void* block, std::size_t size) noexcept {
  ++allocations;
  return glibc_realloc(block, size);
}

void* aligned_alloc(std::size_t alignment, std::size_t size) noexcept {
  ++allocations;
  return glibc_memalign(alignment, size);
}

int posix_memalign(void** block, std::size_t alignment, std::size_t size) noexcept {
  *block = aligned_alloc(alignment, size);
  return *block == nullptr ? ENOMEM : 0;
}
}
#endif
