// The guest is compiled with -fsanitize=thread, and linked with these in place of that sanitizer's
// library. So the machine sees every access, those of moodycamel and the standard headers included.
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "machine/arena.hpp"
#include "machine/atomics.hpp"
#include "machine/mode.hpp"
#include "machine/shadow.hpp"

namespace reconq::detail::seam {
extern constinit std::atomic<bool> has_membarrier;
}  // namespace reconq::detail::seam

namespace reconq::explore {
namespace {

__extension__ using Wide = unsigned __int128;

[[gnu::always_inline]] inline void watch(const void* address, std::size_t bytes, Touch kind,
                                         Site site) {
  if (!guest_runs || !in_arena(address)) return;
  const AsHost host;
  touch(address, bytes, kind, site);
}

[[gnu::always_inline]] inline std::memory_order order_of(int order) {
  return static_cast<std::memory_order>(order & 7);
}

template <class T>
T hook_load(T* address, int order, Site site) {
  // That flag never changes here, so reading it is not a step.
  if (!guest_runs || static_cast<void*>(address) == &detail::seam::has_membarrier) return *address;
  const AsHost host;
  return static_cast<T>(load({address, sizeof(T), order_of(order), site}));
}

template <class T>
void hook_store(T* address, T value, int order, Site site) {
  if (!guest_runs) {
    *address = value;
    return;
  }
  const AsHost host;
  store({address, sizeof(T), order_of(order), site}, value);
}

template <class T>
T hook_update(T* address, T operand, int order, Site site,
              std::uint64_t (*change)(std::uint64_t, std::uint64_t)) {
  if (!guest_runs) {
    const T old = *address;
    *address = static_cast<T>(change(old, operand));
    return old;
  }
  const AsHost host;
  return static_cast<T>(update({address, sizeof(T), order_of(order), site}, change, operand));
}

template <class T>
bool hook_swap(T* address, T* seen, T value, int success, int failure, bool weak, Site site) {
  std::uint64_t old = *address;
  bool swapped = old == *seen;
  if (guest_runs) {
    const AsHost host;
    old = *seen;
    swapped = compare_exchange({address, sizeof(T), order_of(success), site}, old, value,
                               order_of(failure), weak);
  } else if (swapped) {
    *address = value;
  }
  // Only on failure: after a success, another thread may own what `seen` points into.
  if (!swapped) *seen = static_cast<T>(old);
  return swapped;
}

// Only the engine makes one.
Wide hook_pair_swap(Wide* address, Wide expected, Wide desired, Site site) {
  const AsHost host;
  return std::bit_cast<Wide>(
      swap_pair(address, std::bit_cast<Words>(expected), std::bit_cast<Words>(desired), site));
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses)
#define RECONQ_PLAIN_HOOKS(prefix, bytes)                                                       \
  void __tsan_##prefix##read##bytes(void* at) { watch(at, bytes, Touch::read, RECONQ_CALLER); } \
  void __tsan_##prefix##write##bytes(void* at) { watch(at, bytes, Touch::write, RECONQ_CALLER); }

#define RECONQ_UPDATE_HOOK(bits, T, name, result)                                     \
  T __tsan_atomic##bits##_##name(T* at, T operand, int order) {                       \
    return hook_update(                                                               \
        at, operand, order, RECONQ_CALLER,                                            \
        []([[maybe_unused]] std::uint64_t old, std::uint64_t by) { return result; }); \
  }

#define RECONQ_ATOMIC_HOOKS(bits, T)                                                               \
  T __tsan_atomic##bits##_load(T* at, int order) { return hook_load(at, order, RECONQ_CALLER); }   \
  void __tsan_atomic##bits##_store(T* at, T value, int order) {                                    \
    hook_store(at, value, order, RECONQ_CALLER);                                                   \
  }                                                                                                \
  RECONQ_UPDATE_HOOK(bits, T, exchange, by)                                                        \
  RECONQ_UPDATE_HOOK(bits, T, fetch_add, old + by)                                                 \
  RECONQ_UPDATE_HOOK(bits, T, fetch_sub, old - by)                                                 \
  RECONQ_UPDATE_HOOK(bits, T, fetch_or, old | by)                                                  \
  RECONQ_UPDATE_HOOK(bits, T, fetch_and, (old & by))                                               \
  bool __tsan_atomic##bits##_compare_exchange_strong(T* at, T* seen, T value, int success,         \
                                                     int failure) {                                \
    return hook_swap(at, seen, value, success, failure, false, RECONQ_CALLER);                     \
  }                                                                                                \
  bool __tsan_atomic##bits##_compare_exchange_weak(T* at, T* seen, T value, int success,           \
                                                   int failure) {                                  \
    return hook_swap(at, seen, value, success, failure, true, RECONQ_CALLER);                      \
  }                                                                                                \
  T __tsan_atomic##bits##_compare_exchange_val(T* at, T seen, T value, int success, int failure) { \
    hook_swap(at, &seen, value, success, failure, false, RECONQ_CALLER);                           \
    return seen;                                                                                   \
  }
