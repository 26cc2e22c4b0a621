// A hash table of nodes, each of which has its key in the same allocation. Nodes never move, so
// everything else refers to a key by its node. Not thread-safe.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <memory>
#include <new>
#include <stdexcept>
#include <utility>
#include <vector>

#include <reconq/backoff.hpp>
#include <reconq/detail/erased.hpp>

#include "base/seam.hpp"

namespace reconq::detail::cache {

/// Never zero.
using Hash = std::uint32_t;

Hash hash_key(const KeyOps* ops, RawKey key, std::uint64_t seed);

/// The key comes first, where it has the allocator's alignment, and its node follows.
constexpr std::size_t key_room(std::size_t size) noexcept {
  return (size + alignof(void*) - 1) / alignof(void*) * alignof(void*);
}

template <class Node>
RawKey key_of(const Node& node) noexcept {
  return {reinterpret_cast<const char*>(&node) - key_room(node.key_size), node.key_size};
}

/// `Node` has a `std::uint32_t key_size`. The table owns its nodes.
template <class Node>
class KeyTable {
 public:
  struct Free {
    void operator()(Node* node) const noexcept {
      char* const block = reinterpret_cast<char*>(node) - key_room(node->key_size);
      const RawKey key = key_of(*node);
      node->~Node();
      if (ops != nullptr) ops->destroy(key);
      ::operator delete(block);
    }

    const KeyOps* ops = nullptr;
  };
  using Owned = std::unique_ptr<Node, Free>;

  explicit KeyTable(const KeyOps* ops) noexcept : ops_(ops) {}
  KeyTable(const KeyTable&) = delete;
  KeyTable& operator=(const KeyTable&) = delete;
  ~KeyTable() {
    for_each([this](Node& node) { Free{ops_}(&node); });
  }

  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  /// Safe to call concurrently with any other call.
  [[nodiscard]] Hash hash(RawKey key) const { return hash_key(ops_, key, seed_); }

  [[nodiscard]] Node* find(RawKey key, Hash hash) const {
    return find_if(hash, [&](const Node& node) {
      fetch(node, key.size());
      return ops_ == nullptr ? key_of(node) == key : ops_->equal(key_of(node), key);
    });
  }

  [[nodiscard]] Node* find(RawKey key) const { return find(key, hash(key)); }

  /// Any node with this hash.
  [[nodiscard]] Node* find(Hash hash) const noexcept {
    return find_if(hash, [](const Node&) { return true; });
  }

  /// Prefetches what a find of `hash` will read first.
  void prefetch(Hash hash) const noexcept {
    if (size_ != 0) seam::prefetch_to_read(&pairs_[(hash & mask()) / 2]);
  }

  /// Reads the key's slot, and prefetches its node.
  void prefetch_node(RawKey key) const {
    if (const Node* node = find(hash(key))) fetch(*node, key.size());
  }

  void for_each(const auto& visit) const {
    for (std::size_t at = 0; at < capacity(); ++at) {
      if (slot(at).hash != 0) visit(*slot(at).node);
    }
  }

  [[nodiscard]] Owned make(RawKey key) const {
    static_assert(alignof(Node) <= alignof(void*));
    if (key.size() > std::numeric_limits<std::uint32_t>::max()) {
      throw std::length_error("reconq: Informer: a key or index value is over 4 GiB");
    }
    const std::size_t room = key_room(key.size());
    char* const block = static_cast<char*>(::operator new(room + sizeof(Node)));
    if (ops_ == nullptr) {
      key.copy(block, key.size());
    } else {
      try {
        ops_->copy(block, key);
      } catch (...) {
        ::operator delete(block);
        throw;
      }
    }
    Owned node(::new (block + room) Node(), Free{ops_});
    node->key_size = static_cast<std::uint32_t>(key.size());
    return node;
  }

  /// Must be called before each insert.
  void make_room() {
    if (size_ < capacity() / 4 * 3) return;
    if (size_ >= kMostNodes) throw std::length_error("reconq: Informer: too many objects");
    resize(std::max(kFewestSlots, 2 * capacity()));
  }

