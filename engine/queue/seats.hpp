// What a queue keeps for each thread that calls it. A seat is made on a thread's first call, passes
// to a later thread with its number, and lives as long as the queue.
//
// Taking a seat is lock-free. Only a thread for which no seat can be allocated takes a lock, to
// borrow the spare one: that is what lets a claim end when memory has run out.
#pragma once

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <utility>

#include "base/by_priority.hpp"
#include "base/mapped_array.hpp"
#include "base/thread_index.hpp"
#include "base/tuning.hpp"
#include "index/name_cache.hpp"
#include "index/plan_record.hpp"
#include "memory/memory.hpp"
#include "queue/counters.hpp"
#include "ready/fifo.hpp"
#include "ready/ready_list.hpp"

namespace reconq::detail {

/// Eight-byte cells that hold the keys of integer claims. The index moves such keys, and a claim
/// moves too, yet Claim::key() must stay valid. A cell may go back to another thread's pool.
class CellPool {
 public:
  CellPool() = default;
  CellPool(const CellPool&) = delete;
  CellPool& operator=(const CellPool&) = delete;
  ~CellPool() {
    while (size_ != 0) destroy(take());
  }

  void reserve(std::size_t count) {
    while (size_ < count) give(::operator new(sizeof(Cell)));
  }

  [[nodiscard]] bool empty() const noexcept { return size_ == 0; }

  /// The pool must not be empty.
  void* take() noexcept {
    --size_;
    return std::exchange(top_, top_->next);
  }

  void give(void* cell) noexcept {
    if (size_ == kMaxSize) return destroy(cell);
    top_ = ::new (cell) Cell{top_};
    ++size_;
  }

  static void destroy(void* cell) noexcept { ::operator delete(cell); }

 private:
  static constexpr std::size_t kMaxSize = 1024;

  struct Cell {
    Cell* next;
  };

  Cell* top_ = nullptr;
  std::size_t size_ = 0;
};

struct Seat : Memory::Participant {
  Seat(std::uint32_t index, std::uint64_t seed)
      : cursors{LaneCursor(index), LaneCursor(index), LaneCursor(index)},
        random_seed(seed),
        spare(index == 0),
        lanes{Lane(index), Lane(index), Lane(index)} {}

  // For the seat's thread alone.
  ByPriority<LaneCursor> cursors;
  CellPool cells;
  std::uint64_t random_seed;
  std::uint64_t random_draws = 0;
  std::uint8_t yields_left = 0;
  std::uint8_t collisions = 0;  // Of late, at the scheduler's lock.
  const bool spare;

  Counters counters;
  NameCache names;
  DeadRecords dead_records;
  ByPriority<Lane> lanes;
  /// Pairs of a key's id and its deadline, for the owner of the wheel.
  Fifo timers;
};

class Seats {
 public:
  Seats(Memory& memory, ByPriority<ReadyList>& ready);
  Seats(const Seats&) = delete;
  Seats& operator=(const Seats&) = delete;
  ~Seats();

  /// Null if this thread has none.
  [[nodiscard]] Seat* find() const noexcept { return at(numbering_()); }

  /// As find, but it may miss.
  [[nodiscard]] Seat* find_quickly() const noexcept { return at(known_thread_index(numbering_)); }

  /// For a short cut: this thread's own seat, pinned, or null. The short cut must end with
  /// Memory::unpin, or hand the pin to a Call.
  [[nodiscard]] Seat* pin_quickly(const Memory& memory) const noexcept {
    Seat* seat = find_quickly();
    if (seat == nullptr || seat->pinned()) [[unlikely]] {
      return nullptr;
    }
    memory.pin(*seat);
    return seat;
  }

  /// See lock_of().
  Seat& take() noexcept {
    Seat* seat = find_quickly();
    return seat != nullptr ? *seat : make_or_borrow();
  }

  /// Waits until the spare seat is given back, which comes after its call has ended.
  void wait_for_spare() noexcept { const std::lock_guard lock(spare_mutex_); }

  /// Null unless `seat` is the spare. The caller must unlock it to give the seat back.
  [[nodiscard]] std::recursive_mutex* lock_of(const Seat& seat) noexcept {
    return seat.spare ? &spare_mutex_ : nullptr;
  }

  template <class Visitor>
  void for_each(Visitor visitor) const {
    for (auto* seat = memory_.participants(); seat != nullptr; seat = seat->next()) {
      visitor(static_cast<Seat&>(*seat));
    }
  }

  [[nodiscard]] Totals totals() const noexcept;

 private:
  [[nodiscard]] Seat* at(std::uint32_t index) const noexcept {
    // Relaxed: only the holder of this number wrote it, and thread_index.cpp orders its holders.
    return seats_[index].load(std::memory_order_relaxed);
  }
  [[gnu::cold, gnu::noinline]] Seat& make_or_borrow() noexcept;
  Seat& make(std::uint32_t index);

  MappedArray<Seat*, tuning::kMaxThreads> seats_;  // Entry 0 stays null.
  ThreadNumbering numbering_ = &acquire_thread_index;
  Memory& memory_;
  ByPriority<ReadyList>& ready_;
  std::uint64_t seed_;
  std::recursive_mutex spare_mutex_;
  Seat& spare_;
};

/// One call into the queue: its thread's seat, pinned.
class Call {
 public:
  Call(Seats& seats, Memory& memory) noexcept
      : seat(seats.take()), loan_{seats.lock_of(seat)}, guard(memory, seat) {}

  /// Takes over the pin of a thread's own seat.
  Call(Seat& pinned, Memory& memory) noexcept
      : seat(pinned), loan_{nullptr}, guard(memory, pinned, std::adopt_lock) {}

  Seat& seat;

 private:
  // Between the two, so that it ends after the guard.
  struct Loan {
    std::recursive_mutex* mutex;
    ~Loan() {
      if (mutex != nullptr) [[unlikely]] {
        mutex->unlock();
      }
    }
  } loan_;

 public:
  Guard guard;
};

}  // namespace reconq::detail
