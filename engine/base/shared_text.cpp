#include <atomic>
#include <cstddef>
#include <new>

#include <reconq/detail/shared_text.hpp>

namespace reconq::detail {

/// The header of the allocation. The text's bytes follow it.
struct SharedText::Block {
  std::atomic<std::size_t> owners;
  std::size_t size;

  char* bytes() noexcept { return reinterpret_cast<char*>(this + 1); }
};

SharedText::SharedText(std::string_view text) noexcept {
  void* memory = text.empty() ? nullptr : ::operator new(sizeof(Block) + text.size(), std::nothrow);
  if (memory == nullptr) return;
  block_ = ::new (memory) Block{1, text.size()};
  text.copy(block_->bytes(), text.size());
}

std::string_view SharedText::view() const noexcept {
  return empty() ? std::string_view() : std::string_view(block_->bytes(), block_->size);
}

void SharedText::share(Block& block) noexcept {
  // Relaxed: the caller is already an owner.
  block.owners.fetch_add(1, std::memory_order_relaxed);
}

void SharedText::release(Block* block) noexcept {
  // acq_rel: every other owner's reads happen-before the delete.
  if (block->owners.fetch_sub(1, std::memory_order_acq_rel) == 1) ::operator delete(block);
}

}  // namespace reconq::detail
