// Says whether max_keys keys are live, with no cache line that every call writes. Lock-free.
//
// The first 63 thread contexts each count in their own cache line, and the rest share one. So that
// an add need not sum those counts, contexts also reserve capacity in batches. While the total
// reserved is below max_keys, the queue cannot be full.
//
// sum() reads the arrivals before the departures, so it never overestimates, and a refusal is
// always right. The queue can exceed the bound by at most the number of adds in progress.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "base/seam.hpp"
#include "base/tuning.hpp"

namespace reconq::detail {

class KeyBound {
  struct alignas(kCacheLine) Counts {
    Atomic<std::uint64_t> came{0};
    Atomic<std::uint64_t> left{0};
  };

 public:
  /// What one thread context keeps.
  struct Client {
    Counts* counts = nullptr;
    std::int64_t spare_places = 0;
  };

  explicit KeyBound(std::int64_t max_keys) noexcept : max_keys_(max_keys) {}

  [[nodiscard]] bool is_full() const noexcept {
    // Relaxed, as are its writes: the bound allows for adds that are in progress.
    return reserved_.load(std::memory_order_relaxed) >= max_keys_ && sum() >= max_keys_;
  }

  /// Counts a key that has become live (`came`), or has stopped being live.
  [[gnu::always_inline]] void count(Client& client, bool came) noexcept {
    client.spare_places += came ? -1 : 1;
    if (client.spare_places < 0 || client.spare_places > 2 * kBatch || client.counts == nullptr)
        [[unlikely]] {
      settle(client);
    }
    // Release: pairs with sum(). The load is relaxed, since only this client writes there.
    Atomic<std::uint64_t>& counter = came ? client.counts->came : client.counts->left;
    if (client.counts == &counts_.back()) {
      counter.fetch_add(1, std::memory_order_release);
    } else {
      counter.store(counter.load(std::memory_order_relaxed) + 1, std::memory_order_release);
    }
  }

 private:
  static constexpr std::int64_t kBatch = tuning::pick(32, 1);

  [[gnu::noinline]] void settle(Client& client) noexcept {
    if (client.counts == nullptr) {
      // Relaxed: it only hands out numbers.
      const std::size_t number = clients_.fetch_add(1, std::memory_order_relaxed);
      client.counts = &counts_[std::min(number, counts_.size() - 1)];
    }
    reserved_.fetch_add(kBatch - client.spare_places, std::memory_order_relaxed);
    client.spare_places = kBatch;
  }

  [[nodiscard, gnu::noinline]] std::int64_t sum() const noexcept {
    std::uint64_t live = 0;
    for (const Counts& counts : in_use()) live += counts.came.load(std::memory_order_acquire);
    for (const Counts& counts : in_use()) live -= counts.left.load(std::memory_order_acquire);
    return static_cast<std::int64_t>(live);
  }

  [[nodiscard]] std::span<const Counts> in_use() const noexcept {
    // Relaxed: a count that the caller must see happens after its client got a number.
    return {counts_.data(), std::min(clients_.load(std::memory_order_relaxed), counts_.size())};
  }

  const std::int64_t max_keys_;
  Atomic<std::size_t> clients_{0};
  Atomic<std::int64_t> reserved_{0};  // The live keys, plus every client's unused reservation.
  std::array<Counts, tuning::pick(64U, 3U)> counts_;
};

}  // namespace reconq::detail
