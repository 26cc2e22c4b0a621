// Shows whether a part of the engine has freed its slab blocks.
#pragma once

#include <cstddef>

#include "memory/slab_allocator.hpp"

namespace reconq::detail {

/// Gives back all that is free, and returns the size of the chunks that still have a block in use.
inline std::size_t bytes_in_use(SlabCache& cache) {
  cache.flush();
  for (SlabAllocator::Trim pass; cache.slabs().trim(pass);) {
  }
  return cache.slabs().bytes_held();
}

}  // namespace reconq::detail
