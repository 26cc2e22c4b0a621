// A large table of atomics that start at zero, and cost memory only where they are written.
#pragma once

#include <cstddef>
#include <new>

#include "base/seam.hpp"

namespace reconq::detail {

template <class T, std::size_t Size>
class MappedArray {
 public:
  MappedArray() : items_(static_cast<Atomic<T>*>(seam::map(kBytes, 0))) {
    if (items_ == nullptr) throw std::bad_alloc();
  }
  MappedArray(const MappedArray&) = delete;
  MappedArray& operator=(const MappedArray&) = delete;
  ~MappedArray() { seam::unmap(items_, kBytes); }

  Atomic<T>& operator[](std::size_t index) const noexcept { return items_[index]; }

 private:
  static constexpr std::size_t kBytes = Size * sizeof(Atomic<T>);

  Atomic<T>* items_;
};

}  // namespace reconq::detail
