// The queue's contract as plain sequential code, over keys 0 to N-1 and whole milliseconds.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include <reconq/stats.hpp>

namespace reconq::test {

class ReferenceQueue {
 public:
  using Millis = std::int64_t;
  static constexpr Millis kNever = std::numeric_limits<Millis>::max();

  struct Options {
    std::size_t keys = 0;
    std::size_t max_keys = std::numeric_limits<std::size_t>::max();
    bool run_clears_delay = false;
    Millis tick = 1;
    Millis forget_after = kNever;
  };

  /// How a run ends: `keep` is Claim::done, and `clear` is Result::done or Result::give_up.
  enum class End : std::uint8_t { keep, clear, retry, after };

  /// Rises and falls, and is sometimes zero, so that every order of two deadlines comes up.
  static Millis backoff(std::uint32_t failures) { return Millis{failures % 5} * 7; }

  explicit ReferenceQueue(const Options& options) : options_(options), keys_(options.keys) {}

  Added add_after(std::size_t id, Millis delay) {
    if (const auto refusal = refuse(keys_[id])) return *refusal;
    return count(schedule(keys_[id], delay));
  }

  Added add_rate_limited(std::size_t id) {
    Key& key = keys_[id];
    if (const auto refusal = refuse(key)) return *refusal;
    return count(schedule(key, fail(key)));
  }

  void forget(std::size_t id) { keys_[id].failures = 0; }

  bool cancel(std::size_t id) {
    Key& key = keys_[id];
    if (!key.live()) return false;
    key.ready = key.owed = false;
    key.due = kNever;
    key.failures = 0;
    key.result_ignored = key.running;
    ++counters_.cancelled;
    return true;
  }

  /// Starts a run of the key that the real queue chose. False if that key may not be next.
  bool start(std::size_t id) {
    Key& key = keys_.at(id);
    if (!key.ready) return false;
    const std::uint64_t place = *key.places.begin();
    for (Key& other : keys_) {
      other.places.erase(other.places.begin(), other.places.lower_bound(place));
      if (other.ready && other.places.empty()) return false;
    }
    key.places.clear();
    key.ready = false;
    key.running = true;
    if (options_.run_clears_delay) key.due = kNever;
    ++counters_.runs;
    return true;
  }

  void finish(std::size_t id, End end, Millis delay = 0, Millis not_before = 0) {
    Key& key = keys_[id];
    if (!key.result_ignored && end != End::keep) {
      if (end == End::retry) {
        delay = fail(key);
      } else {
        key.failures = 0;
      }
      if (end != End::clear && !closed_) {
        schedule(key, std::max(delay, not_before));
        if (not_before > 0) key.due = std::max(key.due, deadline(not_before));
      }
    }
    key.running = key.result_ignored = false;
    if (key.owed) {
      key.owed = false;
      wake(key, ++last_place_);
    }
    // Only the end of a run can leave a key with nothing but a failure count.
    if (options_.forget_after != kNever) key.forget_at = deadline(options_.forget_after);
  }

  void advance(Millis step) {
    now_ += step;
    std::map<Millis, std::vector<Key*>> fired;
    for (Key& key : keys_) {
      if (key.due <= now_) fired[key.due].push_back(&key);
      if (!key.busy() && key.forget_at <= now_) key.failures = 0;
    }
    for (const auto& [due, keys] : fired) {
      ++last_place_;  // Keys of one tick share a place, so they may come in any order.
      for (Key* key : keys) {
        key->due = kNever;
        wake(*key, last_place_);
      }
    }
  }

  void shutdown() {
    closed_ = true;
    for (Key& key : keys_) key.due = kNever;
  }

  [[nodiscard]] bool closed() const { return closed_; }
  [[nodiscard]] bool busy(std::size_t id) const { return keys_[id].busy(); }
  [[nodiscard]] std::uint32_t failures(std::size_t id) const { return keys_[id].failures; }

  [[nodiscard]] Stats stats() const {
    Stats stats = counters_;
    for (const Key& key : keys_) {
      stats.ready += key.ready ? 1U : 0U;
      stats.delayed += key.due != kNever ? 1U : 0U;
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
    std::uint32_t failures = 0;
    Millis due = kNever;
    Millis forget_at = kNever;
    // Where it may stand in line: its own place, and those it was cancelled from since it last ran.
    std::set<std::uint64_t> places;

    [[nodiscard]] bool busy() const { return ready || running || due != kNever; }
    [[nodiscard]] bool live() const { return busy() || failures > 0; }
  };

  std::optional<Added> refuse(const Key& key) {
    if (closed_) return count(Added::closed);
    if (!key.live() && stats().tracked_keys >= options_.max_keys) return count(Added::full);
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

  Millis fail(Key& key) {
    ++counters_.retries;
    key.failures = std::min(key.failures + 1, max_failures);
    return backoff(key.failures);
  }

  [[nodiscard]] Millis deadline(Millis delay) const {
    return (now_ + delay + options_.tick - 1) / options_.tick * options_.tick;
  }

  Added schedule(Key& key, Millis delay) {
    if (delay <= 0) return wake(key, ++last_place_);
    const Added added = key.due == kNever ? Added::queued : Added::merged;
    key.due = std::min(key.due, deadline(delay));
    return added;
  }

  static Added wake(Key& key, std::uint64_t place) {
    if (key.ready || key.owed) return Added::merged;
    if (key.running) {
      key.owed = true;
    } else {
      key.ready = true;
      key.places.insert(place);
    }
    return Added::queued;
  }

  Options options_;
  std::vector<Key> keys_;
  Stats counters_;
  Millis now_ = 0;
  std::uint64_t last_place_ = 0;
  bool closed_ = false;
};

}  // namespace reconq::test
