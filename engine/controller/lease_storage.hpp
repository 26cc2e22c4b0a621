#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include <reconq/detail/queue_core.hpp>

namespace reconq::detail {

/// While it lives, gives an integer key's lease the storage that Reconciler needs.
class LeaseStorage {
 public:
  explicit LeaseStorage(Lease& lease) noexcept {
    if (lease.key == nullptr) lease.key = bytes_.data();
  }
  LeaseStorage(const LeaseStorage&) = delete;
  LeaseStorage& operator=(const LeaseStorage&) = delete;
  ~LeaseStorage() = default;

 private:
  alignas(std::uint64_t) std::array<std::byte, sizeof(std::uint64_t)> bytes_{};
};

}  // namespace reconq::detail
