// All that is left open in an execution is put to a Chooser.
#pragma once

#include <cstdint>

#include "machine/vector_clock.hpp"

namespace reconq::explore {

using ThreadSet = std::uint32_t;

constexpr bool contains(ThreadSet set, ThreadId id) noexcept { return (set >> id & 1U) != 0; }

/// Comes before each step of a thread, and when it waits or ends.
struct Turn {
  ThreadId current;
  ThreadSet runnable;      ///< Never empty. To pass over `current`, if it is there, preempts it.
  std::uintptr_t address;  ///< What the step touches, or 0 if it may matter to any thread.
  bool writes;
  bool is_pair;  ///< The step also uses the word after that address.
};

enum class Oddity : std::uint8_t {
  stale_load,     ///< The answer is how many stores back to read.
  spurious_fail,  ///< Of a weak compare-and-swap.
  spurious_wake,
  later_waiter,  ///< The answer is how many waiters a wake passes over.
};

class Chooser {
 public:
  virtual ~Chooser() = default;

  virtual ThreadId next(const Turn& turn) = 0;
  /// A number below `options`, of which 0 is the ordinary course.
  virtual unsigned deviate(Oddity oddity, unsigned options) = 0;
  /// No thread could run, so no later step races with an earlier one.
  virtual void rested() {}
};

}  // namespace reconq::explore
