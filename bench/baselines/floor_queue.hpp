// The floor: about the least that a queue of keys can cost, one call at a time.
//
// It is no rival. Its table is sized and touched beforehand, and never deletes. It has no timers,
// and get spins. An add, a get and an end each take one atomic write to the key's slot, and ready
// slots pass through moodycamel's queue.
#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <new>
#include <optional>
#include <span>
#include <thread>

#include <absl/hash/hash.h>
#if __has_include(<concurrentqueue/moodycamel/concurrentqueue.h>)
#include <concurrentqueue/moodycamel/concurrentqueue.h>
#else
#include <concurrentqueue/concurrentqueue.h>
#endif

#include "claim.hpp"
#include "keys.hpp"

namespace reconq::bench {

template <class Key>
class FloorQueue {
  using View = ViewOf<Key>;

  // A slot's word. An add sets kOwed, a get swaps that for kRunning, and an end clears kRunning.
  static constexpr std::uint32_t kEmpty = 0;
  static constexpr std::uint32_t kFilling = 1;
  static constexpr std::uint32_t kFilled = 2;
  static constexpr std::uint32_t kOwed = 4;
  static constexpr std::uint32_t kRunning = 8;

  struct Slot {
    std::atomic<std::uint32_t> word = kEmpty;
    InlineKey<Key> key{};  // Written once, by the thread that set kFilling.
  };

 public:
  using Claim = BaselineClaim<FloorQueue, Slot*>;

  /// No more than `keys` distinct keys may ever be added.
  explicit FloorQueue(std::size_t keys) : slots_(map_slots(2 * keys)), ready_(keys) {}
  FloorQueue(const FloorQueue&) = delete;
  FloorQueue& operator=(const FloorQueue&) = delete;
  ~FloorQueue() { munmap(slots_.data(), slots_.size_bytes()); }

  // Every write to a word is acq_rel or release, so a run sees what came before its adds.
  void add(View key) {
    const InlineKey<Key> copy = inline_copy(key);
    std::size_t at = ((absl::Hash<View>{}(key) >> 32U) * slots_.size()) >> 32U;
    for (;; at = at + 1 == slots_.size() ? 0 : at + 1) {
      Slot& slot = slots_[at];
      std::uint32_t word = slot.word.load(std::memory_order_acquire);
      if (word == kEmpty &&
          slot.word.compare_exchange_strong(word, kFilling, std::memory_order_acquire)) {
        slot.key = copy;
        slot.word.store(kFilled | kOwed, std::memory_order_release);
        return push(slot);
      }
      for (; word == kFilling; word = slot.word.load(std::memory_order_acquire)) {
        std::this_thread::yield();
      }
      if (View(slot.key) != View(copy)) continue;
      while (!slot.word.compare_exchange_weak(word, word | kOwed, std::memory_order_acq_rel)) {
      }
      if (word == kFilled) push(slot);
      return;
    }
  }

  /// Nothing once the queue is closed and empty.
  std::optional<Claim> get() {
    Tokens& mine = tokens();
    for (Slot* slot = nullptr;; std::this_thread::yield()) {
      // Acquire: pairs with close(), so the look that follows sees every add.
      const bool closed = closed_.load(std::memory_order_acquire);
      if (ready_.try_dequeue(mine.consumer, slot)) {
        slot->word.exchange(kFilled | kRunning, std::memory_order_acq_rel);
        return Claim{this, slot};
      }
      if (closed) return std::nullopt;
    }
  }

  static View key_of(const Slot* slot) noexcept { return slot->key; }

  void done(Slot* slot) {
    if ((slot->word.fetch_sub(kRunning, std::memory_order_acq_rel) & kOwed) != 0) push(*slot);
  }

  void close() noexcept { closed_.store(true, std::memory_order_release); }

  [[nodiscard]] std::size_t size() const { return ready_.size_approx(); }

  [[nodiscard]] BaselineStats stats() const {
    return {static_cast<std::size_t>(std::ranges::count_if(slots_, [](const Slot& slot) {
      return (slot.word.load(std::memory_order_acquire) & (kOwed | kRunning)) != 0;
    }))};
  }

 private:
  struct Traits : moodycamel::ConcurrentQueueDefaultTraits {
    static constexpr std::size_t BLOCK_SIZE = 256;
  };
  using Ready = moodycamel::ConcurrentQueue<Slot*, Traits>;

  struct alignas(128) Tokens {
    explicit Tokens(Ready& ready) : producer(ready), consumer(ready) {}
    moodycamel::ProducerToken producer;
    moodycamel::ConsumerToken consumer;
  };

  static std::span<Slot> map_slots(std::size_t count) {
    const std::size_t bytes = count * sizeof(Slot);
    void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) throw std::bad_alloc();
    madvise(memory, bytes, MADV_HUGEPAGE);  // A hint: small pages work too.
    const std::span slots(static_cast<Slot*>(memory), count);
    std::ranges::uninitialized_value_construct(slots);
    return slots;
  }

  Tokens& tokens() {
    thread_local std::uint64_t owner = 0;
    thread_local Tokens* mine = nullptr;
    if (owner != id_) {
      const std::scoped_lock lock(tokens_mutex_);
      mine = &tokens_.emplace_back(ready_);
      owner = id_;
    }
    return *mine;
  }

  void push(Slot& slot) {
    if (!ready_.enqueue(tokens().producer, &slot)) throw std::bad_alloc();
  }

  static inline std::atomic<std::uint64_t> last_id_ = 0;

  std::uint64_t id_ = ++last_id_;  // An address would not do: a later queue may have the same.
  std::span<Slot> slots_;
  std::atomic<bool> closed_ = false;
  Ready ready_;
  std::mutex tokens_mutex_;
  std::deque<Tokens> tokens_;
};

}  // namespace reconq::bench
