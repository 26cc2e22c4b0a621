// Gives each thread a small number, from 1, which passes to another thread when it exits.
//
// Lock-free. All that a thread did under a number happens-before its next holder gets it, so
// whatever a queue keeps for a number needs no work at thread exit.
#pragma once

#include <cstddef>
#include <cstdint>

namespace reconq::detail {

/// This thread's number, or 0 if it cannot have one.
std::uint32_t acquire_thread_index() noexcept;

/// How many numbered threads have exited. Only a hint, and it wraps.
std::uint32_t thread_exits() noexcept;

struct ThreadLocals {
  /// The queue that this thread called last, and what that keeps for it. Cleared with the number.
  std::uint64_t last_owner;
  void* last_context;
  std::uint32_t index;  // 0 until this thread has a number.
};

// Not initial-exec: with that model, all the thread-locals of a shared object that holds reconq
// must fit in the few hundred bytes that dlopen has to spare.
extern constinit thread_local ThreadLocals this_thread_locals;

/// A way to this_thread_locals for the hot paths.
///
/// On x86-64 the compiler takes an access for a call and spills registers, even though the linker
/// removes the call from an executable. -mtls-dialect=gnu2 avoids that, but in a shared object
/// it lets glibc before 2.40 overwrite live vector registers. An executable's thread-locals are at
/// one distance from the thread pointer in every thread, so this keeps that distance instead.
class LocalsShortcut {
 public:
  LocalsShortcut() noexcept;

  [[nodiscard]] bool in_shared_object() const noexcept { return offset_ == 0; }

  /// Null if the last owner is another, and on x86-64 always in a shared object. `owner` is odd.
  [[nodiscard, gnu::always_inline]] void* context_for(std::uint64_t owner) const noexcept {
#ifdef __x86_64__
    if (read<std::uint64_t>(offsetof(ThreadLocals, last_owner)) != owner) [[unlikely]] {
      return nullptr;
    }
    void* context = read<void*>(offsetof(ThreadLocals, last_context));
#else
    if (this_thread_locals.last_owner != owner) [[unlikely]] {
      return nullptr;
    }
    void* context = this_thread_locals.last_context;
#endif
    if (context == nullptr) __builtin_unreachable();
    return context;
  }

 private:
  // Field by field, because g++ then folds the thread pointer into each load.
  template <class Field>
  [[nodiscard, gnu::always_inline]] Field read(std::ptrdiff_t field) const noexcept {
    return *reinterpret_cast<const Field*>(static_cast<const char*>(__builtin_thread_pointer()) +
                                           (offset_ + field));
  }

  // 0 in a shared object. The ABI puts the thread pointer itself there, which is even and so
  // matches no owner.
  std::ptrdiff_t offset_;
};

}  // namespace reconq::detail
