// A queue of 64-bit entries with one producer at a time and any number of consumers. Lock-free,
// apart from the allocator. Every call needs a Guard, or a bare pin for the short cuts.
//
// It is a chain of pieces, each a moodycamel ConcurrentQueue of bounded length with one producer
// token. That queue never frees a block, so a piece is sealed and retired to give memory back. Its
// dequeue can also fail with items present, so two counts of our own say what is there: a push
// takes effect when it raises `pushed`, and a pop when it raises `taken`. A consumer that freezes
// between that and its dequeue delays as many of the newest entries as it reserved.
//
// The two counts are on different cache lines. Consumers keep the last `pushed` that they saw
// beside `taken`, and read it again only when they near that, so they leave the producer's line
// alone.
//
// The producer enqueues a block of blanks at a time, and fills each in just before it raises
// `pushed`. So a push is one store and one CAS. Dequeues never pass what is reserved, and each
// acquires from those before it, one of which saw `pushed` pass its entry, or saw the copy do so:
// the CAS that stores the copy passes on what its consumer acquired.
//
// `pushed`, `taken`, `next`, the head and the tail are seq_cst throughout: the pointers for the
// Guard, and the counts so that a push is ordered against the checks of those who sleep or skip
// this queue.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "base/seam.hpp"
#include "memory/memory.hpp"

namespace reconq::detail {

struct FifoEntry;

class Fifo {
 public:
  /// The producer's rough time of a push.
  using Stamp = std::uint32_t;

  struct Front {
    std::uint32_t count = 0;  ///< 0 only if the queue was empty. Otherwise a hint.
    Stamp stamp = 0;          ///< Of the first entry.
  };

  struct Popped {
    std::size_t count = 0;
    /// To prefetch for: probably the entry a few places on, or 0, but it may be any number.
    std::uint64_t upcoming = 0;
  };

  Fifo();
  Fifo(const Fifo&) = delete;
  Fifo& operator=(const Fifo&) = delete;
  ~Fifo();

  /// Returns how many went in, from the front: all, unless memory ran out. If every push and pop is
  /// of an even number, none splits a pair.
  std::size_t push(Guard& guard, std::span<const std::uint64_t> entries, Stamp stamp) noexcept;

  /// A short cut for a pinned thread, with one entry, or a pair if the queue holds only pairs. It
  /// may refuse for no good reason.
  bool try_push(std::uint64_t entry, Stamp stamp) noexcept;
  bool try_push(std::uint64_t first, std::uint64_t second, Stamp stamp) noexcept;

  /// A short cut for a pinned thread. It may pop nothing for no good reason.
  Popped try_pop(std::uint64_t& out) noexcept;

  /// May pop fewer than there are, but nothing only if the queue was empty.
  Popped pop(Guard& guard, std::span<std::uint64_t> out) noexcept;

  Front front(Guard& guard) noexcept;
  /// A short cut for a pinned thread. If true, the queue was empty.
  [[nodiscard]] bool drained() const noexcept;

  [[nodiscard]] std::size_t size(const Guard& guard) const noexcept;

  /// Retires the memory of a queue that is empty. Any thread may call it. False if there was no
  /// memory to.
  bool shrink(Guard& guard) noexcept;

 private:
  struct Storage;
  struct Piece;
  struct View;

  /// The first piece that has entries, or else the last.
  View look(Guard& guard) noexcept;
  template <class... Entries>
  bool try_push_all(Stamp stamp, Entries... entries) noexcept;

  alignas(kCacheLine) Atomic<Piece*> head_;
  Atomic<Piece*> tail_;
  // For the producer alone, and of its last push.
  FifoEntry* open_block_ = nullptr;
  Stamp last_stamp_ = 0;
};

}  // namespace reconq::detail
