#include "hand_over.hpp"

#include <algorithm>
#include <cstdint>
#include <string>

#include "machine/report.hpp"

namespace reconq::explore {
namespace {

/// All that a history says of one key.
struct Account {
  unsigned runs_asked_for = 0;
  unsigned runs = 0;
  /// No run began after the last add did, or the last run asked for another.
  bool undone = false;
  std::uint16_t reasons_added = 0;
  std::uint16_t reasons_served = 0;
};

Account account_of(const History& history, int key) {
  Account account;
  std::uint16_t run_reasons = 0;
  std::uint64_t last_run = 0;
  std::uint64_t last_add = 0;
  for (const Event& event : history) {
    if (!event.op.names(key)) continue;
    if (is_add(event.op.verb) && event.added <= Added::merged) {
      account.runs_asked_for += event.added == Added::queued ? 1U : 0U;
      account.reasons_added |= event.op.options.reasons;
      last_add = std::max(last_add, event.begin.order);
    } else if (is_get(event.op.verb)) {
      ++account.runs;
      run_reasons = event.reasons;
      last_run = event.end.order;
    } else if (is_end(event.op.verb)) {
      account.undone = event.op.verb != Verb::finish;
      account.runs_asked_for += account.undone ? 1U : 0U;
      if (!account.undone) account.reasons_served |= run_reasons;
    }
  }
  account.undone |= last_add > last_run;
  return account;
}

}  // namespace

void check_hand_over(const Script& script, const History& history,
                     const std::vector<DroppedKey>& dropped) {
  for (const int key : script.keys) {
    const auto complain = [key](const char* what) { fail("key " + std::to_string(key) + what); };
    const Account account = account_of(history, key);
    std::uint16_t reasons = account.reasons_served;
    if (std::ranges::count(dropped, key, &DroppedKey::key) > 1) complain(" was handed over twice");
    const auto found = std::ranges::find(dropped, key, &DroppedKey::key);
    if (found == dropped.end()) {
      if (account.undone) complain(" was left undone, and not handed over");
    } else {
      reasons |= found->info.reasons;
      if (found->info.state == KeyPhase::running) {
        if (!script.uses(Verb::abandon)) complain(" was handed over before its run had ended");
      } else if (account.runs >= account.runs_asked_for) {
        complain(" was handed over with nothing undone");
      }
    }
    if (reasons != account.reasons_added) complain(" lost a reason, or gained one, at shutdown");
  }
}

}  // namespace reconq::explore
