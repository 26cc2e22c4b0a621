#include "life_cycles.hpp"

#include <string>

#include "common.hpp"

namespace reconq::stress::soak {

LifeCycles::LifeCycles(const Plan& plan)
    : shift_keys_(plan.shift_keys()),
      window_(plan.window()),
      entries_(window_ + (kLag + 1) * shift_keys_) {
  // Zeroes alone might be left to untouched pages.
  for (auto& entry : entries_) entry.store(Entry{}, std::memory_order_relaxed);
}

std::uint64_t LifeCycles::now_us() const {
  return static_cast<std::uint64_t>((std::chrono::steady_clock::now() - start_) /
                                    std::chrono::microseconds(1));
}

std::uint64_t LifeCycles::lap_of(std::uint64_t number) const {
  return number / entries_.size() & 0xffffU;
}

std::uint64_t LifeCycles::shift_of(std::uint64_t number, Phase phase) const {
  return (phase == Phase::opening ? number : number + window_) / shift_keys_;
}

Entry LifeCycles::swap(std::uint64_t number, Phase next, std::chrono::microseconds delay,
                       std::uint64_t runs) {
  const auto wait = static_cast<std::uint64_t>(delay.count());
  const Entry entry{.due_us = (wait == 0 ? 0 : now_us() + wait) & 0xff'ffff'ffffU,
                    .lap = lap_of(number) & 0xffffU,
                    .runs = runs & 0xfU,
                    .phase = static_cast<std::uint64_t>(next) & 0xfU};
  return entries_[number % entries_.size()].exchange(entry, std::memory_order_relaxed);
}

void LifeCycles::bear(std::uint64_t number, Phase next, std::chrono::microseconds delay) {
  const Entry old = swap(number, next, delay, 0);
  if (!old.is(Phase::dead) && !old.is(Phase::racing)) {
    fail_key(number - entries_.size(), "never died");
  }
}

void LifeCycles::retire(std::uint64_t number, Phase next, std::chrono::microseconds delay) {
  if (!swap(number, next, delay, 0).is(Phase::parked)) fail_key(number, "was never parked");
}

Entry LifeCycles::begin_run(std::uint64_t number, std::uint64_t shift) {
  const Entry old = swap(number, Phase::running, {}, 0);
  const bool too_late = old.is(Phase::racing) && shift != shift_of(number, Phase::racing);
  if (old.lap != lap_of(number) || old.is(Phase::dead) || too_late) {
    fail_key(number, "ran after its cancel or its last run");
  }
  if (old.is(Phase::running)) fail_key(number, "has two runs at once");
  if (old.is(Phase::parked)) fail_key(number, "ran early, while it was parked");
  if (old.due_us != 0 && now_us() < old.due_us) fail_key(number, "ran early");
  return old;
}

void LifeCycles::end_run(std::uint64_t number, Phase next, std::chrono::microseconds delay,
                         std::uint64_t runs) {
  if (!swap(number, next, delay, runs).is(Phase::running)) fail_key(number, "changed in its run");
}

void LifeCycles::owe(std::uint64_t shift, std::int64_t keys) {
  owed_[shift % owed_.size()].fetch_add(keys, std::memory_order_relaxed);
}

void LifeCycles::settle(std::uint64_t number, Phase phase) {
  if (owed_[shift_of(number, phase) % owed_.size()].fetch_sub(1, std::memory_order_relaxed) == 1) {
    const std::lock_guard lock(mutex_);
    settled_.notify_one();
  }
}

void LifeCycles::await(std::uint64_t shift) {
  const auto& owed = owed_[shift % owed_.size()];
  const auto settled = [&] { return owed.load(std::memory_order_relaxed) == 0; };
  std::unique_lock lock(mutex_);
  if (!settled_.wait_for(lock, 2 * kPatience, settled)) report_lost(shift);
}

void LifeCycles::report_lost(std::uint64_t shift) const {
  const auto check = [&](std::uint64_t number, Phase phase) {
    const Entry entry = entries_[number % entries_.size()].load(std::memory_order_relaxed);
    if (entry.is(phase)) fail_key(number, "is lost: it is owed a run, and none has started");
  };
  for (std::uint64_t born = shift * shift_keys_; born < (shift + 1) * shift_keys_; ++born) {
    check(born, Phase::opening);
    if (born >= window_) check(born - window_, Phase::closing);
  }
  fail("a run of shift " + std::to_string(shift) + " never ends");
}

std::uint64_t LifeCycles::backlog() const {
  std::int64_t keys = 0;
  for (const auto& owed : owed_) keys += owed.load(std::memory_order_relaxed);
  return static_cast<std::uint64_t>(keys);
}

}  // namespace reconq::stress::soak
