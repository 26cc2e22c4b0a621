// A lane is a FIFO queue of entries, for any number of producers and consumers. Lock-free, apart
// from the slab allocator.
//
// An entry holds a record's handle and a ticket, and owns nothing. It is valid while the key's
// state is ready with the same ticket, and "stale" otherwise. So a consumer need not claim it: it
// reads the front entry, tries a CAS on the record's state, and then advances the head with a plain
// store. If two consumers read one entry, the CAS decides between them. A stalled thread delays no
// entry.
//
// The entries lie in a linked list of blocks, as in the Michael-Scott queue. A push takes effect
// with one CAS on an empty slot. A block is freed as soon as it is unlinked, and needs no hazard
// pointer, because its memory is only ever reused for other lane blocks. Each block has a serial
// number, which is part of its link, its empty slots and every reference to it. So a thread with an
// old reference finds that what it read is out of date, and its CASes fail.
//
// Heads, tails, links and slots are seq_cst, so either a consumer that is going to sleep sees a
// push, or the producer sees that consumer.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "base/atomic_pair.hpp"
#include "base/tuning.hpp"
#include "memory/slab_allocator.hpp"

namespace reconq::detail {

struct Entry {
  Handle record = 0;
  std::uint32_t ticket = 0;
};

/// What all lanes of one queue share.
struct LaneContext {
  explicit LaneContext(SlabAllocator& allocator) noexcept
      : slabs(allocator), addresses(allocator.addresses()) {}

  SlabAllocator& slabs;
  const AddressMap addresses;
  // Both are relaxed: serials only have to differ between blocks, and the era only affects
  // fairness.
  alignas(kCacheLine) Atomic<std::uint32_t> last_serial{0};
  /// A coarse logical clock for comparing the ages of lanes. It advances when any one lane begins
  /// its second block in the same era.
  Atomic<std::uint32_t> era{0};
};

class Lane {
  struct Block;

 public:
  static constexpr unsigned kEraBits = 24;
  /// The size of the consumers' fields, which come first in a Lane.
  static constexpr std::size_t kHeadBytes = 16;

  struct Front {
    Entry entry;
    /// The block's serial number and the entry's place in it.
    std::uint64_t position = 0;

    explicit operator bool() const noexcept { return entry.record != 0; }
  };

  /// Whether new blocks have the largest size, or a size that fits the lane's length.
  enum class Blocks : std::uint8_t { large, fitted };

  /// A cached reference to the head or tail block. A thread may keep a view for any length of time:
  /// calls that take one fail once it is out of date.
  struct View {
    Block* block = nullptr;
    std::uint64_t first_position = 0;
    std::uint64_t capacity = 0;
  };
  [[nodiscard, gnu::always_inline]] View head(const LaneContext& context) const noexcept {
    return view_of(context, head_.load(std::memory_order_seq_cst));
  }
  [[nodiscard, gnu::always_inline]] View tail(const LaneContext& context) const noexcept {
    return view_of(context, tail_.load(std::memory_order_seq_cst));
  }

  /// False if there is no memory.
  [[gnu::always_inline]] bool push(LaneContext& context, SlabCache& cache, Entry entry,
                                   Blocks blocks) noexcept {
    return try_push(tail(context), entry) || push_further(context, cache, entry, blocks);
  }
  /// False if the block is full or gone, or another producer came first.
  [[gnu::always_inline]] bool try_push(const View& tail, Entry entry) noexcept {
    // Acquire: pairs with the store in fill().
    return fill(tail, filled_.load(std::memory_order_acquire), entry);
  }

  /// Nothing if the lane was empty at some point during the call. It prefetches the record of the
  /// entry that is `look_ahead` places on.
  [[gnu::always_inline]] Front front(LaneContext& context, std::uint32_t look_ahead) noexcept {
    const View view = head(context);
    if (view.block == nullptr) return {};
    const Front found = try_front(context, view, look_ahead);
    return found.position != 0 ? found : front_further(context, look_ahead);
  }
  /// Fast path of front(). The result's position is 0 if the block is used up, not yet begun, or
  /// freed; fall back to front() then.
  [[gnu::always_inline]] Front try_front(const LaneContext& context, const View& head,
                                         std::uint32_t look_ahead) const noexcept {
    // Acquire: pairs with the store in pop().
    return read(context, head, taken_.load(std::memory_order_acquire), look_ahead);
  }

