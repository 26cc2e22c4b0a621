#include "freeze_debts.hpp"

#include "common.hpp"

namespace reconq::stress::signals {

std::uint64_t FreezeDebts::take_keys(std::uint64_t count) {
  const std::uint64_t first = next_key_.fetch_add(count, std::memory_order_relaxed);
  if (first + count > kKeys) fail("the round is out of keys");
  return first;
}

void FreezeDebts::owe(std::uint64_t key, Debt debt, bool or_more) {
  const auto index = static_cast<std::uint8_t>(debt);
  waiting_[index].fetch_add(1, std::memory_order_relaxed);
  entries_[key].store(index | kOwed | (or_more ? kFreeToRun : 0), std::memory_order_relaxed);
}

void FreezeDebts::waive(std::uint64_t key) {
  settle(entries_[key].exchange(kFreeToRun, std::memory_order_relaxed));
}

void FreezeDebts::note_run(std::uint64_t key) {
  const std::uint8_t entry =
      key < kKeys ? entries_[key].fetch_and(kFreeToRun, std::memory_order_relaxed) : 0;
  if (entry == 0) fail_key(key, "ran, and is owed no run");
  runs_.fetch_add(1, std::memory_order_relaxed);
  settle(entry);
}

void FreezeDebts::settle(std::uint8_t entry) {
  if ((entry & kOwed) != 0) waiting_[entry % kOwed].fetch_sub(1, std::memory_order_relaxed);
}

}  // namespace reconq::stress::signals
