// A child process that runs out of address space while it starts a worker.
#include <oneapi/tbb/cache_aligned_allocator.h>

#include <algorithm>
#include <new>
#include <utility>

#include <reconq/controller.hpp>

#include "address_cap.hpp"
#include "parts.hpp"

namespace reconq::stress::faults {
namespace {

/// Takes all that malloc and oneTBB's allocator have left for this thread. It is never given back.
void exhaust_memory() {
  allow_only(0);
  for (std::size_t bytes = 1U << 20U; bytes >= 8; bytes -= std::max<std::size_t>(bytes / 8, 8)) {
    try {
      for (;;) tbb::cache_aligned_allocator<char>().allocate(bytes)[0] = 1;
    } catch (const std::bad_alloc&) {
      while (auto* block = static_cast<volatile char*>(operator new(bytes, std::nothrow)))
        *block = 1;
    }
  }
}

}  // namespace

// Memory runs out once a worker has its thread, and before it has entered its arena.
void start_under_cap(std::span<const std::uint64_t> numbers) {
  bool first_time = true;
  const auto on_start = [&](ThreadRole role, std::size_t index) {
    if (role == ThreadRole::worker && index == numbers[0] && std::exchange(first_time, false)) {
      exhaust_memory();
    }
  };
  Controller<std::size_t> controller([](std::size_t, Context&) { return Result::done(); },
                                     {.queue = {.on_thread_start = on_start}});
  const auto grow = [&] { numbers[0] == 0 ? controller.start() : controller.set_workers(2); };
  if (numbers[0] != 0) controller.start();
  controller.add(0);
  try {
    grow();
    expect(controller.wait_idle(kPatience), "a key is lost: the controller never goes idle");
    controller.shutdown(Shutdown::drain, kPatience);
  } catch (const std::bad_alloc&) {
    expect(controller.running_workers() == numbers[0], "a start that threw had an effect");
    lift_cap();
    grow();
    expect(controller.wait_idle(kPatience), "a key is lost: the controller never goes idle");
  }
  expect(!first_time && controller.stats().runs == 1, "the key did not run once");
}

}  // namespace reconq::stress::faults
