#include "ready/fifo.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <memory>
#include <new>
#include <utility>

#if __has_include(<concurrentqueue/moodycamel/concurrentqueue.h>)
#include <concurrentqueue/moodycamel/concurrentqueue.h>
#else
#include <concurrentqueue/concurrentqueue.h>
#endif

#include "base/thread_index.hpp"
#include "base/tuning.hpp"

namespace reconq::detail {
namespace {

using tuning::kBlockEntries;
using tuning::kMarks;
using tuning::kPieceEntries;

// moodycamel's allocator takes no argument, so the call that may allocate leaves its guard here.
RECONQ_FAST_TLS constinit thread_local Guard* allocating_guard = nullptr;

}  // namespace

struct FifoTraits : moodycamel::ConcurrentQueueDefaultTraits {
  static constexpr std::size_t BLOCK_SIZE = kBlockEntries;
  static constexpr std::size_t EXPLICIT_BLOCK_EMPTY_COUNTER_THRESHOLD = 2;
  static constexpr std::size_t EXPLICIT_INITIAL_INDEX_SIZE = 2 * kPieceEntries / kBlockEntries;
  static constexpr std::size_t INITIAL_IMPLICIT_PRODUCER_HASH_SIZE = 0;

  static void* malloc(std::size_t bytes) noexcept {
    return bytes <= Heap::kMaxBlock ? allocating_guard->allocate(bytes) : nullptr;
  }
  static void free(void* block) noexcept {
    if (block != nullptr) Heap::free(block);
  }
};

struct FifoEntry {
  /// Enqueues entries with no value yet, and learns where the last one landed.
  struct Blanks {
    FifoEntry** last;

    Blanks operator*() const noexcept { return *this; }
    Blanks& operator++() noexcept { return *this; }
    Blanks operator++(int) noexcept { return *this; }  // NOLINT(cert-dcl21-cpp)
  };

  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init)
  explicit FifoEntry(Blanks blanks) noexcept { *blanks.last = this; }

  // NOLINTNEXTLINE(google-explicit-constructor): lets a dequeue write plain numbers.
  operator std::uint64_t() const noexcept { return peek(); }

  // Relaxed: `pushed` publishes the value. A peek may race, and only prefetches with what it reads.
  void fill(std::uint64_t with) noexcept {
    std::atomic_ref(value).store(with, std::memory_order_relaxed);
  }
  [[nodiscard]] std::uint64_t peek() const noexcept {
    return std::atomic_ref(value).load(std::memory_order_relaxed);
  }

  mutable std::uint64_t value;  // atomic_ref takes no const.
};

namespace {

// `pushed` is a count and this bit.
constexpr std::uint32_t kSealed = 1U << 31U;
constexpr std::uint32_t count_of(std::uint32_t pushed) noexcept { return pushed & (kSealed - 1); }

// The consumers' word holds `taken` in its low half, and above it a count that `pushed` has
// reached.
constexpr std::uint32_t taken_of(std::uint64_t word) noexcept {
  return static_cast<std::uint32_t>(word);
}

}  // namespace

// The marks and block addresses are hints, written before the push that they describe takes effect.
// A slow reader may meet a later lap's value, which is harmless, so the marks are relaxed.
struct Fifo::Storage {
  // Entries from this position on have this stamp. Stamps rarely change, so a ring of these is
  // small.
  struct Mark {
    std::uint32_t position;
    Stamp stamp;
  };

  moodycamel::ConcurrentQueue<FifoEntry, FifoTraits> queue{0};
  moodycamel::ProducerToken token{queue};
  std::array<Atomic<FifoEntry*>, kPieceEntries / kBlockEntries> blocks{};
  Atomic<std::uint32_t> marks_made{0};
  std::array<Atomic<std::uint64_t>, kMarks> marks{};

  Atomic<FifoEntry*>& block_of(std::uint32_t position) noexcept {
    return blocks[position / kBlockEntries % blocks.size()];
  }