  /// The head block's age in eras, counted from the next era. The lane must have had an entry.
  [[nodiscard]] std::uint32_t age(const LaneContext& context) const noexcept {
    // Acquire: the context's era is then not before the block's.
    const Ref head = head_.load(std::memory_order_acquire);
    const Label label(block_at(context, head).link.low.load(std::memory_order_acquire));
    const std::uint32_t next = context.era.load(std::memory_order_relaxed) + 1;
    return std::min((next - label.era()) % (1U << kEraBits),
                    next - era_.load(std::memory_order_relaxed));
  }

  /// If the lane is empty, makes the rest of its block count as begun in `era`. A consumer that has
  /// been reading this lane must then choose a lane again.
  void renew(std::uint32_t era) noexcept {
    // Relaxed: the era only affects fairness. The acquire and release on `taken_` pair with pop()
    // and try_front().
    if (era_.load(std::memory_order_relaxed) == era) return;
    const std::uint64_t taken = taken_.load(std::memory_order_acquire) & ~kChooseAgain;
    if (taken != filled_.load(std::memory_order_relaxed)) return;
    era_.store(era, std::memory_order_relaxed);
    taken_.store(taken | kChooseAgain, std::memory_order_release);
  }

  /// Moves past an entry that is stale, or whose key the caller has just started.
  void pop(const Front& front) noexcept {
    // Release: pairs with the acquires in try_front() and position_in(), so a thread that skips the
    // entry also sees the change that made it stale.
    taken_.store(front.position + 1, std::memory_order_release);
  }

  /// Says whether an entry must stay. It may be given any entry of any lane.
  struct Filter {
    const void* context;
    bool (*keeps)(const void* context, Entry entry) noexcept;

    /// `function` must outlive the filter.
    template <class Function>
    static Filter of(const Function& function) noexcept {
      return {&function, [](const void* erased, Entry entry) noexcept {
                return (*static_cast<const Function*>(erased))(entry);
              }};
    }
  };
  /// Does one step of a compaction pass. If at least half of the next block's entries are stale,
  /// replaces the block with a smaller copy, which keeps their order and never hides a valid entry.
  /// Returns whether the pass has more to do.
  bool compact(LaneContext& context, SlabCache& cache, Filter filter) noexcept;
  /// Counts an entry that has gone stale, and returns whether to call compact() for it.
  bool count_stale() noexcept {
    // Relaxed, and not an atomic increment: a lost count only shifts when a compaction happens.
    const std::uint32_t count = stale_.load(std::memory_order_relaxed) + 1;
    stale_.store(count, std::memory_order_relaxed);
    return count % tuning::kStalePerCompaction == 0;
  }

  /// Frees every block. No other thread may use the lane any more.
  void clear(LaneContext& context) noexcept;

 private:
  /// A block's serial number in the upper half, and its handle in the lower. 0 for none.
  using Ref = std::uint64_t;

  /// When this bit is set in `taken_`, try_front() fails until the next pop().
  static constexpr std::uint64_t kChooseAgain = 1U << 31U;

  /// The low word of a block's link, whose high word refers to the next block.
  class Label {
   public:
    explicit Label(std::uint64_t word) noexcept : bits(word) {}
    Label(std::uint32_t serial, std::uint32_t era, std::uint32_t capacity) noexcept
        : bits(join_halves(serial, era << (32 - kEraBits) | capacity)) {}

    [[nodiscard]] bool belongs_to(Ref ref) const noexcept {
      return upper_half(bits) == upper_half(ref);
    }
    [[nodiscard]] std::uint32_t era() const noexcept { return lower_half(bits) >> (32 - kEraBits); }
    [[nodiscard]] std::uint32_t capacity() const noexcept { return bits % kSealed; }
    /// The block is about to be unlinked, so its link to the next is final.
    [[nodiscard]] bool sealed() const noexcept { return (bits & kSealed) != 0; }

    static constexpr std::uint64_t kSealed = 128;
    std::uint64_t bits;
  };

  /// The slots follow. An empty one holds the serial number, and no handle.
  struct Block {
    AtomicPair link;