  /// The key must be absent.
  Node& insert(Owned node, Hash hash) noexcept {
    ++size_;
    place({hash, node.get()});
    return *node.release();
  }

  Owned extract(Node& node, Hash hash) noexcept {
    std::size_t hole = hash & mask();
    while (slot(hole).node != &node) hole = next(hole);
    // Backward-shift deletion: later nodes of the probe sequence move back, so no tombstone is
    // needed.
    for (std::size_t at = next(hole); slot(at).hash != 0; at = next(at)) {
      if (((at - slot(at).hash) & mask()) < ((at - hole) & mask())) continue;
      set(hole, slot(at));
      hole = at;
    }
    set(hole, {});
    if (--size_ < capacity() / 8 && capacity() > kFewestSlots) shrink();
    return Owned(&node, Free{ops_});
  }

  /// Frees every node, for the destructor of an owner that has a list of them all. That list is
  /// closer to address order than the slots are, which makes freeing several times faster.
  void free_in_order(const std::vector<Node*>& all) noexcept {
    for (Node* node : all) Free{ops_}(node);
    pairs_.clear();
  }

 private:
  struct Slot {
    Hash hash = 0;
    Node* node = nullptr;
  };
  /// Two slots with no padding. A packed struct for one slot would hide its pointer from leak
  /// checkers.
  struct SlotPair {
    std::array<Hash, 2> hashes{};
    std::array<Node*, 2> nodes{};

    Slot operator[](std::size_t half) const noexcept { return {hashes[half], nodes[half]}; }
  };

  static constexpr std::size_t kFewestSlots = 16;
  static constexpr std::size_t kMostNodes = std::size_t{3} << 29U;

  [[nodiscard]] Slot slot(std::size_t at) const noexcept { return pairs_[at / 2][at % 2]; }
  void set(std::size_t at, Slot entry) noexcept {
    pairs_[at / 2].hashes[at % 2] = entry.hash;
    pairs_[at / 2].nodes[at % 2] = entry.node;
  }
  [[nodiscard]] std::size_t capacity() const noexcept { return 2 * pairs_.size(); }
  [[nodiscard]] std::size_t mask() const noexcept { return capacity() - 1; }
  [[nodiscard]] std::size_t next(std::size_t at) const noexcept { return (at + 1) & mask(); }

  /// Prefetches the key and the node together. Otherwise the read of the key would have to wait for
  /// the read of its size.
  static void fetch(const Node& node, std::size_t key_size) noexcept {
    seam::prefetch_to_read(reinterpret_cast<const char*>(&node) - key_room(key_size));
    seam::prefetch_to_read(&node.key_size);
  }

  [[nodiscard]] Node* find_if(Hash hash, const auto& matches) const {
    if (size_ == 0) return nullptr;
    for (std::size_t at = hash & mask(); slot(at).hash != 0; at = next(at)) {
      if (slot(at).hash == hash && matches(*slot(at).node)) return slot(at).node;
    }
    return nullptr;
  }

  void place(Slot entry) noexcept {
    std::size_t at = entry.hash & mask();
    while (slot(at).hash != 0) at = next(at);
    set(at, entry);
  }

  void resize(std::size_t count) {
    for (const SlotPair& pair : std::exchange(pairs_, std::vector<SlotPair>(count / 2))) {
      for (const Slot entry : {pair[0], pair[1]}) {
        if (entry.hash != 0) place(entry);
      }
    }
  }

  void shrink() noexcept {
    try {
      resize(capacity() / 2);
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the next delete tries again.
    }
  }

  const KeyOps* ops_;
  std::uint64_t seed_ = random_seed();
  std::size_t size_ = 0;
  // Linear probing, with a power-of-two number of slots. An empty slot has hash zero and a null
  // node.
  std::vector<SlotPair> pairs_;
};

}  // namespace reconq::detail::cache
