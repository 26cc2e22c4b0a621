// Gives each thread a small number, from 1, which passes to another thread when it exits.
//
// Lock-free. All that a thread did under a number happens-before its next holder gets it, so
// whatever a queue keeps for a number needs no work at thread exit.
#pragma once

#include <cstdint>

namespace reconq::detail {

/// This thread's number, or 0 if it cannot have one.
std::uint32_t acquire_thread_index() noexcept;

/// How many numbered threads have exited. Only a hint, and it wraps.
std::uint32_t thread_exits() noexcept;

/// A process may hold several copies of this library, in different shared objects, and each numbers
/// threads in its own way. A queue sticks to the copy that made it.
using ThreadNumbering = std::uint32_t (*)() noexcept;

struct ThreadIndex {
  ThreadNumbering numbering;  // Null until this thread has a number.
  std::uint32_t index;
};

#ifdef __GLIBC__
// The default model costs a call in position-independent code. glibc keeps room for this even in
// libraries that are loaded late.
#define RECONQ_FAST_TLS [[gnu::tls_model("initial-exec")]]
#else
#define RECONQ_FAST_TLS
#endif
RECONQ_FAST_TLS extern constinit thread_local ThreadIndex this_thread_index;

/// What the queue that this thread called last keeps for it. It is cleared with the number.
struct LastContext {
  std::uint64_t owner;
  void* context;
};
RECONQ_FAST_TLS extern constinit thread_local LastContext last_context;

/// 0 unless this thread already has a number from this copy of the library.
inline std::uint32_t known_thread_index(ThreadNumbering numbering) noexcept {
  if (this_thread_index.numbering != numbering) [[unlikely]] {
    return 0;
  }
  return this_thread_index.index;
}

}  // namespace reconq::detail
