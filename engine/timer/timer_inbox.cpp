#include "timer/timer_inbox.hpp"

#include <algorithm>
#include <new>
#include <utility>

#if __has_include(<concurrentqueue/moodycamel/concurrentqueue.h>)
#include <concurrentqueue/moodycamel/concurrentqueue.h>
#else
#include <concurrentqueue/concurrentqueue.h>
#endif

#include "base/tuning.hpp"

namespace reconq::detail {
namespace {

// The backlog is counted in steps of this many timers, so that threads seldom write it.
constexpr std::uint64_t kBacklogStep = tuning::kInboxBlockTimers;

// moodycamel's allocator takes no argument, so the call that may allocate leaves its cache here.
constinit thread_local SlabCache* allocating_cache = nullptr;

}  // namespace

struct InboxTraits : moodycamel::ConcurrentQueueDefaultTraits {
  static constexpr std::size_t BLOCK_SIZE = tuning::kInboxBlockTimers;
  static constexpr std::size_t EXPLICIT_BLOCK_EMPTY_COUNTER_THRESHOLD = 2;
  static constexpr std::size_t EXPLICIT_INITIAL_INDEX_SIZE = 4;
  static constexpr std::size_t INITIAL_IMPLICIT_PRODUCER_HASH_SIZE = 0;

  /// A header before each allocation, which says how to free it.
  struct alignas(16) Origin {
    SlabAllocator* slabs;  // Null for a mapping.
    std::size_t handle_or_bytes;
  };

  static void* malloc(std::size_t bytes) noexcept {
    bytes += sizeof(Origin);
    if (bytes > SizeClass::kLargest) {
      void* mapping = seam::map(bytes, 0);
      return mapping == nullptr ? nullptr : ::new (mapping) Origin{nullptr, bytes} + 1;
    }
    SlabAllocator& slabs = allocating_cache->slabs();
    const Handle block = allocating_cache->allocate(SizeClass::plain(bytes));
    return block == 0 ? nullptr : ::new (slabs.address_of(block)) Origin{&slabs, block} + 1;
  }

  static void free(void* memory) noexcept {
    if (memory == nullptr) return;
    Origin* origin = static_cast<Origin*>(memory) - 1;
    if (origin->slabs == nullptr) return seam::unmap(origin, origin->handle_or_bytes);
    origin->slabs->free(static_cast<Handle>(origin->handle_or_bytes));
  }
};

struct TimerInbox::Queue {
  moodycamel::ConcurrentQueue<Timer, InboxTraits> timers{0};
  moodycamel::ProducerToken token{timers};
};

void TimerInbox::destroy() noexcept {
  if (queue_ == nullptr) return;
  queue_->~Queue();
  InboxTraits::free(std::exchange(queue_, nullptr));
}

bool TimerInbox::release() noexcept {
  if (posted_ != taken_ || listed_.load(std::memory_order_seq_cst)) return false;
  destroy();
  return true;
}

[[gnu::noinline]] bool TimerInboxes::post(TimerInbox& inbox, const Timer& timer) noexcept {
  allocating_cache = &inbox.cache_;
  if (inbox.queue_ == nullptr) [[unlikely]] {
    void* memory = InboxTraits::malloc(sizeof(TimerInbox::Queue));
    if (memory == nullptr) return false;
    inbox.queue_ = ::new (memory) TimerInbox::Queue;
    if (!inbox.queue_->token.valid()) {
      inbox.destroy();
      return false;
    }
  }
  if (!inbox.queue_->timers.enqueue(inbox.queue_->token, timer)) return false;
  if (++inbox.posted_ % kBacklogStep == 0) {
    backlog_.fetch_add(kBacklogStep, std::memory_order_relaxed);
  }
  if (!inbox.listed_.exchange(true, std::memory_order_seq_cst)) list(inbox);
  return true;
}

void TimerInboxes::list(TimerInbox& inbox) noexcept {
  // Relaxed reads: the CAS checks them. seq_cst: pairs with the exchange in take().
  inbox.next_ = listed_.load(std::memory_order_relaxed);
  while (!listed_.compare_exchange_weak(inbox.next_, &inbox, std::memory_order_seq_cst,
                                        std::memory_order_relaxed)) {
  }
}

std::size_t TimerInboxes::take(std::span<Timer> out) noexcept {
  const auto take_from = [&](TimerInbox& inbox, std::size_t most) {
    const std::size_t count = inbox.queue_->timers.try_dequeue_bulk_from_producer(
        inbox.queue_->token, out.data(), std::min(most, out.size()));
    const std::uint64_t steps = (inbox.taken_ % kBacklogStep + count) / kBacklogStep;
    inbox.taken_ += count;
    if (steps != 0) {
      backlog_.fetch_sub(static_cast<std::int64_t>(steps * kBacklogStep),
                         std::memory_order_relaxed);
    }
    return count;
  };

  while (left_in_unlisted_ == 0) {  // Repeats past inboxes that are empty.
    if (in_hand_ == nullptr) {
      if (listed_.load(std::memory_order_seq_cst) == nullptr) return 0;
      in_hand_ = listed_.exchange(nullptr, std::memory_order_seq_cst);
    }
    TimerInbox& inbox = *std::exchange(in_hand_, in_hand_->next_);
    if (inbox.queue_->timers.size_approx() > out.size()) {
      list(inbox);
      return take_from(inbox, out.size());
    }
    inbox.listed_.exchange(false, std::memory_order_seq_cst);
    unlisted_ = &inbox;
    left_in_unlisted_ = inbox.queue_->timers.size_approx();
  }
  const std::size_t count = take_from(*unlisted_, left_in_unlisted_);
  left_in_unlisted_ -= count;
  return count;
}

}  // namespace reconq::detail
