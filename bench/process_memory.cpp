#include "process_memory.hpp"

#include <malloc.h>

#include <fstream>
#include <stdexcept>

// Null unless jemalloc is in the process.
extern "C" [[gnu::weak]] int mallctl(const char* name, void* old_value, std::size_t* old_size,
                                     void* new_value, std::size_t new_size);

namespace reconq::bench {
namespace {

// Unlike statm, smaps_rollup walks the page tables, so it is exact.
double resident_bytes() {
  std::ifstream file("/proc/self/smaps_rollup");
  for (std::string word; file >> word;) {
    double kilobytes = 0;
    if (word == "Rss:" && file >> kilobytes) return kilobytes * 1024;
  }
  throw std::runtime_error("cannot read Rss from /proc/self/smaps_rollup");
}

double resident_bytes_after_release() {
  if (mallctl == nullptr) {
    malloc_trim(0);
  } else if (mallctl("arena.4096.purge", nullptr, nullptr, nullptr, 0) != 0) {  // 4096: all arenas
    throw std::runtime_error("jemalloc refused to purge its arenas");
  }
  return resident_bytes();
}

}  // namespace

std::string allocator_name() { return mallctl == nullptr ? "glibc" : "jemalloc"; }

MemoryGauge::MemoryGauge(std::size_t keys)
    : keys_(static_cast<double>(keys)), baseline_(resident_bytes_after_release()) {}

double MemoryGauge::bytes() const { return resident_bytes() - baseline_; }

double MemoryGauge::bytes_per_key() const { return bytes() / keys_; }

}  // namespace reconq::bench
