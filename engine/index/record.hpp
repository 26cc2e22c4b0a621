// A key's record: its state, the fields that its queue's options need, and the key itself.
//
//   | state and number: 24 bytes | fields | the key's bytes or object | its tenant's handle |
//
// `number` is that of the KeyRef: an integer key, a length or the user's hash. The state must be
// aligned to 16 bytes, and a block is aligned only to 8. So a block at a multiple of 16 has the
// state and then the number, and any other has the number and then the state.
//
// Records are type-stable: their memory is only ever reused for other records. So any thread may
// read or CAS the state through a handle, however old. The rest may be read only while the key is
// running, or under a hazard pointer.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "base/atomic_pair.hpp"
#include "index/key_state.hpp"
#include "memory/slab_allocator.hpp"

namespace reconq::detail {

class Record {
 public:
  static constexpr std::size_t kHeaderBytes = 24;

  Record() = default;
  Record(AddressMap addresses, Handle handle) noexcept
      : block_(addresses[handle]), handle_(handle) {}

  explicit operator bool() const noexcept { return block_ != nullptr; }
  [[nodiscard]] Handle handle() const noexcept { return handle_; }

  /// The two words may be from different moments: see AtomicPair.
  [[nodiscard]] KeyState load() const noexcept { return KeyState(pair().load()); }

  /// Like load(), but never torn: returns a state that the key really had, or one that is not
  /// in_index().
  [[nodiscard]] KeyState load_whole() const noexcept {
    KeyState state = load();
    while (state.in_index() && !replace(state, state)) state = load();
    return state;
  }

  /// The CAS on the state. All CASes on a record are ordered, so a run sees everything that was
  /// written before the add that it serves.
  [[nodiscard, gnu::always_inline]] bool replace(KeyState before, KeyState after) const noexcept {
    return pair().replace(before.bits(), after.bits());
  }

  /// Like replace(state, state) for a dirty key, but writes nothing, so a hot key's cache line
  /// stays shared. The fence makes the caller's writes visible before the load. If the load still
  /// finds the key dirty, the CAS that starts its run comes later, and is a full fence too, so the
  /// run sees those writes. That holds on every processor, but C++ promises it only for atomic
  /// data.
  ///
  /// It compares the low word alone. A ready key's ticket is there, so that word is the same only
  /// if the key has been ready throughout. A key that is running and dirty again is owed a run.
  [[nodiscard, gnu::always_inline]] bool confirm(KeyState state) const noexcept {
#if defined(RECONQ_TSAN) && !defined(RECONQ_SEAM_WATCHES)
    return replace(state, state);  // TSan does not model fences.
#else
    seam::before_publishing_fence();
    seam::full_fence();
    return pair().low.load(std::memory_order_seq_cst) == state.bits().low;
#endif
  }

  /// Sets the state without a CAS. The record must not be in the index, so that no CAS can change
  /// it.
  void store(KeyState state) const noexcept {
    // Release: pairs with load(). Until the low word is written, a swap finds the record free.
    pair().high.store(state.bits().high, std::memory_order_release);
    pair().low.store(state.bits().low, std::memory_order_release);
  }

  [[nodiscard]] std::byte* number_bytes() const noexcept { return block_ + (~address() & 8U) * 2; }
  [[nodiscard]] std::uint64_t number() const noexcept {
    std::uint64_t value = 0;
    std::memcpy(&value, number_bytes(), sizeof value);
    return value;
  }

  /// `offset` counts from the start of the record.
  [[nodiscard]] std::byte* bytes_at(std::size_t offset) const noexcept { return block_ + offset; }
  template <class T>
  [[nodiscard]] T& field(std::size_t offset) const noexcept {
    return *reinterpret_cast<T*>(bytes_at(offset));
  }

  void prefetch() const noexcept { seam::prefetch_to_write(block_ + 8); }

 private:
  [[nodiscard]] std::uintptr_t address() const noexcept {
    return reinterpret_cast<std::uintptr_t>(block_);
  }
  [[nodiscard]] AtomicPair& pair() const noexcept { return field<AtomicPair>(address() & 8U); }

  std::byte* block_ = nullptr;
  Handle handle_ = 0;
};

/// One swap of a key's state.
struct Change {
  Record record;
  KeyState before;
  KeyState after;
};

}  // namespace reconq::detail
