// A slot of the index, and how to search the four that share a cache line. Index states the
// protocol.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/seam.hpp"
#include "index/key_state.hpp"
#include "index/key_store.hpp"
#include "memory/memory.hpp"

// A test seam must see every access, so it gets the portable search.
#if defined(__x86_64__) && !defined(RECONQ_SEAM_HEADER)
#define RECONQ_VECTOR_SEARCH 1
#include <emmintrin.h>
#endif

namespace reconq::detail {

struct Slot {
  Atomic<std::uint64_t> word{0};
  Atomic<KeyId> id{0};  // With IdProbe::kMark. Written once, before the word leaves idle.

  /// seq_cst, like every access to a published slot.
  [[nodiscard]] KeyState state() const noexcept {
    return KeyState(word.load(std::memory_order_seq_cst) & ~KeyState::kFrozen);
  }

  /// False if the key is in another state, or frozen.
  bool try_swap(KeyState from, KeyState to) noexcept {
    std::uint64_t seen = from.bits();
    return word.compare_exchange_strong(seen, to.bits(), std::memory_order_seq_cst,
                                        std::memory_order_seq_cst);
  }

  enum class Add : std::uint8_t { refused, readied, merged };
  /// The usual add of the key that has this slot, whose word is thought to be `state`.
  [[gnu::always_inline]] Add try_add(KeyState state, bool may_ready) noexcept {
    if (state == KeyState()) {
      return may_ready && try_swap(state, kPlainlyReady) ? Add::readied : Add::refused;
    }
    // That write publishes the caller's own.
    return state.absorbs_add() && try_swap(state, state) ? Add::merged : Add::refused;
  }

  /// False if the slot is taken.
  bool try_occupy(KeyId key) noexcept {
    KeyId none = 0;
    return id.compare_exchange_strong(none, key | IdProbe::kMark, std::memory_order_seq_cst,
                                      std::memory_order_seq_cst);
  }
};

/// A short cut that puts a key in an empty slot. Returns what the probe's id_from() takes, or 0.
[[gnu::always_inline]] inline KeyId try_insert(const Memory::Participant& /*pinned*/, Slot& vacancy,
                                               const IdProbe& probe) noexcept {
  const KeyId id = probe.id_from(0);
  return vacancy.try_occupy(id) ? id | IdProbe::kMark : 0;
}

[[gnu::always_inline]] inline KeyId try_insert(const Memory::Participant& pinned, Slot& vacancy,
                                               const BytesProbe& probe) noexcept {
  const Handle copy = KeyStore::try_copy(pinned.blocks(), probe.key);
  if (copy == 0) [[unlikely]] {
    return 0;
  }
  if (!vacancy.try_occupy(probe.id_from(copy))) [[unlikely]] {
    probe.keys.release(copy);
    return 0;
  }
  return copy;
}

inline constexpr std::size_t kLineSlots = kCacheLine / sizeof(Slot);

/// One bit for each slot of a line. The slots are read one by one, in no set order.
struct LineView {
  static constexpr unsigned kAll = (1U << kLineSlots) - 1;

  unsigned same_hash = 0;
  unsigned occupied = 0;
};

/// The slot of the lowest bit. There must be one.
[[gnu::always_inline]] inline Slot* first_of(Slot* line, unsigned bits) noexcept {
  // In bytes and unsigned, which spares a sign extension.
  const unsigned offset = static_cast<unsigned>(__builtin_ctz(bits)) * unsigned{sizeof(Slot)};
  return reinterpret_cast<Slot*>(reinterpret_cast<std::byte*>(line) + offset);
}

/// Takes no branch on what it loads, so the processor can go on to the caller's next key, and
/// overlap the two misses.
[[gnu::always_inline]] inline LineView view_line(const Slot* line, std::uint32_t hash) noexcept {
  const std::uint32_t marked = hash | hash_of(IdProbe::kMark);
#ifdef RECONQ_VECTOR_SEARCH
  // C++ has no atomic vector load. This one reads each aligned word whole, and is ordered like any
  // other load on x86.
  const auto load = [](const Slot& slot) {
    __m128 contents;
    asm volatile("movaps %1, %0" : "=x"(contents) : "m"(slot));
    return contents;
  };
  static_assert(kLineSlots == 4);
  const __m128 hashes = _mm_movehl_ps(_mm_unpackhi_ps(load(line[2]), load(line[3])),
                                      _mm_unpackhi_ps(load(line[0]), load(line[1])));
  const __m128i same =
      _mm_cmpeq_epi32(_mm_castps_si128(hashes), _mm_set1_epi32(static_cast<int>(marked)));
  return {.same_hash = static_cast<unsigned>(_mm_movemask_ps(_mm_castsi128_ps(same))),
          .occupied = static_cast<unsigned>(_mm_movemask_ps(hashes))};
#else
  LineView view;
  for (std::size_t i = 0; i < kLineSlots; ++i) {
    const KeyId id = line[i].id.load(std::memory_order_seq_cst);
    view.same_hash |= static_cast<unsigned>(hash_of(id) == marked) << i;
    view.occupied |= static_cast<unsigned>(id != 0) << i;
  }
  return view;
#endif
}

}  // namespace reconq::detail
