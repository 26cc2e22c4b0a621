// The queue's contract as plain sequential code, over keys 0 to N-1 and whole milliseconds.
#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <reconq/add_options.hpp>
#include <reconq/key_info.hpp>
#include <reconq/stats.hpp>

#include "support/reference_order.hpp"
#include "support/reference_outage.hpp"

namespace reconq::test {

class ReferenceQueue {
 public:
  using Millis = std::int64_t;
  static constexpr Millis kNever = std::numeric_limits<Millis>::max();
  static constexpr Millis kDefaultForgetAfter = 3'600'000;

  struct Options {
    std::size_t keys = 0;
    std::size_t max_keys = std::numeric_limits<std::size_t>::max();
    bool run_clears_delay = false;
    Millis tick = 1;
    Millis forget_after = kDefaultForgetAfter;
    bool waits_for_backoff = false;
    Millis quiet = 0;
    Millis max_wait = 0;
    ReferenceOrder::Options order{};
    /// Its controller has max_retries, so a key counts one failure for each backoff.
    bool limits_retries = false;
  };

  /// AddOptions, with a number for the tenant.
  struct Add {
    std::optional<Priority> priority{};
    std::size_t tenant = 0;
    Deadline deadline = Deadline::earliest;
    bool reset_backoff = false;
    bool supersede = false;
    bool resync = false;
    std::uint16_t reasons = 0;
  };

  /// How a run ends: `keep` is Claim::done, and `clear` is Result::done.
  enum class End : std::uint8_t { keep, clear, give_up, retry, after, unavailable };

  struct Ending {
    End kind = End::keep;
    Millis delay = 0;
    Millis not_before = 0;
    std::optional<Priority> priority{};
    bool keeps_failures = false;
    /// Errors are numbered from 1, and 0 is none.
    std::size_t error = 0;
    /// For End::unavailable: the real queue has chosen an outage, if it had the choice.
    bool chose_outage = false;
    /// This is what an outage has made of End::unavailable.
    bool for_outage = false;
  };

  /// KeyInfo, in the model's units.
  struct Info {
    KeyPhase state;
    bool run_again;
    Millis due;
    std::uint32_t failures;
    Priority priority;
    std::size_t tenant;
    std::uint16_t reasons = 0;
    std::size_t error = 0;

    friend bool operator==(const Info&, const Info&) = default;
  };

  /// When the oldest ready key became ready, and the earliest time at which a ready key took its
  /// place in line. They differ after a key is raised. Both are now if no key is ready.
  struct Ages {
    Millis ready;
    Millis in_line;
  };

  /// Rises and falls, and is sometimes zero, so that every order of two deadlines comes up.
  static Millis backoff(std::uint32_t failures) { return Millis{failures % 5} * 7; }

  explicit ReferenceQueue(const Options& options)
      : options_(options), keys_(options.keys), order_(options.order, options.keys) {}

  Added add_after(std::size_t id, Millis delay, const Add& add) {
    Key& key = keys_[id];
    if (const auto refusal = refuse(key)) return *refusal;
    if (add.resync) return count(resync(id, add));
    admit(id, add);
    const bool urgent = add.reset_backoff && delay <= 0;
    if (urgent && key.backing_off) key.drop_delay();
    if (add.reset_backoff) key.backing_off = false;
    if (waits(key)) return count(Added::merged);
    const Added added = delay > 0 ? set_delay(key, delay, add.deadline) : add_now(id, add.deadline);
    if (urgent) key.skips_wait = key.running && (key.owed || key.debouncing());
    return count(added);
  }

  Added add_rate_limited(std::size_t id, const Add& add) {
    Key& key = keys_[id];
    if (const auto refusal = refuse(key)) return *refusal;
    const bool only_resync = key.only_resync;
    admit(id, add);
    if (add.reset_backoff) key.backing_off = false;
    if (waits(key)) return count(Added::merged);
    const Millis delay = fail(key, 0);
    if (only_resync && delay > 0) key.drop_waiting_adds();
    return count(back_off(id, delay, add.deadline));
  }

