// The stop token of one run, and its cause. Any thread may call it.
//
// A superseding add must find the signal with no lock. So a running key's state names a small block
// that shares the signal, and whoever swaps that name out of the state owns the block.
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

  /// The first caller gets the source, and the others an empty one. It must request the stop once
  /// it holds no lock and no pin, since that runs the user's callbacks.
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
    // Relaxed: as in trip().
    return source_.stop_requested() ? cause_.load(std::memory_order_relaxed) : StopCause::none;
  }

 private:
  std::stop_source source_;
  Atomic<StopCause> cause_{StopCause::none};
};

}  // namespace reconq::detail
