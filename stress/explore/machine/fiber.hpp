// A stack, registers and thread-local variables, which take turns on the one real thread.
#pragma once

#include <ucontext.h>

#include <cstddef>
#include <span>
#include <vector>

namespace reconq::explore {

class Fiber {
 public:
  /// `entry` must never return.
  void prepare(std::span<std::byte> stack, void (*entry)());
  /// This must be the running fiber. One that was never prepared stands for the real thread.
  void switch_to(Fiber& next);

 private:
  ucontext_t context_{};
  std::vector<std::byte> thread_locals_;
};

}  // namespace reconq::explore
