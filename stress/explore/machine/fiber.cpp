#include "machine/fiber.hpp"

#include <link.h>

#include <algorithm>

namespace reconq::explore {
namespace {

// The program's own, which include those of the C++ library, since that is linked statically.
std::span<std::byte> find_thread_locals() {
  std::span<std::byte> block;
  const auto visit = [](dl_phdr_info* program, std::size_t /*size*/, void* out) {
    for (const auto& header : std::span(program->dlpi_phdr, program->dlpi_phnum)) {
      if (header.p_type != PT_TLS) continue;
      *static_cast<std::span<std::byte>*>(out) = {static_cast<std::byte*>(program->dlpi_tls_data),
                                                  header.p_memsz};
    }
    return 1;
  };
  dl_iterate_phdr(visit, &block);
  return block;
}

const std::span<std::byte> live_thread_locals = find_thread_locals();
const std::vector<std::byte> first_thread_locals(live_thread_locals.begin(),
                                                 live_thread_locals.end());

}  // namespace

void Fiber::prepare(std::span<std::byte> stack, void (*entry)()) {
  getcontext(&context_);
  context_.uc_stack = {.ss_sp = stack.data(), .ss_flags = 0, .ss_size = stack.size()};
  makecontext(&context_, entry, 0);
  thread_locals_ = first_thread_locals;
}

void Fiber::switch_to(Fiber& next) {
  thread_locals_.assign(live_thread_locals.begin(), live_thread_locals.end());
  std::ranges::copy(next.thread_locals_, live_thread_locals.begin());
  swapcontext(&context_, &next.context_);
}

}  // namespace reconq::explore