  Added restore(std::size_t id, const Info& info) {
    Key& key = keys_[id];
    if (const auto refusal = refuse(key)) return *refusal;
    const bool was_live = key.live();
    admit(id, {.priority = info.priority, .tenant = info.tenant, .reasons = info.reasons});
    if (info.failures > key.failures) key.backoff_end = 0;
    key.failures = std::max(key.failures, info.failures);
    if (key.error == 0) key.error = info.error;
    if (info.state == KeyPhase::failed) {
      if (!was_live) plan_to_forget(key);
      return count(was_live ? Added::merged : Added::queued);
    }
    if (info.due == kNever || info.due <= now_) return count(wake(id, order_.stamp()));
    const Added delayed = set_delay(key, info.due - now_, Deadline::earliest);
    if (info.state == KeyPhase::backing_off) key.backing_off = true;
    return count(info.state <= KeyPhase::ready ? wake(id, order_.stamp()) : delayed);
  }

  std::size_t retry_all() {
    outage_.hurry();
    const ReferenceOrder::Stamp stamp = order_.stamp();
    std::size_t ended = 0;
    for (std::size_t id = 0; id < keys_.size(); ++id) {
      const Key& key = keys_[id];
      if (!key.backing_off && !key.waits_alone()) continue;
      fire(id, key.due, stamp);
      ++ended;
    }
    return ended;
  }

  void forget(std::size_t id) {
    keys_[id].failures = 0;
    keys_[id].error = 0;
  }

  bool cancel(std::size_t id) {
    Key& key = keys_[id];
    if (!key.live()) return false;
    if (key.ready) order_.leave(id);
    key.ready = key.owed = key.skips_wait = key.only_resync = false;
    key.drop_delay();
    key.quiet_at = kNever;
    forget(id);
    key.reasons = key.run_reasons = 0;
    key.result_ignored = key.running;
    ++counters_.cancelled;
    return true;
  }

  /// Starts a run of the key that the real queue chose. Returns why it may not, or nothing.
  std::string start(std::size_t id) {
    Key& key = keys_.at(id);
    if (!key.ready) return "is not ready";
    key.ready = key.backing_off = key.only_resync = false;
    key.running = true;
    if (options_.run_clears_delay) key.drop_delay();
    key.run_reasons = std::exchange(key.reasons, 0);
    ++counters_.runs;
    const bool held_back = outage_.holds_back(now_);
    key.probe = outage_.start_run(now_);
    const std::string broken =
        order_.start(id, std::chrono::milliseconds(now_), outage_.has_failed_probe());
    return held_back ? "starts while an outage holds it back" : broken;
  }

  void finish(std::size_t id, const Ending& reported) {
    Key& key = keys_[id];
    order_.end(id);
    const Ending ending = follow_outage(key, reported);
    key.was_unavailable = ending.for_outage;
    if (key.superseded && (key.owed || key.next_due() != kNever)) key.reasons |= key.run_reasons;
    if (!key.result_ignored && ending.kind != End::keep) apply(id, ending);
    key.running = key.result_ignored = key.superseded = key.skips_wait = false;
    if (key.owed) {
      key.owed = false;
      wake(id, order_.stamp());
    }
    plan_to_forget(key);
  }

  void advance(Millis step) {
    now_ += step;
    std::map<Millis, std::vector<std::size_t>> fired;
    for (std::size_t id = 0; id < keys_.size(); ++id) {
      Key& key = keys_[id];
      if (!key.busy() && key.forget_at <= now_) key.failures = 0;
      for (const Millis due : timers(id)) {
        if (due <= now_) fired[due].push_back(id);
      }
    }
    for (const auto& [due, ids] : fired) {
      const ReferenceOrder::Stamp stamp = order_.stamp();
      for (const std::size_t id : ids) fire(id, due, stamp);
    }
  }

  void shutdown() {
    closed_ = true;
    const ReferenceOrder::Stamp stamp = order_.stamp();
    for (std::size_t id = 0; id < keys_.size(); ++id) {
      keys_[id].drop_delay();
      if (keys_[id].debouncing()) wake(id, stamp);
    }
  }

  /// For concurrent calls, which read the clock and the phase some time before they take effect.
  void assume(Millis now, bool closed) {
    now_ = now;
    closed_ = closed;
  }

