#include "meter.hpp"

#include <sys/types.h>

#include <cstddef>
#include <stdexcept>

#include <valgrind/callgrind.h>

#include "support/heap_count.hpp"

namespace {
thread_local std::uint64_t mappings = 0;
}

// The linker's --wrap=mmap sends the library's calls here.
extern "C" {
void* real_mmap(void* address, std::size_t bytes, int protection, int flags, int file,
                off_t offset) __asm__("__real_mmap");
void* counted_mmap(void* address, std::size_t bytes, int protection, int flags, int file,
                   off_t offset) __asm__("__wrap_mmap");

void* counted_mmap(void* address, std::size_t bytes, int protection, int flags, int file,
                   off_t offset) {
  ++mappings;
  return real_mmap(address, bytes, protection, flags, file, offset);
}
}

namespace reconq::bench {
namespace {

std::uint64_t allocations_so_far() noexcept { return test::heap_allocations() + mappings; }

}  // namespace

Meter::Meter() {
  const std::uint64_t before = allocations_so_far();
  void* volatile block = ::operator new(1);
  ::operator delete(block);
  if (allocations_so_far() == before) throw std::runtime_error("the count misses operator new");
}

void Meter::start() noexcept {
  allocations_at_start_ = allocations_so_far();
  CALLGRIND_TOGGLE_COLLECT;
}

void Meter::stop() noexcept {
  CALLGRIND_TOGGLE_COLLECT;
  allocations_ += allocations_so_far() - allocations_at_start_;
}

void Meter::dump(const std::string& name) { CALLGRIND_DUMP_STATS_AT(name.c_str()); }

}  // namespace reconq::bench
