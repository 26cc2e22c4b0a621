// Text that never changes, and that copies share. Unlike a std::shared_ptr, an empty one can be a
// constant.
#pragma once

#include <string_view>
#include <utility>

namespace reconq::detail {

class SharedText {
 public:
  constexpr SharedText() noexcept = default;
  /// Empty if there is no memory.
  explicit SharedText(std::string_view text) noexcept;

  constexpr SharedText(const SharedText& other) noexcept : block_(other.block_) {
    if (block_ != nullptr) share(*block_);
  }
  constexpr SharedText(SharedText&& other) noexcept
      : block_(std::exchange(other.block_, nullptr)) {}
  constexpr SharedText& operator=(SharedText other) noexcept {
    std::swap(block_, other.block_);
    return *this;
  }
  constexpr ~SharedText() {
    if (block_ != nullptr) [[unlikely]] {
      release(block_);
    }
  }

  [[nodiscard]] constexpr bool empty() const noexcept { return block_ == nullptr; }
  [[nodiscard]] std::string_view view() const noexcept;

 private:
  struct Block;

  static void share(Block& block) noexcept;
  static void release(Block* block) noexcept;

  Block* block_ = nullptr;
};

}  // namespace reconq::detail
