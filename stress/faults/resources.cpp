#include "resources.hpp"

#include <dlfcn.h>
#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <cstdlib>
#include <new>
#include <span>

#include "common.hpp"
#include "injector.hpp"

namespace reconq::stress::faults {
namespace {

// Relaxed: these only count, and are compared once the threads have been joined.
std::atomic<std::int64_t> live_blocks{0};
std::atomic<std::int64_t> live_mapped_bytes{0};
std::atomic<std::int64_t> live_threads{0};
std::atomic<std::uint64_t> next_seed{0};

void* allocate(std::size_t size, std::align_val_t alignment) noexcept {
  void* block = nullptr;
  const std::size_t boundary = std::max(static_cast<std::size_t>(alignment), sizeof block);
  if (strikes(Fault::heap) || posix_memalign(&block, boundary, size) != 0) return nullptr;
  live_blocks.fetch_add(1, std::memory_order_relaxed);
  return block;
}

void* allocate_or_throw(std::size_t size, std::align_val_t alignment) {
  void* block = allocate(size, alignment);
  if (block == nullptr) throw std::bad_alloc();
  return block;
}

// Out of line, or g++ warns that free does not match new.
[[gnu::noinline]] void release(void* block) noexcept {
  if (block != nullptr) live_blocks.fetch_sub(1, std::memory_order_relaxed);
  std::free(block);
}

struct ThreadStart {
  void* (*routine)(void*);
  void* argument;
};

void* run_counted(void* place) {
  const ThreadStart start = *static_cast<ThreadStart*>(place);
  std::free(place);
  void* result = start.routine(start.argument);
  live_threads.fetch_sub(1, std::memory_order_relaxed);
  return result;
}

}  // namespace

Footprint footprint() noexcept {
  return {.blocks = live_blocks.load(std::memory_order_relaxed),
          .mapped_bytes = live_mapped_bytes.load(std::memory_order_relaxed),
          .keys = live_keys.load(std::memory_order_relaxed),
          .threads = live_threads.load(std::memory_order_relaxed)};
}

void seed_getrandom(std::uint64_t seed) noexcept {
  next_seed.store(seed, std::memory_order_relaxed);
}

// The labels are the names that the linker's --wrap uses.
void* real_mmap(void*, std::size_t, int, int, int, off_t) __asm__("__real_mmap");
void* wrap_mmap(void*, std::size_t, int, int, int, off_t) __asm__("__wrap_mmap");
int real_munmap(void*, std::size_t) __asm__("__real_munmap");
int wrap_munmap(void*, std::size_t) __asm__("__wrap_munmap");
ssize_t wrap_getrandom(unsigned char*, std::size_t, unsigned) __asm__("__wrap_getrandom");
// Null unless a sanitizer must hear of each thread.
[[gnu::weak]] int sanitized_create(pthread_t*, const pthread_attr_t*, void* (*)(void*),
                                   void*) noexcept __asm__("__interceptor_pthread_create");
// Not wrapped but replaced, since the caller is in libstdc++.
int create_thread(pthread_t*, const pthread_attr_t*, void* (*)(void*), void*) noexcept
    __asm__("pthread_create");

void* wrap_mmap(void* hint, std::size_t bytes, int access, int flags, int file, off_t offset) {
  if (strikes(Fault::map)) {
    errno = ENOMEM;
    return MAP_FAILED;
  }
  void* memory = real_mmap(hint, bytes, access, flags, file, offset);
  if (memory != MAP_FAILED) {
    live_mapped_bytes.fetch_add(static_cast<std::int64_t>(bytes), std::memory_order_relaxed);
  }
  return memory;
}

int wrap_munmap(void* memory, std::size_t bytes) {
  const int status = real_munmap(memory, bytes);
  if (status == 0) {
    live_mapped_bytes.fetch_sub(static_cast<std::int64_t>(bytes), std::memory_order_relaxed);
  }
  return status;
}

ssize_t wrap_getrandom(unsigned char* out, std::size_t size, unsigned /*flags*/) {
  Random random(next_seed.fetch_add(1, std::memory_order_relaxed));
  for (unsigned char& byte : std::span(out, size)) byte = static_cast<unsigned char>(random.next());
  return static_cast<ssize_t>(size);
}

int create_thread(pthread_t* thread, const pthread_attr_t* attributes, void* (*routine)(void*),
                  void* argument) noexcept {
  static const auto create =
      &sanitized_create != nullptr
          ? &sanitized_create
          : reinterpret_cast<decltype(&create_thread)>(dlsym(RTLD_NEXT, "pthread_create"));
  void* place = strikes(Fault::thread) ? nullptr : std::malloc(sizeof(ThreadStart));
  if (place == nullptr) return EAGAIN;
  live_threads.fetch_add(1, std::memory_order_relaxed);
  const int error =
      create(thread, attributes, &run_counted, ::new (place) ThreadStart{routine, argument});
  if (error != 0) {
    live_threads.fetch_sub(1, std::memory_order_relaxed);
    std::free(place);
  }
  return error;
}

}  // namespace reconq::stress::faults

// The array forms too, since a sanitizer's own do not forward to the others.
namespace faults = reconq::stress::faults;
constexpr std::align_val_t kUsualAlignment{__STDCPP_DEFAULT_NEW_ALIGNMENT__};

void* operator new(std::size_t size) { return faults::allocate_or_throw(size, kUsualAlignment); }
void* operator new[](std::size_t size) { return faults::allocate_or_throw(size, kUsualAlignment); }
void* operator new(std::size_t size, const std::nothrow_t& /*tag*/) noexcept {
  return faults::allocate(size, kUsualAlignment);
}
void* operator new[](std::size_t size, const std::nothrow_t& /*tag*/) noexcept {
  return faults::allocate(size, kUsualAlignment);
}
void* operator new(std::size_t size, std::align_val_t alignment) {
  return faults::allocate_or_throw(size, alignment);
}
void* operator new(std::size_t size, std::align_val_t alignment,
                   const std::nothrow_t& /*tag*/) noexcept {
  return faults::allocate(size, alignment);
}
void operator delete(void* block) noexcept { faults::release(block); }
void operator delete[](void* block) noexcept { faults::release(block); }
void operator delete(void* block, std::size_t /*size*/) noexcept { faults::release(block); }
void operator delete[](void* block, std::size_t /*size*/) noexcept { faults::release(block); }
void operator delete(void* block, std::align_val_t /*alignment*/) noexcept {
  faults::release(block);
}
void operator delete(void* block, std::size_t /*size*/, std::align_val_t /*alignment*/) noexcept {
  faults::release(block);
}
