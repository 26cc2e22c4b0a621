#include "parked_keys.hpp"

#include <algorithm>
#include <chrono>
#include <map>
#include <string>

namespace reconq::stress {
namespace {

constexpr int kParkedKeys = 20;

KeyInfo parked_info(Id key, TimePoint due) {
  return {.state = KeyPhase::delayed,
          .due = due,
          .failures = key % 3,
          .reasons = static_cast<std::uint16_t>(key),
          .last_error = error_text(key, 0)};
}

}  // namespace

ParkedKeys::ParkedKeys(Subject& subject, Ledger& ledger, TimePoint now)
    : subject_(subject), ledger_(ledger), due_(now + std::chrono::years(5)) {
  for (int i = 0; i < kParkedKeys; ++i) {
    // The ledger hears of no answer, so it does not wait for a run.
    const Id key = ledger.before_fresh_add(0, {.not_before = TimePoint::max()}).key;
    if (subject.restore(key, parked_info(key, due_)) != Added::queued) fail("a restore failed");
    keys_.push_back(key);
  }
}

void ParkedKeys::check(Id key, const KeyInfo* info, const char* source) const {
  const std::string name = " key " + std::to_string(key);
  if (info == nullptr) fail(source + (" left out" + name));
  const KeyInfo wanted = parked_info(key, due_);
  // The queue rounds a deadline up to its tick.
  const bool on_time = info->due >= due_ && info->due <= due_ + std::chrono::milliseconds(1);
  if (info->state != wanted.state || !on_time || info->failures != wanted.failures ||
      info->reasons != wanted.reasons || info->last_error != wanted.last_error) {
    fail(source + (" does not give" + name + " as it was restored"));
  }
}

void ParkedKeys::check_walk(bool keys_collide) const {
  std::map<Id, KeyInfo> listed;
  subject_.for_each([&](Id key, const KeyInfo& info) {
    check_consistent(key, info);
    if (listed.emplace(key, info).second) return;
    if (!keys_collide || std::ranges::count(keys_, key) != 0) {
      fail("for_each visits key " + std::to_string(key) + " twice");
    }
  });
  for (const Id key : keys_)
    check(key, listed.contains(key) ? &listed.at(key) : nullptr, "for_each");
}

void ParkedKeys::check_handed_over() const {
  for (const Id key : keys_) check(key, ledger_.handed_over(key), "on_dropped");
}

void ParkedKeys::cancel() const {
  for (const Id key : keys_) {
    if (!subject_.cancel(key)) fail("key " + std::to_string(key) + " was lost while it waited");
  }
}

}  // namespace reconq::stress
