// Plays the queue's part to a ledger.
#pragma once

#include <string>
#include <string_view>

#include "driver/ledger.hpp"
#include "support.hpp"

namespace reconq::replay::test {

/// Returns the keys that the queue would get.
inline Keys add(Ledger& ledger, const std::string& key) {
  Keys added;
  ledger.note_event(
      key, [] {},
      [&](std::string_view queue_key, const Namespace&) { added.emplace_back(queue_key); });
  return added;
}

inline Ledger::Run begin(Ledger& ledger, const std::string& key) {
  return ledger.begin_run(key).value();
}

inline void run(Ledger& ledger, const std::string& key, bool succeeds = true) {
  ledger.end_run(begin(ledger, key), succeeds);
}

}  // namespace reconq::replay::test
