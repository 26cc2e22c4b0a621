#include "ready/lane.hpp"

#include <algorithm>
#include <array>

namespace reconq::detail {
namespace {

constexpr std::uint32_t kMostEntries = tuning::kBlockBytes / 8 - 2;
constexpr std::uint32_t kFewestEntries = 2;

bool swap_if(Atomic<std::uint64_t>& word, std::uint64_t expected, std::uint64_t desired) noexcept {
  return word.compare_exchange_strong(expected, desired, std::memory_order_seq_cst,
                                      std::memory_order_seq_cst);
}

std::uint32_t era_after(LaneContext& context, std::uint32_t previous) noexcept {
  std::uint32_t era = context.era.load(std::memory_order_relaxed);
  if (era % (1U << Lane::kEraBits) != previous) return era;
  const bool first = context.era.compare_exchange_strong(era, era + 1, std::memory_order_relaxed,
                                                         std::memory_order_relaxed);
  return first ? era + 1 : era;
}

}  // namespace

Lane::Ref Lane::make_block(LaneContext& context, SlabCache& cache, std::uint32_t era,
                           std::uint32_t capacity, const Entry* entries, std::uint32_t count,
                           Ref next) noexcept {
  const Handle handle =
      cache.allocate(SizeClass::of_lane_block(sizeof(Block) + capacity * sizeof(Entry)));
  if (handle == 0) return 0;
  // Skip serial 0, which is what a block reads as once its page has gone back to the kernel.
  std::uint32_t serial = 0;
  while (serial == 0) serial = context.last_serial.fetch_add(1, std::memory_order_relaxed) + 1;

  // Release: a late reader that sees one of these also sees that the block had been unlinked. The
  // label comes first, which makes a late swap of the link fail.
  const Ref ref = join_halves(serial, handle);
  Block& block = block_at(context, ref);
  block.link.low.store(Label(serial, era, capacity).bits, std::memory_order_release);
  block.link.high.store(next, std::memory_order_release);
  for (std::uint32_t place = 0; place < count; ++place) {
    block.slot(place).store(join_halves(entries[place].ticket, entries[place].record),
                            std::memory_order_release);
  }
  for (std::uint32_t place = count; place < capacity; ++place) {
    block.slot(place).store(join_halves(serial, 0), std::memory_order_release);
  }
  return ref;
}

std::uint32_t Lane::next_capacity(const View& tail, Blocks blocks) const noexcept {
  if (blocks == Blocks::large) return kMostEntries;
  const auto last = static_cast<std::uint32_t>(tail.capacity);
  const bool backlog = lower_half(position_in(tail, taken_)) < last / 2;
  return backlog ? std::min(2 * last + 2, kMostEntries)
                 : std::clamp(last, kFewestEntries, std::min(14U, kMostEntries));
}

[[gnu::noinline]] bool Lane::push_further(LaneContext& context, SlabCache& cache, Entry entry,
                                          Blocks blocks) noexcept {
  for (;;) {  // Repeats when another producer linked a block first.
    const Ref tail = tail_.load(std::memory_order_seq_cst);
    const View view = view_of(context, tail);
    for (std::uint64_t position = position_in(view, filled_); lower_half(position) < view.capacity;
         ++position) {
      if (fill(view, position, entry)) return true;
    }

    // A lane with no tail has no link to read, so `head_` serves as the link to its first block.
    const WordPair link = tail == 0 ? WordPair{0, head_.load(std::memory_order_seq_cst)}
                                    : block_at(context, tail).link.load();
    const Label label(link.low);
    if (tail_.load(std::memory_order_seq_cst) != tail) continue;
    if (link.high != 0) {
      swap_if(tail_, tail, link.high);
      continue;
    }

    const std::uint32_t era = blocks == Blocks::large ? era_after(context, label.era()) : 0;
    const Ref fresh = make_block(context, cache, era, next_capacity(view, blocks), &entry, 1, 0);
    if (fresh == 0) return false;
    if (tail == 0 ? swap_if(head_, 0, fresh)
                  : block_at(context, tail).link.replace(link, {link.low, fresh})) {
      filled_.store(join_halves(upper_half(fresh), 1), std::memory_order_release);
      swap_if(tail_, tail, fresh);
      return true;
    }
    context.slabs.free(lower_half(fresh));
  }
}

Lane::Ref Lane::seal(const LaneContext& context, Ref ref) noexcept {
  AtomicPair& link = block_at(context, ref).link;
  for (;;) {  // Repeats when the next block was replaced.
    const WordPair seen = link.load();
    if (!Label(seen.low).belongs_to(ref) || seen.high == 0) return 0;
    // If the block is gone by now, the caller's own swap fails.
    if (Label(seen.low).sealed() || link.replace(seen, {seen.low | Label::kSealed, seen.high})) {
      return seen.high;
    }
  }
}

[[gnu::noinline]] Lane::Front Lane::front_further(LaneContext& context,
                                                  std::uint32_t look_ahead) noexcept {
  for (;;) {  // Repeats when the head has moved to another block.
    const Ref head = head_.load(std::memory_order_seq_cst);
    const View view = view_of(context, head);
    const std::uint64_t position = position_in(view, taken_);
    if (const Front found = read(context, view, position, look_ahead); found.position != 0) {
      return found;
    }
    if (lower_half(position) >= view.capacity && !leave_block(context, head, look_ahead)) return {};
  }
}

bool Lane::leave_block(LaneContext& context, Ref head, std::uint32_t look_ahead) noexcept {
  const Ref next = seal(context, head);
  if (head_.load(std::memory_order_seq_cst) != head) return true;
  if (next == 0) return false;
  // The tail must never refer to a block that has been freed.
  if (tail_.load(std::memory_order_seq_cst) == head) swap_if(tail_, head, next);
  if (!swap_if(head_, head, next)) return true;
  context.slabs.free(lower_half(head));

  Block& block = block_at(context, next);
  const WordPair link = block.link.load();
  for (std::uint32_t place = 0; place < std::min(look_ahead, Label(link.low).capacity()); ++place) {
    prefetch_record(context, block, place);
  }
  if (const Ref later = link.high) {
    const auto* bytes = reinterpret_cast<const std::byte*>(&block_at(context, later));
    for (std::size_t at = 0; at < tuning::kBlockBytes; at += kCacheLine) {
      seam::prefetch_to_read(bytes + at);
    }
  }
  return true;
}

// As in the list of Harris, a block is sealed before it is unlinked, so that no thread can change
// its link meanwhile. A block that has its own serial number and is not sealed is thus in the lane.
[[gnu::noinline]] bool Lane::compact(LaneContext& context, SlabCache& cache,
                                     Filter filter) noexcept {
  const auto go_on_from = [this](Ref block) {
    compacted_.store(block, std::memory_order_release);  // Pairs with the load below.
    return block != 0;
  };
  const auto link_of = [&](Ref ref) {
    return ref == 0 ? WordPair() : block_at(context, ref).link.load();
  };
  Ref previous = compacted_.load(std::memory_order_acquire);
  const Label resumed(link_of(previous).low);
  if (previous == 0 || !resumed.belongs_to(previous)) {
    previous = head_.load(std::memory_order_seq_cst);
  }

  // Skip the head block, which consumers use, and the last two, which producers may be using.
  const WordPair before = link_of(previous);
  const Ref target = before.high;
  if (target == 0 || !Label(link_of(previous).low).belongs_to(previous)) return go_on_from(0);
  if (Label(before.low).sealed()) return go_on_from(target);
  const WordPair link = link_of(target);
  if (link.high == 0 || tail_.load(std::memory_order_seq_cst) == target) return go_on_from(0);

  const Label label(link.low);
  std::array<Entry, kMostEntries> kept;
  std::uint32_t count = 0;
  for (std::uint32_t place = 0; place < label.capacity(); ++place) {
    const std::uint64_t slot =
        block_at(context, target).slot(place).load(std::memory_order_seq_cst);
    kept[count] = {lower_half(slot), upper_half(slot)};
    count += lower_half(slot) != 0 && filter.keeps(filter.context, kept[count]) ? 1U : 0U;
  }
  if (2 * count > label.capacity() && !label.sealed()) return go_on_from(target);

  const Ref next = seal(context, target);
  if (next == 0) return true;
  const Ref copy =
      count == 0 ? next : make_block(context, cache, label.era(), count, kept.data(), count, next);
  if (copy == 0) return go_on_from(target);
  if (block_at(context, previous).link.replace(before, {before.low, copy})) {
    context.slabs.free(lower_half(target));
    return go_on_from(count == 0 ? previous : copy);
  }
  if (count != 0) context.slabs.free(lower_half(copy));
  return true;
}

void Lane::clear(LaneContext& context) noexcept {
  // Relaxed: no other thread uses the lane.
  for (Ref ref = head_.load(std::memory_order_relaxed); ref != 0;) {
    const Ref next = block_at(context, ref).link.high.load(std::memory_order_relaxed);
    context.slabs.free(lower_half(ref));
    ref = next;
  }
}

}  // namespace reconq::detail
