// Counts the runs that are owed from before a freeze apart from those owed since, to show how many
// a frozen thread holds up. Any thread may call it. It is lock-free, and no thread is frozen in it.
//
// A key's entry is written before the call that makes it true. All is relaxed: the queue's own
// guarantees must order the entries, and the counts publish nothing.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace reconq::stress::signals {

/// Why a key is owed a run.
enum class Debt : std::uint8_t {
  earlier,      ///< It was added before the freeze.
  later,        ///< It was added during the freeze.
  later_timer,  ///< The same, with a delay.
};

class FreezeDebts {
 public:
  static constexpr std::uint64_t kKeys = 1U << 20U;

  /// The first of `count` keys that are not used yet. They must not run until they are owed.
  std::uint64_t take_keys(std::uint64_t count);
  /// Half of the keys are left for the work that follows the last freeze.
  [[nodiscard]] bool spent() const { return next_key_.load(std::memory_order_relaxed) > kKeys / 2; }

  /// Exactly one run is owed, or with `or_more` at least one.
  void owe(std::uint64_t key, Debt debt, bool or_more = false);
  /// The key may run or not, as a cancel races with the gets.
  void waive(std::uint64_t key);
  void note_run(std::uint64_t key);

  /// Keys that are owed a run which no get has returned.
  [[nodiscard]] std::int64_t waiting(Debt debt) const {
    return waiting_[static_cast<std::size_t>(debt)].load(std::memory_order_relaxed);
  }
  [[nodiscard]] std::int64_t waiting() const {
    return waiting(Debt::earlier) + waiting(Debt::later) + waiting(Debt::later_timer);
  }
  [[nodiscard]] std::uint64_t runs() const { return runs_.load(std::memory_order_relaxed); }

 private:
  // An entry is a Debt and these bits.
  static constexpr std::uint8_t kOwed = 4;
  static constexpr std::uint8_t kFreeToRun = 8;

  void settle(std::uint8_t entry);

  std::vector<std::atomic<std::uint8_t>> entries_ = std::vector<std::atomic<std::uint8_t>>(kKeys);
  std::atomic<std::uint64_t> next_key_{0};
  std::array<std::atomic<std::int64_t>, 3> waiting_{};
  std::atomic<std::uint64_t> runs_{0};
};

}  // namespace reconq::stress::signals
