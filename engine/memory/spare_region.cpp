#include "memory/spare_region.hpp"

namespace reconq::detail {

void SpareRegion::ask() noexcept {
  Bell* bell = bell_.load(std::memory_order_acquire);  // Pairs with serve_with().
  // Relaxed: at worst, one request is needless or is missed.
  if (bell == nullptr || ready_.load(std::memory_order_relaxed) != nullptr) return;
  if (!wanted_.exchange(true, std::memory_order_seq_cst)) bell->ring();
}

void SpareRegion::prepare() noexcept {
  // Relaxed: only this thread sets it.
  void* memory =
      ready_.load(std::memory_order_relaxed) == nullptr ? seam::map(bytes_, bytes_) : nullptr;
  if (memory != nullptr) {
    seam::want_huge_pages(memory, bytes_, true);
    // Fault the page in with a store, since MADV_POPULATE_WRITE would block every mmap in the
    // process.
    *static_cast<volatile std::byte*>(memory) = std::byte{0};
    ready_.store(memory, std::memory_order_release);  // Pairs with take().
  }
  wanted_.store(false, std::memory_order_seq_cst);
}

void SpareRegion::drop() noexcept {
  wanted_.store(false, std::memory_order_seq_cst);
  if (void* memory = take()) seam::unmap(memory, bytes_);
}

}  // namespace reconq::detail
