// A seam that reports every atomic write.
#pragma once

#include <atomic>
#include <cstddef>
#include <source_location>

namespace reconq::sharing {

void note_write(const void* address, std::source_location site) noexcept;

}  // namespace reconq::sharing

namespace reconq::detail {
namespace seam {
constexpr bool admit_allocation() noexcept { return true; }
inline void before_wake() noexcept {}
inline void before_pair_swap(const void* pair,
                             std::source_location site = std::source_location::current()) noexcept {
  sharing::note_write(pair, site);
}
inline void note_mapped(std::ptrdiff_t /*bytes*/) noexcept {}
}  // namespace seam

/// Laid out as std::atomic is, so the same fields share a line. A failed CAS counts as a write,
/// because it takes the line all the same.
template <class T>
class Atomic {
  using Order = std::memory_order;
  using Site = std::source_location;

 public:
  constexpr Atomic() noexcept = default;
  constexpr explicit Atomic(T value) noexcept : value_(value) {}

  [[nodiscard]] T load(Order order) const noexcept { return value_.load(order); }
  void store(T value, Order order, Site site = Site::current()) noexcept {
    written(site).store(value, order);
  }
  T exchange(T value, Order order, Site site = Site::current()) noexcept {
    return written(site).exchange(value, order);
  }
  T fetch_add(T value, Order order, Site site = Site::current()) noexcept {
    return written(site).fetch_add(value, order);
  }
  T fetch_sub(T value, Order order, Site site = Site::current()) noexcept {
    return written(site).fetch_sub(value, order);
  }
  T fetch_or(T value, Order order, Site site = Site::current()) noexcept {
    return written(site).fetch_or(value, order);
  }
  T fetch_and(T value, Order order, Site site = Site::current()) noexcept {
    return written(site).fetch_and(value, order);
  }
  bool compare_exchange_weak(T& seen, T value, Order success, Order failure,
                             Site site = Site::current()) noexcept {
    return written(site).compare_exchange_weak(seen, value, success, failure);
  }
  bool compare_exchange_strong(T& seen, T value, Order success, Order failure,
                               Site site = Site::current()) noexcept {
    return written(site).compare_exchange_strong(seen, value, success, failure);
  }

 private:
  std::atomic<T>& written(Site site) noexcept {
    sharing::note_write(this, site);
    return value_;
  }

  std::atomic<T> value_{};
};

}  // namespace reconq::detail