  /// The ends of the key's delay and of its debounce, which fire() takes.
  [[nodiscard]] std::array<Millis, 2> timers(std::size_t id) const {
    return {keys_[id].due, keys_[id].quiet_at};
  }

  void fire(std::size_t id, Millis due) { fire(id, due, order_.stamp()); }

  /// Whether the key's next failure would go uncounted, since the backoff of its last has not
  /// passed.
  [[nodiscard]] bool fails_early(std::size_t id) const { return fails_early(keys_[id]); }
  /// What a queue that has no memory may do: the key's next failure counts, however early.
  void lose_backoff_end(std::size_t id) { keys_[id].backoff_end = 0; }

  [[nodiscard]] bool closed() const { return closed_; }
  [[nodiscard]] bool busy(std::size_t id) const { return keys_[id].busy(); }
  [[nodiscard]] std::uint32_t failures(std::size_t id) const { return keys_[id].failures; }
  [[nodiscard]] bool any_may_start() const {
    return !outage_.holds_back(now_) && order_.any_may_start(std::chrono::milliseconds(now_));
  }
  [[nodiscard]] Millis now() const { return now_; }
  /// Those of the key's run in progress.
  [[nodiscard]] std::uint16_t run_reasons(std::size_t id) const { return keys_[id].run_reasons; }

  [[nodiscard]] Ages oldest_ready() const {
    Ages oldest{now_, now_};
    for (const Key& key : keys_) {
      if (!key.ready) continue;
      oldest = {std::min(oldest.ready, key.since.ready),
                std::min(oldest.in_line, key.since.in_line)};
    }
    return oldest;
  }

  [[nodiscard]] std::optional<Info> inspect(std::size_t id) const {
    const Key& key = keys_[id];
    if (!key.live()) return std::nullopt;
    return Info{key.phase(),  key.owed,   key.next_due(), key.failures,
                key.priority, key.tenant, key.reasons,    key.error};
  }

  [[nodiscard]] Stats stats() const {
    Stats stats = counters_;
    stats.in_outage = outage_.active();
    for (const Key& key : keys_) {
      stats.ready += key.ready ? 1U : 0U;
      stats.delayed += key.next_due() != kNever ? 1U : 0U;
      stats.running += key.running ? 1U : 0U;
      stats.tracked_keys += key.live() ? 1U : 0U;
    }
    return stats;
  }

 private:
  struct Key {
    bool ready = false;
    bool running = false;
    bool owed = false;
    bool result_ignored = false;
    bool superseded = false;
    bool backing_off = false;  // `due` is the end of a backoff.
    bool skips_wait = false;   // An add with reset_backoff waits for this run to end.
    bool only_resync =
        false;  // Nothing else has asked for the run that is ready, owed or debouncing.
    bool probe = false;
    bool was_unavailable = false;  // Its last run said so.
    Priority priority = Priority::normal;
    std::uint16_t reasons = 0;
    std::uint16_t run_reasons = 0;
    std::uint32_t failures = 0;
    std::size_t error = 0;
    Ages since{};
    std::size_t tenant = 0;
    Millis due = kNever;
    Millis quiet_at = kNever;  // The end of the debounce.
    Millis first_held = 0;     // The start of the debounce.
    Millis forget_at = kNever;
    Millis backoff_end = 0;  // Of the last failure that was counted.

    [[nodiscard]] Priority waits_at() const { return only_resync ? Priority::low : priority; }
    [[nodiscard]] bool debouncing() const { return quiet_at != kNever; }
    [[nodiscard]] Millis next_due() const { return std::min(due, quiet_at); }
    [[nodiscard]] bool busy() const { return ready || running || next_due() != kNever; }
    [[nodiscard]] bool live() const { return busy() || failures > 0; }
    [[nodiscard]] bool waits_alone() const {
      const bool in_play = ready || owed || debouncing() || (running && !result_ignored);
      return (was_unavailable || (running && probe)) && due != kNever && !in_play;
    }
    [[nodiscard]] KeyPhase phase() const {
      if (running) return KeyPhase::running;
      if (ready) return KeyPhase::ready;
      if (debouncing()) return KeyPhase::debouncing;
      if (backing_off) return KeyPhase::backing_off;
      return due != kNever ? KeyPhase::delayed : KeyPhase::failed;
    }
    void drop_delay() {
      due = kNever;
      backing_off = false;
    }
    void drop_waiting_adds() {
      owed = false;
      quiet_at = kNever;
      only_resync = only_resync && ready;
    }
    void move_delay(Millis to) {
      if (to != due) backing_off = false;
      due = to;
    }
  };

