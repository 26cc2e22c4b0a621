// The faults that are injected call by call. They run on the tiny build, where a short life reaches
// the rare paths.
#include <array>

#include "base/test_seam.hpp"
#include "parts.hpp"

int main(int argc, char** argv) {
  using namespace reconq::stress::faults;
  using enum Fault;
  reconq::detail::seam::fail_allocations_if([]() noexcept { return strikes(slab); });
  const std::array parts{Part{"throws", &throw_from_each_call,
                              set_of(hash, equality, copy, reconciler, hook, backoff)},
                         Part{"allocations", &fail_each_allocation, kMemory},
                         Part{"relocations", &fail_while_relocating, set_of(relocation)},
                         Part{"growth", &fail_while_growing, set_of(map)},
                         Part{"batches", &fail_inside_a_batch, set_of(slab, copy)},
                         Part{"merges", &fail_after_a_merge, set_of(merged_add)},
                         Part{"workers", &fail_under_workers,
                              kMemory | set_of(copy, reconciler, hook, thread_hook, thread)}};
  return run_parts(parts, {}, argc, argv);
}
