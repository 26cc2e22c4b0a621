#include "memory/malloc_trimmer.hpp"

#include <malloc.h>

// Null unless jemalloc is in the process.
extern "C" [[gnu::weak, gnu::visibility("default")]] int mallctl(const char* name, void* old_value,
                                                                 std::size_t* old_size,
                                                                 void* new_value,
                                                                 std::size_t new_size);

namespace reconq::detail {

void MallocTrimmer::trim() noexcept {
  // 4096 stands for every arena.
  if (mallctl != nullptr) mallctl("arena.4096.purge", nullptr, nullptr, nullptr, 0);
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

}  // namespace reconq::detail