  [[nodiscard]] Mark mark_at(std::uint32_t number) const noexcept {
    return std::bit_cast<Mark>(marks[number % kMarks].load(std::memory_order_relaxed));
  }

  /// False if the ring is full of marks for entries that are not yet `taken`.
  bool mark(Mark next, const Atomic<std::uint64_t>& taken) noexcept {
    const std::uint32_t made = marks_made.load(std::memory_order_relaxed);
    if (made != 0 && mark_at(made - 1).stamp == next.stamp) return true;
    if (made >= kMarks &&
        mark_at(made + 1).position > taken_of(taken.load(std::memory_order_seq_cst))) {
      return false;
    }
    marks[made % kMarks].store(std::bit_cast<std::uint64_t>(next), std::memory_order_relaxed);
    // Release: pairs with stamp_at(), which must not read a mark that is not written yet.
    marks_made.store(made + 1, std::memory_order_release);
    return true;
  }

  [[nodiscard]] Stamp stamp_at(std::uint32_t position) const noexcept {
    std::uint32_t high = marks_made.load(std::memory_order_acquire) - 1;
    if (const Mark last = mark_at(high); last.position <= position) return last.stamp;
    std::uint32_t low = high - std::min(high, kMarks - 1);
    while (high - low > 1) {
      const std::uint32_t middle = low + (high - low) / 2;
      (mark_at(middle).position <= position ? low : high) = middle;
    }
    return mark_at(low).stamp;
  }

  /// Enqueues the blank block that begins at `position`. Null if moodycamel refuses.
  FifoEntry* append_block(std::uint32_t position) noexcept {
    FifoEntry* last = nullptr;
    if (!queue.enqueue_bulk(token, FifoEntry::Blanks{&last}, kBlockEntries)) return nullptr;
    FifoEntry* block = last - (kBlockEntries - 1);
    // Release: pairs with peek(), which must come after the memory's earlier use.
    block_of(position).store(block, std::memory_order_release);
    return block;
  }

  // For entries that are reserved, so a dequeue fails only on a stale read of the tail.
  void dequeue(std::uint64_t& out) noexcept {
    while (!queue.try_dequeue_from_producer(token, out)) seam::spin_hint();
  }
  void dequeue(std::span<std::uint64_t> out) noexcept {
    for (std::size_t got = 0; got < out.size();) {
      got += queue.try_dequeue_bulk_from_producer(token, &out[got], out.size() - got);
    }
  }

  std::uint64_t peek(std::uint32_t position) noexcept {
    return block_of(position).load(std::memory_order_acquire)[position % kBlockEntries].peek();
  }
};

struct Fifo::Piece : Garbage {
  Piece() noexcept : Garbage([](Garbage* self) noexcept { delete static_cast<Piece*>(self); }) {}

  // Made by the producer before its first push takes effect; others read it only after one has.
  std::unique_ptr<Storage> storage;
  Atomic<Piece*> next{nullptr};  // Set before the seal.
  alignas(kCacheLine) Atomic<std::uint32_t> pushed{0};
  alignas(kCacheLine) Atomic<std::uint64_t> taken{0};

  /// Whether the block that would begin at `position` is one too many.
  [[nodiscard]] bool full_at(std::uint32_t position) const noexcept {
    return position >= tuning::kPieceLifetime ||
           position + kBlockEntries - taken_of(taken.load(std::memory_order_seq_cst)) >
               kPieceEntries;
  }

  bool make_storage() noexcept {
    storage.reset(new (std::nothrow) Storage);
    if (storage && !storage->token.valid()) storage.reset();
    return storage != nullptr;
  }

  bool seal() noexcept {
    auto* fresh = new (std::nothrow) Piece;
    if (fresh == nullptr) return false;
    Piece* none = nullptr;
    if (!next.compare_exchange_strong(none, fresh, std::memory_order_seq_cst,
                                      std::memory_order_seq_cst)) {
      delete fresh;
    }
    pushed.fetch_or(kSealed, std::memory_order_seq_cst);
    return true;
  }

