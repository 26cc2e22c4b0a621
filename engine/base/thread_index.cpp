#include "base/thread_index.hpp"

#include <link.h>
#include <pthread.h>
#include <sys/auxv.h>

#include <array>
#include <bit>

#include "base/seam.hpp"
#include "base/tuning.hpp"

// The linker defines it as the ELF header of the executable or shared object that this is in.
extern "C" [[gnu::weak, gnu::visibility("hidden")]] const ElfW(Ehdr) __ehdr_start;

namespace reconq::detail {

constinit thread_local ThreadLocals this_thread_locals{};

namespace {

// Bit n stands for number n + 1. The last word is left out, to keep numbers below the limit.
constinit std::array<Atomic<std::uint64_t>, tuning::kMaxThreads / 64 - 1> taken_indexes{};
constinit Atomic<std::uint32_t> exit_count{0};  // Relaxed: it publishes nothing.

void release_index(void* /*marker*/) noexcept {
  const std::uint32_t bit = this_thread_locals.index - 1;
  this_thread_locals = {};
  // Release: pairs with the acquire in take_index().
  taken_indexes[bit / 64].fetch_and(~(std::uint64_t{1} << (bit % 64)), std::memory_order_release);
  exit_count.fetch_add(1, std::memory_order_relaxed);
}

std::uint32_t take_index() noexcept {
  for (std::uint32_t word = 0; word < taken_indexes.size(); ++word) {
    // Relaxed read: the CAS checks it. Acquire: pairs with the release in release_index().
    std::uint64_t seen = taken_indexes[word].load(std::memory_order_relaxed);
    while (~seen != 0) {
      if (taken_indexes[word].compare_exchange_weak(
              seen, seen | (seen + 1), std::memory_order_acquire, std::memory_order_relaxed)) {
        return word * 64 + static_cast<std::uint32_t>(std::countr_one(seen)) + 1;
      }
    }
  }
  return 0;
}

// A pthread key, because its destructor runs after those of thread_local objects, which may still
// use a queue, and runs again if a later one does.
class ExitHook {
 public:
  ExitHook() noexcept : valid_(pthread_key_create(&key_, &release_index) == 0) {}
  ExitHook(const ExitHook&) = delete;
  ExitHook& operator=(const ExitHook&) = delete;

  // A shared object that is unloaded must not leave its destructor behind.
  ~ExitHook() {
    // Relaxed: a thread that misses this only fails to set a deleted key.
    if (valid_.exchange(false, std::memory_order_relaxed)) pthread_key_delete(key_);
  }

  /// If this fails, the thread's number is never reused, which is safe.
  void arm() noexcept {
    if (valid_.load(std::memory_order_relaxed)) pthread_setspecific(key_, this);
  }

 private:
  pthread_key_t key_{};
  Atomic<bool> valid_;
};

/// From the thread pointer to this_thread_locals, or 0 if that may differ between threads.
std::ptrdiff_t fixed_locals_offset() noexcept {
  const auto* header = &__ehdr_start;
  const bool in_executable =
      header != nullptr &&
      reinterpret_cast<std::uintptr_t>(header) + header->e_phoff == getauxval(AT_PHDR);
  if (!in_executable) return 0;
  return reinterpret_cast<std::intptr_t>(&this_thread_locals) -
         reinterpret_cast<std::intptr_t>(__builtin_thread_pointer());
}

}  // namespace

LocalsShortcut::LocalsShortcut() noexcept : offset_(fixed_locals_offset()) {}

std::uint32_t thread_exits() noexcept { return exit_count.load(std::memory_order_relaxed); }

std::uint32_t acquire_thread_index() noexcept {
  if (this_thread_locals.index == 0) {
    // Made by the first queue's constructor, so no later call waits on its initialization.
    static ExitHook hook;
    if (const std::uint32_t index = take_index(); index != 0) {
      this_thread_locals.index = index;
      hook.arm();
    }
  }
  return this_thread_locals.index;
}

}  // namespace reconq::detail