    Atomic<std::uint64_t>& slot(std::uint64_t place) noexcept {
      return reinterpret_cast<Atomic<std::uint64_t>*>(this + 1)[place];
    }
  };

  static Block& block_at(const LaneContext& context, Ref ref) noexcept {
    return *reinterpret_cast<Block*>(context.addresses[lower_half(ref)]);
  }

  [[gnu::always_inline]] static View view_of(const LaneContext& context, Ref ref) noexcept {
    if (ref == 0) return {};
    Block& block = block_at(context, ref);
    return {&block, join_halves(upper_half(ref), 0),
            Label(block.link.low.load(std::memory_order_seq_cst)).capacity()};
  }

  /// Turns a hint, `taken_` or `filled_`, into a position in this block. A hint may lag behind the
  /// true position, even by a block, but is never ahead.
  static std::uint64_t position_in(const View& view, const Atomic<std::uint64_t>& hint) noexcept {
    // Acquire: pairs with the stores in pop() and fill().
    const std::uint64_t seen = hint.load(std::memory_order_acquire) & ~kChooseAgain;
    return upper_half(seen) == upper_half(view.first_position) ? seen : view.first_position;
  }

  [[gnu::always_inline]] bool fill(const View& view, std::uint64_t position, Entry entry) noexcept {
    std::uint64_t empty = view.first_position;
    const std::uint64_t place = position - empty;
    if (place >= view.capacity || !view.block->slot(place).compare_exchange_strong(
                                      empty, join_halves(entry.ticket, entry.record),
                                      std::memory_order_seq_cst, std::memory_order_seq_cst))
        [[unlikely]] {
      return false;
    }
    filled_.store(position + 1, std::memory_order_release);
    return true;
  }

  [[gnu::always_inline]] Front read(const LaneContext& context, const View& view,
                                    std::uint64_t position,
                                    std::uint32_t look_ahead) const noexcept {
    const std::uint64_t place = position - view.first_position;
    if (place >= view.capacity) [[unlikely]] {
      return {};
    }
    Block& block = *view.block;
    if (look_ahead != 0 && place + look_ahead < view.capacity) [[likely]] {
      prefetch_record(context, block, place + look_ahead);
    }
    const std::uint64_t slot = block.slot(place).load(std::memory_order_seq_cst);
    if (upper_half(head_.load(std::memory_order_seq_cst) ^ position) != 0) [[unlikely]] {
      return {};
    }
    return {{lower_half(slot), upper_half(slot)}, position};
  }

  [[gnu::always_inline]] static void prefetch_record(const LaneContext& context, Block& block,
                                                     std::uint64_t place) noexcept {
    // Acquire: a handle may be turned into an address only after its region has been seen. An empty
    // slot leads to the start of the first region.
    const Handle record = lower_half(block.slot(place).load(std::memory_order_acquire));
    seam::prefetch_to_read(context.addresses[record] + 8);
  }

  Front front_further(LaneContext& context, std::uint32_t look_ahead) noexcept;
  bool push_further(LaneContext& context, SlabCache& cache, Entry entry, Blocks blocks) noexcept;
  [[nodiscard]] std::uint32_t next_capacity(const View& tail, Blocks blocks) const noexcept;
  /// 0 if there is no memory. The slots past `count` are empty.
  static Ref make_block(LaneContext& context, SlabCache& cache, std::uint32_t era,
                        std::uint32_t capacity, const Entry* entries, std::uint32_t count,
                        Ref next) noexcept;
  /// Unlinks and frees a used-up head block. Returns false if it is the last block.
  bool leave_block(LaneContext& context, Ref head, std::uint32_t look_ahead) noexcept;
  /// Makes a block's link final. Returns the next block, or 0 if there is none or this one was
  /// freed.
  static Ref seal(const LaneContext& context, Ref ref) noexcept;

  Atomic<Ref> head_{0};
  Atomic<std::uint64_t> taken_{0};
  Atomic<Ref> tail_{0};
  Atomic<std::uint64_t> filled_{0};
  Atomic<Ref> compacted_{0};  // The block before the next that compact() looks at.
  Atomic<std::uint32_t> stale_{0};
  Atomic<std::uint32_t> era_{0};  // See renew().
};

}  // namespace reconq::detail