  /// Moves `end` past this sealed piece. Returns whether this call did it.
  bool pass(Atomic<Piece*>& end) noexcept {
    Piece* self = this;
    return end.compare_exchange_strong(self, next.load(std::memory_order_seq_cst),
                                       std::memory_order_seq_cst, std::memory_order_seq_cst);
  }
};

struct Fifo::View {
  Piece* piece;
  std::uint64_t word;
  std::uint32_t taken;
  std::uint32_t pushed;  // Current if there are no entries; otherwise it may be an older value.

  static View of(const Atomic<Piece*>& head) noexcept {
    Piece* piece = head.load(std::memory_order_seq_cst);
    // In this order, so that the count is never negative.
    const std::uint64_t word = piece->taken.load(std::memory_order_seq_cst);
    auto pushed = static_cast<std::uint32_t>(word >> 32U);
    // Also where upcoming() would run out.
    const std::uint32_t left = pushed - taken_of(word);
    if (left == 0 || left == tuning::kLookAhead)
      pushed = piece->pushed.load(std::memory_order_seq_cst);
    return {piece, word, taken_of(word), pushed};
  }

  [[nodiscard]] std::uint32_t count() const noexcept { return count_of(pushed) - taken; }

  /// False if another consumer got in first.
  [[nodiscard]] bool reserve(std::uint32_t entries) const noexcept {
    std::uint64_t seen = word;
    const std::uint64_t next = std::uint64_t{count_of(pushed)} << 32U | (taken + entries);
    return piece->taken.compare_exchange_strong(seen, next, std::memory_order_seq_cst,
                                                std::memory_order_seq_cst);
  }

  [[nodiscard]] std::uint64_t upcoming(Storage& storage) const noexcept {
    return count() > tuning::kLookAhead ? storage.peek(taken + tuning::kLookAhead) : 0;
  }
};

// Relaxed in both: the queue is not shared yet, or no longer.
Fifo::Fifo() : head_(new Piece), tail_(head_.load(std::memory_order_relaxed)) {}

Fifo::~Fifo() {
  Piece* piece = head_.load(std::memory_order_relaxed);
  while (piece != nullptr) delete std::exchange(piece, piece->next.load(std::memory_order_relaxed));
}

template <class... Entries>
bool Fifo::try_push_all(Stamp stamp, Entries... entries) noexcept {
  Piece& piece = *tail_.load(std::memory_order_seq_cst);
  const std::uint32_t position = piece.pushed.load(std::memory_order_seq_cst);
  // Within a block, this producer's last push was to this piece.
  if ((position & kSealed) != 0 || position % kBlockEntries == 0 || stamp != last_stamp_)
      [[unlikely]] {
    return false;
  }
  // Blocks are of an even size, so a pair fits.
  FifoEntry* entry = open_block_ + position % kBlockEntries;
  (entry++->fill(entries), ...);
  // Fails only if shrink() sealed the piece, and then nobody reads what was filled in.
  std::uint32_t seen = position;
  return piece.pushed.compare_exchange_strong(seen, position + sizeof...(entries),
                                              std::memory_order_seq_cst, std::memory_order_seq_cst);
}

bool Fifo::try_push(std::uint64_t entry, Stamp stamp) noexcept {
  return try_push_all(stamp, entry);
}

bool Fifo::try_push(std::uint64_t first, std::uint64_t second, Stamp stamp) noexcept {
  return try_push_all(stamp, first, second);
}

