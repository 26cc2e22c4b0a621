#include "index/segment.hpp"

#include <algorithm>
#include <memory>
#include <new>

namespace reconq::detail {

Segment Segment::make(SlabCache& cache, std::uint32_t lines, std::span<const KeyId> keys) noexcept {
  // Only a hash that collides en masse makes a segment outgrow the slabs.
  const std::size_t bytes = (lines + 1) * kCacheLine;
  Handle block = 0;
  void* memory = nullptr;
  if (bytes <= SizeClass::kLargest) {
    block = cache.allocate(SizeClass::plain(bytes));
    if (block != 0) memory = cache.slabs().address_of(block);
  } else if (lines <= kMaxLines) {
    memory = seam::map(bytes, 0);
  }
  if (memory == nullptr) return Segment();

  auto* first = reinterpret_cast<SlotLine*>(::new (memory) Header{block, 0} + 1);
  std::uninitialized_value_construct_n(first, lines);
  const Segment segment(first, lines);

  // Relaxed: the segment is private. A count for each line spares reading slots just written.
  std::array<std::uint8_t, tuning::kSegmentLines> counts{};
  const auto count_in = [&](std::uint32_t line) -> std::size_t {
    if (line < counts.size()) return counts[line];
    return static_cast<std::size_t>(std::countr_zero(first[line].match(0).vacant | 1U << 8U));
  };
  for (const KeyId id : keys) {
    std::uint32_t line = segment.home_of(upper_half(id));
    while (count_in(line) >= tuning::kLineSlots) line = line + 1 == lines ? 0 : line + 1;
    first[line].slots[count_in(line)].store(id, std::memory_order_relaxed);
    if (line < counts.size()) ++counts[line];
  }
  return segment;
}

void Segment::free(SlabAllocator& slabs) const noexcept {
  if (bits_ == 0 || is_shared()) return;
  if (header().block != 0) return slabs.free(header().block);
  seam::unmap(&header(), bytes());
}

[[gnu::noinline]] bool Segment::crowded() const noexcept {
  const auto is_full = [](const SlotLine& line) {
    return line.slots.back().load(std::memory_order_seq_cst) > kFrozenSlot;
  };
  return 2 * static_cast<std::size_t>(std::ranges::count_if(lines(), is_full)) > size();
}

std::size_t Segment::freeze(std::span<KeyId> out) const noexcept {
  for (const SlotLine& line : lines()) seam::prefetch_to_write(&line);
  std::size_t count = 0;
  for (SlotLine& line : lines()) {
    unsigned vacant = line.match(0).vacant;
    for (; vacant != 0; vacant = line.match(0).vacant) {  // Repeats when an insert came first.
      Slot& slot = line.first_of(vacant);
      KeyId seen = slot.load(std::memory_order_seq_cst);
      if (seen == kFrozenSlot ||
          (seen == 0 && slot.compare_exchange_strong(seen, kFrozenSlot, std::memory_order_seq_cst,
                                                     std::memory_order_seq_cst))) {
        break;
      }
    }
    // All are copied and only some are counted, since a branch here would be mispredicted.
    for (std::size_t place = 0; place < line.slots.size(); ++place) {
      out[count + place] = line.slots[place].load(std::memory_order_seq_cst);
    }
    count += static_cast<std::size_t>(std::countr_zero(vacant | 1U << line.slots.size()));
  }
  return count;
}

}  // namespace reconq::detail
