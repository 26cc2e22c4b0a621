// A queue of entries, for any number of producers and consumers. Lock-free, apart from the slabs.
//
// An entry names a record and a ticket, and owns nothing: it is only a reminder to look at that
// record. So a consumer does not remove it. It reads the front entry, tries to swap the record's
// state, and then moves the head on with a plain store. Two consumers may read one entry, and the
// swap decides between them. A frozen thread delays no entry.
//
// The entries lie in a linked list of blocks, as in the queue of Michael and Scott. A push takes
// effect with one CAS on an empty slot. A block is freed as soon as it is unlinked, and needs no
// hazard pointer. Blocks are type-stable, and each has a serial number, which is part of its link,
// of its empty slots and of every reference to it. So a thread that is late reads values that it
// then finds to be out of date, and its swaps fail.
//
// Heads, tails, links and slots are seq_cst, which orders a push against those who go to sleep.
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
  // Relaxed: one only has to differ from block to block, and the other only steers fairness.
  alignas(kCacheLine) Atomic<std::uint32_t> last_serial{0};
  /// A coarse clock, which moves on when any one lane begins its second block in the same era.
  Atomic<std::uint32_t> era{0};
};

class Lane {
  struct Block;

 public:
  static constexpr unsigned kEraBits = 24;
  /// The consumers' part comes first, and is this long.
  static constexpr std::size_t kHeadBytes = 16;

  struct Front {
    Entry entry;
    /// The block's serial number and the entry's place in it.
    std::uint64_t position = 0;

    explicit operator bool() const noexcept { return entry.record != 0; }
  };

  /// Blocks of the largest size, or blocks that follow the lane's length.
  enum class Blocks : std::uint8_t { large, fitted };

  /// What was known of one block when it was the head or the tail. A thread may keep a view, and
  /// use it at any later time: the calls that take one fail once it is out of date.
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
  /// As front, but with no position either if the block is used up, not yet begun, or gone.
  [[gnu::always_inline]] Front try_front(const LaneContext& context, const View& head,
                                         std::uint32_t look_ahead) const noexcept {
    // Acquire: pairs with the store in pop().
    return read(context, head, taken_.load(std::memory_order_acquire), look_ahead);
  }

  /// How many eras before the next one the head block was begun. The lane must have had an entry.
  [[nodiscard]] std::uint32_t age(const LaneContext& context) const noexcept {
    // Acquire: the context's era is then not before the block's.
    const Ref head = head_.load(std::memory_order_acquire);
    const Label label(block_at(context, head).link.low.load(std::memory_order_acquire));
    const std::uint32_t next = context.era.load(std::memory_order_relaxed) + 1;
    return std::min((next - label.era()) % (1U << kEraBits),
                    next - era_.load(std::memory_order_relaxed));
  }

  /// If the lane is empty, makes the rest of its block count as begun in this era. A consumer that
  /// has stayed with the lane must then choose again.
  void renew(std::uint32_t era) noexcept {
    // Relaxed: it only steers fairness. The hint's orders are as in pop().
    if (era_.load(std::memory_order_relaxed) == era) return;
    const std::uint64_t taken = taken_.load(std::memory_order_acquire) & ~kChooseAgain;
    if (taken != filled_.load(std::memory_order_relaxed)) return;
    era_.store(era, std::memory_order_relaxed);
    taken_.store(taken | kChooseAgain, std::memory_order_release);
  }

  /// Moves past an entry that has gone stale, or that the caller has made so.
  void pop(const Front& front) noexcept {
    // Release: pairs with place_in(), so whoever skips the entry sees why.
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
  /// Looks at the next block of a pass over the lane. If half of its entries are stale, a smaller
  /// copy takes its place, so the order stays and no entry is ever out of sight. Returns whether
  /// the pass goes on.
  bool compact(LaneContext& context, SlabCache& cache, Filter filter) noexcept;
  /// Counts an entry that has gone stale, and returns whether to call compact() for it.
  bool count_stale() noexcept {
    // Relaxed, and not one step: a lost count only moves a compaction.
    const std::uint32_t count = stale_.load(std::memory_order_relaxed) + 1;
    stale_.store(count, std::memory_order_relaxed);
    return count % tuning::kStalePerCompaction == 0;
  }

  /// Frees every block. No other thread may use the lane any more.
  void clear(LaneContext& context) noexcept;

 private:
  /// A block's serial number in the upper half, and its handle in the lower. 0 for none.
  using Ref = std::uint64_t;

  /// In `taken_`, it makes try_front() fail until the next pop.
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

  /// `taken_` and `filled_` are positions. They may lag, even by a block, and never lead.
  static std::uint64_t position_in(const View& view, const Atomic<std::uint64_t>& hint) noexcept {
    // Acquire: as in try_front().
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
  /// False if the block is the last.
  bool leave_block(LaneContext& context, Ref head, std::uint32_t look_ahead) noexcept;
  /// Returns its next block, or 0 if it has none or is gone.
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
