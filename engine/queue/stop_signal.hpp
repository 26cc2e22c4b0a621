// The stop token of one run, and its cause. Any thread may call it.
//
// A superseding add must find the signal without a lock. So a running key's state holds the handle
// of a small block with a shared_ptr to the signal. The thread that swaps that handle out of the
// state owns the block.
#pragma once

#include <memory>
#include <new>
#include <stop_token>
#include <utility>

#include <reconq/context.hpp>

#include "base/seam.hpp"
#include "memory/slab_allocator.hpp"

namespace reconq::detail {

class StopSignal {
 public:
  using Shared = std::shared_ptr<StopSignal>;

  /// Throws std::bad_alloc.
  static Handle put_in_block(SlabCache& cache, Shared signal) {
    const Handle block = cache.allocate(SizeClass::plain(sizeof signal));
    if (block == 0) throw std::bad_alloc();
    ::new (cache.slabs().address_of(block)) Shared(std::move(signal));
    return block;
  }

  /// Frees the block.
  static Shared take_from_block(SlabAllocator& slabs, Handle block) noexcept {
    auto* held = reinterpret_cast<Shared*>(slabs.address_of(block));
    Shared signal = std::move(*held);
    std::destroy_at(held);
    slabs.free(block);
    return signal;
  }

  /// Records the cause. The first caller gets the stop source, and later callers get an empty one.
  /// The caller must request the stop only once it holds no lock and no Guard, since that runs the
  /// user's callbacks.
  [[nodiscard]] std::stop_source trip(StopCause cause) noexcept {
    StopCause none = StopCause::none;
    // Relaxed: the request that follows publishes it to whoever sees the token fire.
    const bool first = cause_.compare_exchange_strong(none, cause, std::memory_order_relaxed,
                                                      std::memory_order_relaxed);
    return first ? source_ : std::stop_source(std::nostopstate);
  }

  [[nodiscard]] std::stop_token token() const noexcept { return source_.get_token(); }

  /// None until the token has fired.
  [[nodiscard]] StopCause cause() const noexcept {
    // Relaxed: the stop request that follows trip() publishes the cause.
    return source_.stop_requested() ? cause_.load(std::memory_order_relaxed) : StopCause::none;
  }

 private:
  std::stop_source source_;
  Atomic<StopCause> cause_{StopCause::none};
};

}  // namespace reconq::detail
