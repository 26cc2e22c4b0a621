// A bare hand-off from one producer to one worker, which sleeps on a futex or spins on a flag: the
// least that either can cost. It merges nothing, and has a cell ready for each key.
#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "claim.hpp"
#include "keys.hpp"

namespace reconq::bench {

enum class Waiting : std::uint8_t { futex, spin };

template <class Key, Waiting kWaiting>
class Handoff {
  using View = ViewOf<Key>;

 public:
  using Claim = BaselineClaim<Handoff, View>;

  explicit Handoff(std::size_t keys) : cells_(keys) {}

  void add(View key) {
    cells_.at(added_) = inline_copy(key);
    publish(++added_);
  }

  /// Nothing once closed and empty.
  std::optional<Claim> get() {
    for (;;) {
      // Acquire: pairs with publish().
      const std::uint32_t word = word_.load(std::memory_order_acquire);
      if (taken_ < (word & ~kClosed)) return Claim{this, cells_[taken_++]};
      if ((word & kClosed) != 0) return std::nullopt;
      if constexpr (kWaiting == Waiting::futex) futex(FUTEX_WAIT_PRIVATE, word);
    }
  }

  static View key_of(View key) noexcept { return key; }
  void done(View /*key*/) noexcept {}

  /// The producer's call.
  void close() noexcept { publish(added_ | kClosed); }

 private:
  static constexpr std::uint32_t kClosed = 1U << 31U;

  void publish(std::uint32_t word) noexcept {
    word_.store(word, std::memory_order_release);
    if constexpr (kWaiting == Waiting::futex) futex(FUTEX_WAKE_PRIVATE, 1);
  }

  // Not std::atomic::wait, which spins first.
  void futex(int operation, std::uint32_t value) noexcept {
    syscall(SYS_futex, &word_, operation, value, nullptr, nullptr, 0);
  }

  std::vector<InlineKey<Key>> cells_;
  std::atomic<std::uint32_t> word_ = 0;  // The keys added, and kClosed.
  std::uint32_t added_ = 0;              // The producer's.
  std::uint32_t taken_ = 0;              // The worker's.
};

template <class Key>
using FutexHandoff = Handoff<Key, Waiting::futex>;
template <class Key>
using FlagHandoff = Handoff<Key, Waiting::spin>;

}  // namespace reconq::bench
