// What must hold when no thread can run.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <string>

#include "stage.hpp"

namespace reconq::explore {

/// The worst that a thread frozen in one kind of call did to the others.
struct Harm {
  std::uint64_t freezes = 0;
  std::size_t ready_keys = 0;  ///< Not its own, and left while a consumer slept.
  std::uint64_t counts = 0;    ///< Of those keys, which are not counted while a call has to wait.
  bool timers = false;         ///< Not its own, and overdue.
  std::set<Verb> calls;        ///< That had to wait for it.
};
using HarmByCall = std::map<std::string, Harm>;

/// Counts are exact, no timer is overdue, and nobody sleeps with reason to wake.
void check_rest(Stage& stage);

/// The same, as far as it can hold with a thread frozen, and every lock-free call has ended. It
/// allows only the exceptions that docs/guarantees.md lists.
Harm& check_frozen_rest(Stage& stage, ThreadId frozen, HarmByCall& table);

}  // namespace reconq::explore