  std::optional<Added> refuse(const Key& key) {
    if (closed_) return count(Added::closed);
    if (!key.live() && options_.max_keys <= keys_.size() &&
        stats().tracked_keys >= options_.max_keys) {
      return count(Added::full);
    }
    return std::nullopt;
  }

  Added count(Added added) {
    if (added == Added::queued) {
      ++counters_.queued;
    } else if (added == Added::merged) {
      ++counters_.merged;
    } else {
      ++counters_.refused;
    }
    return added;
  }

  static void label(Key& key, const Add& add) {
    if (!key.live())
      key = {.priority = add.priority.value_or(Priority::normal), .tenant = add.tenant};
    key.reasons |= add.reasons;
  }

  /// For the calls that can leave a key with nothing but a failure count.
  void plan_to_forget(Key& key) const {
    if (options_.forget_after != kNever) key.forget_at = round_up(now_ + options_.forget_after);
  }

  void join(std::size_t id, ReferenceOrder::Stamp stamp) {
    Key& key = keys_[id];
    key.since.in_line = now_;
    order_.join(id, key.waits_at(), key.tenant, stamp);
  }

  /// Returns what the ending means for the key.
  Ending follow_outage(const Key& key, const Ending& ending) {
    if (ending.kind != End::unavailable) {
      if (key.probe) outage_.end();
      return ending;
    }
    ++counters_.unavailable;
    const bool may_wait_alone =
        key.was_unavailable && !(ending.chose_outage && outage_.has_had_many_wait_alone());
    return {.kind = End::after,
            .delay = outage_.report(key.probe, may_wait_alone, ending.not_before, now_),
            .priority = ending.priority,
            .keeps_failures = true,
            .error = ending.error,
            .for_outage = true};
  }

  /// Makes the key wait at its own priority, which becomes at least `priority`.
  void raise(std::size_t id, Priority priority, ReferenceOrder::Stamp stamp) {
    Key& key = keys_[id];
    const Priority before = key.waits_at();
    key.only_resync = false;
    key.priority = std::max(key.priority, priority);
    if (key.ready && key.priority != before) join(id, stamp);
  }

  Added resync(std::size_t id, const Add& add) {
    Key& key = keys_[id];
    label(key, add);
    if (key.ready || key.owed || key.debouncing() || key.backing_off) return Added::merged;
    key.only_resync = true;
    return add_now(id, Deadline::earliest);
  }

  void fire(std::size_t id, Millis due, ReferenceOrder::Stamp stamp) {
    if (keys_[id].due == due) {
      keys_[id].drop_delay();
      raise(id, Priority::low, stamp);
    }
    wake(id, stamp);
  }

  /// What every add but a resync does, unless it is refused, and even if it merges.
  void admit(std::size_t id, const Add& add) {
    Key& key = keys_[id];
    label(key, add);
    raise(id, add.priority.value_or(Priority::low), order_.stamp());
    if (add.reset_backoff) key.failures = 0;
    if (add.supersede && key.running && !key.superseded) {
      key.superseded = key.result_ignored = true;
      ++counters_.superseded;
    }
  }

  [[nodiscard]] bool waits(const Key& key) const {
    return options_.waits_for_backoff && key.backing_off;
  }

  Added add_now(std::size_t id, Deadline rule) {
    Key& key = keys_[id];
    if (rule == Deadline::latest && key.due != kNever) return Added::merged;
    if (rule == Deadline::replace) key.drop_delay();
    if (options_.quiet == 0 || key.ready || key.owed) return wake(id, order_.stamp());
    const bool first = !key.debouncing();
    if (first) key.first_held = now_;
    const Millis max_wait = options_.max_wait != 0 ? options_.max_wait : 10 * options_.quiet;
    if (round_up(key.first_held + max_wait) <= now_) return Added::merged;  // In a race only.
    key.quiet_at = round_up(std::min(now_ + options_.quiet, key.first_held + max_wait));
    return first ? Added::queued : Added::merged;
  }

