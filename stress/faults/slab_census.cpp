#include "slab_census.hpp"

#include <cstddef>
#include <string>
#include <vector>

#include "check.hpp"
#include "queue/engine.hpp"

namespace reconq::stress::faults {
namespace {

/// For a failure's message. It does not give back the blocks that it takes.
std::string resident_classes(detail::SlabCache& cache) {
  std::string list;
  for (std::size_t index = 0; index < detail::SizeClass::kCount; ++index) {
    const detail::SizeClass size(index);
    if (size.bytes() > detail::SizeClass::kLargest) continue;
    const std::size_t before = cache.slabs().bytes_held();
    if (cache.allocate(size) == 0 || cache.slabs().bytes_held() != before) continue;
    list += size.holds_records() ? " record/" : (size.is_plain() ? " plain/" : " lane/");
    list += std::to_string(size.bytes());
  }
  return list;
}

}  // namespace

// It takes free blocks until a further chunk becomes resident. The rest of the chunk is in use.
void expect_empty_slabs(const detail::QueueCore& queue) {
  using detail::SizeClass;
  constexpr SizeClass kNode = SizeClass::plain(2 * sizeof(detail::Segment));
  constexpr SizeClass kLaneBlock = SizeClass::of_lane_block(detail::tuning::kBlockBytes);
  // FairQueue has three lanes for each priority.
  constexpr std::size_t kSharedLanes = (detail::tuning::kLanes + 3) * detail::kHighestFirst.size();

  detail::SlabAllocator& slabs = queue.engine().slabs;
  detail::SlabCache cache(slabs);
  std::vector<detail::Handle> taken{cache.allocate(kNode), cache.allocate(kLaneBlock)};
  const std::size_t held = slabs.bytes_held();
  if (held != 2 * SizeClass::kLargest) {
    fail("a slab block has leaked: an empty queue keeps chunks for" + resident_classes(cache));
  }

  std::size_t in_use = SizeClass::kLargest / kLaneBlock.bytes();
  for (; slabs.bytes_held() == held; --in_use) taken.push_back(cache.allocate(kLaneBlock));
  expect(in_use <= kSharedLanes, "a lane's block has leaked");
  for (const detail::Handle block : taken) slabs.free(block);
  cache.flush();
}

}  // namespace reconq::stress::faults
