// The test build's version of seam.hpp's hooks. It counts atomic accesses and slab allocations, and
// can pause a thread at an access or fail an allocation. The shipped library never includes it.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>

namespace reconq::detail {
namespace seam {

struct TestState {
  static constexpr std::uint64_t kNone = std::numeric_limits<std::uint64_t>::max();

  // All relaxed: ordering here would hide a missing order in the engine from TSan.
  static inline thread_local std::uint64_t accesses = 0;
  static inline thread_local std::uint64_t hooked_access = 0;
  static inline thread_local const std::function<void()>* hook = nullptr;
  static inline std::atomic<std::uint64_t> allocations{0};
  static inline std::atomic<std::uint64_t> first_to_fail{kNone};
  static inline bool (*refuses)() noexcept = nullptr;
  static inline std::atomic<std::ptrdiff_t> mapped{0};
};

/// Returns how many atomic accesses this thread has made.
inline std::uint64_t atomic_accesses() noexcept { return TestState::accesses; }

/// Makes this thread call `hook` once, after `count` more accesses and before the next.
inline void call_before_access(std::uint64_t count, const std::function<void()>* hook) noexcept {
  TestState::hooked_access = TestState::accesses + count;
  TestState::hook = hook;
}

inline void before_access() noexcept {
  if (TestState::accesses++ == TestState::hooked_access && TestState::hook != nullptr) {
    (*TestState::hook)();
  }
}

/// Returns how many slab allocations all queues have attempted.
inline std::uint64_t allocations() noexcept {
  return TestState::allocations.load(std::memory_order_relaxed);
}

inline std::size_t mapped_bytes() noexcept {
  return static_cast<std::size_t>(TestState::mapped.load(std::memory_order_relaxed));
}

/// Lets `count` more slab allocations succeed, and fails all later ones.
inline void fail_allocations_after(std::uint64_t count) noexcept {
  TestState::first_to_fail.store(allocations() + count, std::memory_order_relaxed);
}

inline void fail_allocations(bool fail) noexcept {
  TestState::first_to_fail.store(fail ? 0 : TestState::kNone, std::memory_order_relaxed);
}

/// Also fails each slab allocation for which `refuses` says so. Call it before any queue is made.
inline void fail_allocations_if(bool (*refuses)() noexcept) noexcept {
  TestState::refuses = refuses;
}

inline bool admit_allocation() noexcept {
  if (TestState::refuses != nullptr && TestState::refuses()) return false;
  return TestState::allocations.fetch_add(1, std::memory_order_relaxed) <
         TestState::first_to_fail.load(std::memory_order_relaxed);
}

inline void before_wake() noexcept { before_access(); }
inline void before_pair_swap(const void* /*pair*/) noexcept { before_access(); }

inline void note_mapped(std::ptrdiff_t bytes) noexcept {
  TestState::mapped.fetch_add(bytes, std::memory_order_relaxed);
}

}  // namespace seam

/// An atomic with no default memory orders, so the test build also proves that each is written out.
template <class T>
class Atomic {
  using Order = std::memory_order;

 public:
  constexpr Atomic() noexcept = default;
  constexpr explicit Atomic(T value) noexcept : value_(value) {}

  [[nodiscard]] T load(Order order) const noexcept {
    seam::before_access();
    return value_.load(order);
  }
  void store(T value, Order order) noexcept { counted().store(value, order); }
  T exchange(T value, Order order) noexcept { return counted().exchange(value, order); }
  T fetch_add(T value, Order order) noexcept { return counted().fetch_add(value, order); }
  T fetch_sub(T value, Order order) noexcept { return counted().fetch_sub(value, order); }
  T fetch_or(T value, Order order) noexcept { return counted().fetch_or(value, order); }
  T fetch_and(T value, Order order) noexcept { return counted().fetch_and(value, order); }
  bool compare_exchange_weak(T& seen, T value, Order success, Order failure) noexcept {
    return counted().compare_exchange_weak(seen, value, success, failure);
  }
  bool compare_exchange_strong(T& seen, T value, Order success, Order failure) noexcept {
    return counted().compare_exchange_strong(seen, value, success, failure);
  }

 private:
  std::atomic<T>& counted() noexcept {
    seam::before_access();
    return value_;
  }

  std::atomic<T> value_{};
};

}  // namespace reconq::detail