// NOLINTEND(bugprone-macro-parentheses)

extern "C" {

RECONQ_PLAIN_HOOKS(, 1)
RECONQ_PLAIN_HOOKS(, 2)
RECONQ_PLAIN_HOOKS(, 4)
RECONQ_PLAIN_HOOKS(, 8)
RECONQ_PLAIN_HOOKS(, 16)
RECONQ_PLAIN_HOOKS(unaligned_, 2)
RECONQ_PLAIN_HOOKS(unaligned_, 4)
RECONQ_PLAIN_HOOKS(unaligned_, 8)
RECONQ_PLAIN_HOOKS(unaligned_, 16)
RECONQ_ATOMIC_HOOKS(8, std::uint8_t)
RECONQ_ATOMIC_HOOKS(16, std::uint16_t)
RECONQ_ATOMIC_HOOKS(32, std::uint32_t)
RECONQ_ATOMIC_HOOKS(64, std::uint64_t)

// g++ calls the first, and clang the second.
bool __tsan_atomic128_compare_exchange_strong(Wide* at, Wide* seen, Wide value, int /*success*/,
                                              int /*failure*/) {
  const Wide expected = *seen;
  *seen = hook_pair_swap(at, expected, value, RECONQ_CALLER);
  return *seen == expected;
}
Wide __tsan_atomic128_compare_exchange_val(Wide* at, Wide seen, Wide value, int /*success*/,
                                           int /*failure*/) {
  return hook_pair_swap(at, seen, value, RECONQ_CALLER);
}

void __tsan_init() {}
void __tsan_func_entry(void* /*caller*/) {}
void __tsan_func_exit() {}
void __tsan_read_range(void* at, std::size_t bytes) {
  watch(at, bytes, Touch::read, RECONQ_CALLER);
}
void __tsan_write_range(void* at, std::size_t bytes) {
  watch(at, bytes, Touch::write, RECONQ_CALLER);
}
void __tsan_vptr_read(void** at) {
  watch(static_cast<void*>(at), sizeof(void*), Touch::read, RECONQ_CALLER);
}
void __tsan_vptr_update(void** at, void* table) {
  if (*at != table) watch(static_cast<void*>(at), sizeof(void*), Touch::write, RECONQ_CALLER);
}

void __tsan_atomic_signal_fence(int /*order*/) {}
void __tsan_atomic_thread_fence(int order) {
  if (!guest_runs) return;
  const AsHost host;
  fence(order_of(order));
}

// clang calls the first three. g++ calls the C library, and the linker's --wrap brings that here.
void* __real_memset(void* to, int value, std::size_t bytes);
void* __real_memmove(void* to, const void* from, std::size_t bytes);
int __real_memcmp(const void* left, const void* right, std::size_t bytes);

void* __tsan_memset(void* to, int value, std::size_t bytes) {
  watch(to, bytes, Touch::write, RECONQ_CALLER);
  return __real_memset(to, value, bytes);
}
void* __tsan_memmove(void* to, const void* from, std::size_t bytes) {
  watch(from, bytes, Touch::read, RECONQ_CALLER);
  watch(to, bytes, Touch::write, RECONQ_CALLER);
  return __real_memmove(to, from, bytes);
}
[[gnu::alias("__tsan_memmove")]] void* __tsan_memcpy(void*, const void*, std::size_t);
[[gnu::alias("__tsan_memset")]] void* __wrap_memset(void*, int, std::size_t);
[[gnu::alias("__tsan_memmove")]] void* __wrap_memmove(void*, const void*, std::size_t);
[[gnu::alias("__tsan_memmove")]] void* __wrap_memcpy(void*, const void*, std::size_t);

int __wrap_memcmp(const void* left, const void* right, std::size_t bytes) {
  watch(left, bytes, Touch::read, RECONQ_CALLER);
  watch(right, bytes, Touch::read, RECONQ_CALLER);
  return __real_memcmp(left, right, bytes);
}

}  // extern "C"
}  // namespace reconq::explore
