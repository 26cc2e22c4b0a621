// Steps that several workloads share.
#pragma once

#include <chrono>
#include <cstddef>
#include <optional>
#include <stdexcept>
#include <utility>

#include <reconq/queue.hpp>

#include "checks.hpp"

namespace reconq::bench {

template <class Keys>
using QueueFor = Queue<typename Keys::Key>;

template <class Keys>
void add_all(QueueFor<Keys>& queue, const Keys& keys) {
  for (std::size_t i = 0; i < keys.size(); ++i) queue.add(keys[i]);
}

template <class Key>
Claim<Key> next_claim(Queue<Key>& queue) {
  std::optional<Claim<Key>> claim = queue.get();
  if (!claim) throw std::runtime_error("get returned nothing from an open queue");
  return *std::move(claim);
}

/// Gets and ends the keys that are ready.
template <class Key>
Tally take_ready(Queue<Key>& queue) {
  Tally got;
  for (std::size_t left = queue.size(); left > 0; --left) {
    Claim<Key> claim = next_claim(queue);
    got.add(claim.key());
    claim.done();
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