[[gnu::noinline]] std::size_t Fifo::push(Guard& guard, std::span<const std::uint64_t> entries,
                                         Stamp stamp) noexcept {
  allocating_guard = &guard;
  std::size_t done = 0;
  while (done < entries.size()) {
    Piece& piece = *tail_.load(std::memory_order_seq_cst);
    std::uint32_t begin = piece.pushed.load(std::memory_order_seq_cst);
    if ((begin & kSealed) != 0) [[unlikely]] {
      piece.pass(tail_);
      continue;
    }
    if (piece.storage == nullptr && !piece.make_storage()) [[unlikely]] {
      break;
    }

    std::uint32_t end = begin;
    if (piece.storage->mark({begin, stamp}, piece.taken)) [[likely]] {
      last_stamp_ = stamp;
      if (begin % kBlockEntries == 0) {
        open_block_ = piece.full_at(begin) ? nullptr : piece.storage->append_block(begin);
      }
      if (open_block_ != nullptr) [[likely]] {
        const std::size_t room = kBlockEntries - begin % kBlockEntries;
        FifoEntry* const block = open_block_;
        for (const std::uint64_t entry :
             entries.subspan(done, std::min(room, entries.size() - done))) {
          block[end++ % kBlockEntries].fill(entry);
        }
      }
    }
    if (end == begin) [[unlikely]] {
      // A used piece may refuse with memory to spare: a consumer that is frozen in a dequeue keeps
      // moodycamel from reusing any block. Only a fresh piece's refusal is final.
      if (begin == 0) piece.storage.reset();
      if (begin == 0 || !piece.seal()) break;
      continue;
    }
    // Fails only if shrink() sealed the piece. The entries then go in the next one.
    if (piece.pushed.compare_exchange_strong(begin, end, std::memory_order_seq_cst,
                                             std::memory_order_seq_cst)) {
      done += end - begin;
    }
  }
  allocating_guard = nullptr;
  return done;
}

inline Fifo::View Fifo::look(Guard& guard) noexcept {
  for (;;) {
    const View view = View::of(head_);
    if (view.count() != 0 || (view.pushed & kSealed) == 0) [[likely]] {
      return view;
    }
    view.piece->pass(tail_);
    if (view.piece->pass(head_)) guard.retire(*view.piece);
  }
}

Fifo::Popped Fifo::try_pop(std::uint64_t& out) noexcept {
  const View view = View::of(head_);
  if (view.count() == 0 || !view.reserve(1)) [[unlikely]] {
    return {};
  }
  Storage& storage = *view.piece->storage;
  storage.dequeue(out);
  return {1, view.upcoming(storage)};
}

[[gnu::noinline]] Fifo::Popped Fifo::pop(Guard& guard, std::span<std::uint64_t> out) noexcept {
  for (;;) {  // Repeats when another consumer got in first.
    const View view = look(guard);
    const auto count = static_cast<std::uint32_t>(std::min<std::size_t>(view.count(), out.size()));
    if (count == 0) return {};
    if (!view.reserve(count)) continue;

    Storage& storage = *view.piece->storage;
    if (count == 1) {
      storage.dequeue(out[0]);
    } else {
      storage.dequeue(out.first(count));
    }
    return {count, view.upcoming(storage)};
  }
}

Fifo::Front Fifo::front(Guard& guard) noexcept {
  const View view = look(guard);
  if (view.count() == 0) return {};
  return {view.count(), view.piece->storage->stamp_at(view.taken)};
}

bool Fifo::drained() const noexcept {
  const View view = View::of(head_);
  return view.pushed == view.taken;  // So it is not sealed either.
}

std::size_t Fifo::size(const Guard& /*guard*/) const noexcept {
  std::size_t size = 0;
  for (const Piece* piece = head_.load(std::memory_order_seq_cst); piece != nullptr;
       piece = piece->next.load(std::memory_order_seq_cst)) {
    const std::uint32_t taken = taken_of(piece->taken.load(std::memory_order_seq_cst));
    size += count_of(piece->pushed.load(std::memory_order_seq_cst)) - taken;
  }
  return size;
}

bool Fifo::shrink(Guard& guard) noexcept {
  const View view = look(guard);
  if (view.count() != 0 || view.taken == 0) return true;
  if (!view.piece->seal()) return false;
  look(guard);
  return true;
}

}  // namespace reconq::detail
