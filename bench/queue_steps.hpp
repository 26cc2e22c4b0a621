// Steps that several workloads share.
#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <span>
#include <stdexcept>
#include <utility>
#include <vector>

#include <reconq/queue.hpp>

#include "checks.hpp"

namespace reconq::bench {

template <class Keys>
using QueueFor = Queue<typename Keys::Key>;

void add_all(auto& queue, const auto& keys) {
  for (std::size_t i = 0; i < keys.size(); ++i) queue.add(keys[i]);
}

auto next_claim(auto& queue) {
  auto claim = queue.get();
  if (!claim) throw std::runtime_error("get returned nothing from an open queue");
  return *std::move(claim);
}

/// Gets and ends the keys that are ready.
Tally take_ready(auto& queue) {
  Tally got;
  for (std::size_t left = queue.size(); left > 0; --left) {
    auto claim = next_claim(queue);
    got.add(claim.key());
    claim.done();
  }
  return got;
}

inline constexpr std::size_t kBatchSize = 256;

/// As add_all, through add_many.
template <class Keys>
void add_in_batches(QueueFor<Keys>& queue, const Keys& keys) {
  std::array<decltype(keys[0]), kBatchSize> batch{};
  std::array<Added, kBatchSize> results{};
  for (std::size_t first = 0; first < keys.size(); first += kBatchSize) {
    const std::size_t count = std::min(kBatchSize, keys.size() - first);
    for (std::size_t i = 0; i < count; ++i) batch[i] = keys[first + i];
    queue.add_many(std::span(batch).first(count), results);
  }
}

/// As take_ready, through get_many.
template <class Key>
Tally take_ready_in_batches(Queue<Key>& queue) {
  Tally got;
  std::vector<Claim<Key>> claims;
  claims.reserve(kBatchSize);
  for (const std::size_t ready = queue.size(); got.count < ready; claims.clear()) {
    if (queue.get_many(claims, kBatchSize) == 0) {
      throw std::runtime_error("get_many returned nothing from an open queue");
    }
    for (Claim<Key>& claim : claims) {
      got.add(claim.key());
      claim.done();
    }
  }
  return got;
}

/// Returns once every earlier delayed add is in the wheel: they all pass through one inbox, and a
/// sentinel follows them. Ends any key that fell due meanwhile, and returns how many did.
template <class Keys>
std::size_t absorb(QueueFor<Keys>& queue) {
  const typename Keys::Key sentinel = Keys::sentinel();
  queue.add_after(sentinel, std::chrono::nanoseconds(1));
  for (std::size_t early = 0;; ++early) {
    auto claim = next_claim(queue);
    const bool found = claim.key() == sentinel;
    claim.done();
    if (found) return early;
  }
}

}  // namespace reconq::bench
