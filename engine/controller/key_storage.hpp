#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include <reconq/detail/queue_core.hpp>

namespace reconq::detail {

/// While it lives, gives an integer key's handle the storage that Reconciler needs.
class KeyStorage {
 public:
  explicit KeyStorage(RunHandle& handle) noexcept {
    if (handle.key == nullptr) handle.key = bytes_.data();
  }
  KeyStorage(const KeyStorage&) = delete;
  KeyStorage& operator=(const KeyStorage&) = delete;
  ~KeyStorage() = default;

 private:
  alignas(std::uint64_t) std::array<std::byte, sizeof(std::uint64_t)> bytes_{};
};

}  // namespace reconq::detail