  Added set_delay(Key& key, Millis delay, Deadline rule) const {
    const Millis due = round_up(now_ + delay);
    const Added added = key.due == kNever ? Added::queued : Added::merged;
    if (added == Added::queued || rule == Deadline::replace) {
      key.drop_delay();
      key.due = due;
    } else {
      key.move_delay(rule == Deadline::earliest ? std::min(key.due, due) : std::max(key.due, due));
    }
    return added;
  }

  [[nodiscard]] bool fails_early(const Key& key) const {
    return options_.limits_retries && key.failures > 0 && now_ < key.backoff_end;
  }

  /// Returns the delay of the retry.
  Millis fail(Key& key, Millis floor) {
    if (fails_early(key)) return std::max(key.backoff_end - now_, floor);
    ++counters_.retries;
    key.failures = std::min(key.failures + 1, max_failures);
    const Millis delay = std::max(backoff(key.failures), floor);
    key.backoff_end = delay > 0 && !closed_ ? round_up(now_ + delay) : 0;
    return delay;
  }

  /// Schedules the retry of a failure.
  Added back_off(std::size_t id, Millis delay, Deadline rule) {
    Key& key = keys_[id];
    if (delay <= 0) {  // No backoff begins, so there is none to take anything in.
      if (rule == Deadline::latest && key.due != kNever) return Added::merged;
      if (rule == Deadline::replace) key.drop_delay();
      key.only_resync = false;
      return wake(id, order_.stamp());
    }
    if (options_.waits_for_backoff) rule = Deadline::replace;
    if (key.only_resync || (options_.waits_for_backoff && !key.skips_wait)) key.drop_waiting_adds();
    const Added added = set_delay(key, delay, rule);
    key.backing_off = true;
    return added;
  }

  void apply(std::size_t id, const Ending& ending) {
    Key& key = keys_[id];
    const bool add_waits = (key.owed || key.debouncing()) && !key.only_resync;
    if (ending.priority > key.priority || (ending.priority && !add_waits)) {
      key.priority = *ending.priority;
    }
    const Millis delay = ending.kind == End::retry ? fail(key, ending.not_before)
                                                   : std::max(ending.delay, ending.not_before);
    if (ending.kind != End::retry && !ending.keeps_failures) key.failures = 0;
    const bool again = ending.kind == End::retry || ending.kind == End::after;
    const bool succeeds =
        (ending.kind == End::clear || ending.kind == End::after) && !ending.keeps_failures;
    if (succeeds || ending.error != 0) key.error = ending.error;
    if (again && !succeeds) key.reasons |= key.run_reasons;
    if (!again || closed_) return;

    if (ending.not_before > 0 && key.due != kNever) {
      key.move_delay(std::max(key.due, round_up(now_ + ending.not_before)));
    }
    if (ending.kind == End::retry) {
      back_off(id, delay, Deadline::earliest);
    } else if (delay > 0) {
      set_delay(key, delay, Deadline::earliest);
    } else {
      key.only_resync = false;
      wake(id, order_.stamp());
    }
  }

  [[nodiscard]] Millis round_up(Millis time) const {
    return (time + options_.tick - 1) / options_.tick * options_.tick;
  }

  /// Makes the key ready, or owes it a run. Either serves its debounced adds.
  Added wake(std::size_t id, ReferenceOrder::Stamp stamp) {
    Key& key = keys_[id];
    key.quiet_at = kNever;
    if (key.ready || key.owed) return Added::merged;
    if (key.running) {
      key.owed = true;
    } else {
      key.ready = true;
      key.since.ready = now_;
      join(id, stamp);
    }
    return Added::queued;
  }

  Options options_;
  std::vector<Key> keys_;
  ReferenceOrder order_;
  ReferenceOutage outage_;
  Stats counters_;
  Millis now_ = 0;
  bool closed_ = false;
};

}  // namespace reconq::test
