#include "machine/arena.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <string>

#include "machine/shadow.hpp"

namespace reconq::explore {
namespace {

// First the stacks, then the heap, and then the mappings.
constexpr std::size_t kStackBytes = std::size_t{256} << 10U;
constexpr std::size_t kHeapStart = kMaxThreads * kStackBytes;
constexpr std::size_t kMappingsStart = kArenaBytes / 4;

struct Usage {
  std::size_t heap_end = kHeapStart;
  std::size_t mappings_end = kMappingsStart;
  std::size_t blocks = 0;
  std::size_t mapped_bytes = 0;
} usage;

constexpr std::size_t round_up(std::size_t size, std::size_t unit) {
  return (size + unit - 1) / unit * unit;
}

std::byte* base() {
  static std::byte* const memory = [] {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    void* const wanted = reinterpret_cast<void*>(kArenaBase);
    void* mapping =
        mmap(wanted, kArenaBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping != wanted) fail("the arena's addresses are taken");
    return static_cast<std::byte*>(mapping);
  }();
  return memory;
}

std::size_t& size_of(void* block) { return static_cast<std::size_t*>(block)[-1]; }

}  // namespace

void reset_arena() {
  usage = {};
  reset_shadow();
}

void check_for_leaks() {
  if (usage.blocks == 0 && usage.mapped_bytes == 0) return;
  fail("leak of " + std::to_string(usage.blocks) + " blocks and " +
       std::to_string(usage.mapped_bytes) + " mapped bytes");
}

std::span<std::byte> stack_of(ThreadId thread) {
  return {base() + thread * kStackBytes, kStackBytes};
}

void* allocate(std::size_t bytes, std::size_t alignment) {
  constexpr std::size_t kHeader = 16;
  const std::size_t start = round_up(usage.heap_end + kHeader, std::max(alignment, kHeader));
  bytes = round_up(bytes, sizeof(std::uint64_t));
  usage.heap_end = start + bytes;
  if (usage.heap_end > kMappingsStart) fail("the guest has used up its heap");
  ++usage.blocks;
  std::byte* block = base() + start;
  mark_free(block - kHeader, kHeader, 0);
  size_of(block) = bytes;
  return block;
}

void deallocate(void* block, Site site) {
  touch(block, size_of(block) == 0 ? 0 : 1, Touch::write, site);  // Finds a double free.
  mark_free(block, size_of(block), site);
  --usage.blocks;
}

void* map_pages(std::size_t bytes) {
  bytes = round_up(bytes, kPageBytes);
  std::byte* memory = base() + usage.mappings_end;
  usage.mappings_end += bytes;
  if (usage.mappings_end > kArenaBytes) fail("the guest has used up its address space");
  usage.mapped_bytes += bytes;
  return memory;
}

void unmap_pages(void* memory, std::size_t bytes, Site site) {
  bytes = round_up(bytes, kPageBytes);
  mark_unmapped(memory, bytes, site);
  usage.mapped_bytes -= bytes;
}

}  // namespace reconq::explore
