// Follows each key from birth to death, in a ring that is resident from the start and never grows.
// Any thread may call it, and it fails the program at the first thing that is wrong.
//
// A key's entry is written before the call that makes it true. Entries are relaxed: the queue's
// own guarantees, and the joins between shifts, must order them.
#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <vector>

#include "plan.hpp"

namespace reconq::stress::soak {

enum class Phase : std::uint8_t {
  dead,
  opening,  ///< Owed the run that parks it.
  parked,
  closing,  ///< Owed a run on its way to death.
  racing,   ///< May run once, in the shift that retires it.
  running,
};

struct Entry {
  std::uint64_t due_us : 40;
  std::uint64_t lap : 16;  ///< Tells apart the keys that use one entry in turn.
  std::uint64_t runs : 4;  ///< In this phase.
  std::uint64_t phase : 4;

  [[nodiscard]] bool is(Phase other) const { return static_cast<Phase>(phase) == other; }
};

class LifeCycles {
 public:
  explicit LifeCycles(const Plan& plan);

  /// Each of these checks the phase that the key leaves. Its next run must wait for `delay`.
  void bear(std::uint64_t number, Phase next, std::chrono::microseconds delay = {});
  void retire(std::uint64_t number, Phase next, std::chrono::microseconds delay = {});
  void end_run(std::uint64_t number, Phase next, std::chrono::microseconds delay = {},
               std::uint64_t runs = 0);

  /// Returns the entry as it was.
  Entry begin_run(std::uint64_t number, std::uint64_t shift);

  /// `shift` has left this many keys opening or closing.
  void owe(std::uint64_t shift, std::int64_t keys);
  /// Call once the run that took a key out of `phase` has ended in the queue.
  void settle(std::uint64_t number, Phase phase);
  /// Waits for all that `shift` owes. Its producers must have ended.
  void await(std::uint64_t shift);
  /// Keys that are opening or closing. Only between shifts.
  [[nodiscard]] std::uint64_t backlog() const;

 private:
  Entry swap(std::uint64_t number, Phase next, std::chrono::microseconds delay, std::uint64_t runs);
  [[nodiscard]] std::uint64_t now_us() const;
  [[nodiscard]] std::uint64_t lap_of(std::uint64_t number) const;
  [[nodiscard]] std::uint64_t shift_of(std::uint64_t number, Phase phase) const;
  [[noreturn]] void report_lost(std::uint64_t shift) const;

  const std::uint64_t shift_keys_;
  const std::uint64_t window_;
  const std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::vector<std::atomic<Entry>> entries_;
  // Relaxed: await() sees the last change through the mutex. Negative while runs are ahead of
  // owe().
  alignas(64) std::array<std::atomic<std::int64_t>, kLag + 1> owed_{};
  std::mutex mutex_;
  std::condition_variable settled_;
};

}  // namespace reconq::stress::soak
