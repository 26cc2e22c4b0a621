#include "ledger.hpp"

#include <string>

#include "common.hpp"

namespace reconq::stress::signals {

std::uint64_t Ledger::take_keys(std::uint64_t count) {
  const std::uint64_t first = next_key_.fetch_add(count, std::memory_order_relaxed);
  if (first + count > kKeys) fail("the ledger is out of keys");
  return first;
}

void Ledger::owe(std::uint64_t key, Debt debt, bool or_more) {
  const auto index = static_cast<std::uint8_t>(debt);
  waiting_[index].fetch_add(1, std::memory_order_relaxed);
  entries_[key].store(index | kOwed | (or_more ? kFreeToRun : 0), std::memory_order_relaxed);
}

void Ledger::waive(std::uint64_t key) {
  settle(entries_[key].exchange(kFreeToRun, std::memory_order_relaxed));
}

void Ledger::note_run(std::uint64_t key) {
  const std::uint8_t entry =
      key < kKeys ? entries_[key].fetch_and(kFreeToRun, std::memory_order_relaxed) : 0;
  if (entry == 0) fail("key " + std::to_string(key) + " ran, and is owed no run");
  runs_.fetch_add(1, std::memory_order_relaxed);
  settle(entry);
}

void Ledger::settle(std::uint8_t entry) {
  if ((entry & kOwed) != 0) waiting_[entry % kOwed].fetch_sub(1, std::memory_order_relaxed);
}

}  // namespace reconq::stress::signals
