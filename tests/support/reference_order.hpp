// The manual's rules for which ready key may start. They leave the queue some choice, so this
// judges the choice that it made instead of making one.
#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <string>
#include <vector>

#include <reconq/queue_options.hpp>

namespace reconq::test {

class ReferenceOrder {
 public:
  using Time = std::chrono::nanoseconds;
  /// Counts up with every event that order depends on.
  using Stamp = std::uint64_t;

  struct Options {
    /// Tenants are numbered from 1 to this, and 0 is none.
    std::size_t tenants = 0;
    bool strict = false;
    RunCaps caps{};
    /// Between two tokens. Zero means no dispatch rate.
    Time interval{};
    std::int64_t burst = 1;
  };

  ReferenceOrder(const Options& options, std::size_t keys)
      : options_(options), keys_(keys), tenants_(options.tenants + 1) {}

  /// Keys that join with one stamp may start in any order.
  Stamp stamp() { return ++last_stamp_; }

  /// The key becomes ready, or moves to a higher priority. It goes to the back of its line,
  /// wherever it stood before.
  void join(std::size_t id, Priority priority, std::size_t tenant, Stamp stamp) {
    Key& key = keys_[id];
    if (key.ready) leave(id);
    key.ready = true;
    key.level = static_cast<std::size_t>(priority);
    key.tenant = tenant;
    key.since = stamp;
    ready_.push_back(id);
  }

  void leave(std::size_t id) {
    keys_[id].ready = false;
    std::erase(ready_, id);
  }

  [[nodiscard]] bool any_may_start(Time now) const {
    return has_token(now) &&
           std::ranges::any_of(ready_, [&](std::size_t id) { return !capped(keys_[id]); });
  }

  /// Returns the rule that the start of this ready key breaks, or nothing. `after_failed_probe`
  /// says that the priorities take turns instead.
  std::string start(std::size_t id, Time now, bool after_failed_probe) {
    const Key& key = keys_[id];
    if (!has_token(now)) return "exceeds the dispatch rate";
    if (capped(key)) return "exceeds a cap";
    std::string broken = check_line(key);
    if (!after_failed_probe) probes_missed_ = {};
    if (broken.empty() && after_failed_probe) {
      broken = check_probe(key);
    } else if (broken.empty()) {
      broken = options_.strict ? check_strict(key) : check_weights(key);
    }

    leave(id);
    full_at_ = std::max(full_at_, now) + options_.interval;
    ++running_[key.level];
    Tenant& tenant = tenants_[key.tenant];
    ++tenant.running;
    tenant.last_start[key.level] = last_start_ = stamp();
    return broken;
  }

  void end(std::size_t id) {
    const Key& key = keys_[id];
    if (at_cap(key.tenant)) tenants_[key.tenant].last_at_cap = stamp();
    if (running_[key.level] >= cap(key.level)) last_at_cap_[key.level] = stamp();
    --running_[key.level];
    --tenants_[key.tenant].running;
  }

 private:
  static constexpr std::size_t kLow = 0;
  static constexpr std::size_t kNormal = 1;
  static constexpr std::size_t kHigh = 2;
  template <class T>
  using ByLevel = std::array<T, 3>;

  /// While the key runs, `level` and `tenant` are those it started with.
  struct Key {
    bool ready = false;
    std::size_t level = kNormal;
    std::size_t tenant = 0;
    Stamp since = 0;
  };

  struct Tenant {
    std::size_t running = 0;
    Stamp last_at_cap = 0;
    ByLevel<Stamp> last_start{};
  };

  [[nodiscard]] std::size_t cap(std::size_t level) const {
    return ByLevel<std::size_t>{options_.caps.low, options_.caps.normal, options_.caps.high}[level];
  }
  [[nodiscard]] bool at_cap(std::size_t tenant) const {
    return tenant != 0 && tenants_[tenant].running >= options_.caps.tenant;
  }
  [[nodiscard]] bool capped(const Key& key) const {
    return running_[key.level] >= cap(key.level) || at_cap(key.tenant);
  }
  [[nodiscard]] bool has_token(Time now) const {
    return full_at_ - now <= (options_.burst - 1) * options_.interval;
  }
  /// Whether the key has been ready since before `stamp`, with its tenant under its cap.
  [[nodiscard]] bool has_waited(const Key& key, Stamp stamp) const {
    return key.since < stamp && !at_cap(key.tenant) && tenants_[key.tenant].last_at_cap < stamp;
  }

  /// Within a priority, a tenant's keys keep their order, and tenants take turns.
  [[nodiscard]] std::string check_line(const Key& key) const {
    const Stamp last_turn = tenants_[key.tenant].last_start[key.level];
    for (const std::size_t id : ready_) {
      const Key& other = keys_[id];
      if (other.level != key.level) continue;
      if (other.tenant == key.tenant) {
        if (other.since < key.since) return "overtakes key " + std::to_string(id);
      } else if (has_waited(other, last_turn) &&
                 tenants_[other.tenant].last_start[key.level] < last_turn) {
        return "is its tenant's second turn while key " + std::to_string(id) + " waits for one";
      }
    }
    return {};
  }

  [[nodiscard]] std::string check_strict(const Key& key) const {
    for (const std::size_t id : ready_) {
      if (keys_[id].level > key.level && !capped(keys_[id])) {
        return "goes before the higher key " + std::to_string(id);
      }
    }
    return {};
  }

  /// A priority is followed for as long as it has a key waiting and no cap interferes.
  [[nodiscard]] ByLevel<bool> levels_that_waited() const {
    ByLevel<bool> waited{};
    for (const std::size_t id : ready_) {
      const Key& other = keys_[id];
      if (!capped(other) && has_waited(other, last_start_) &&
          last_at_cap_[other.level] < last_start_) {
        waited[other.level] = true;
      }
    }
    return waited;
  }

  /// The other two priorities may each have the end of one round and the start of the next.
  std::string check_probe(const Key& key) {
    passed_by_ = {};
    shares_ = {};
    const ByLevel<bool> waited = levels_that_waited();
    for (std::size_t level = kLow; level <= kHigh; ++level) {
      probes_missed_[level] = waited[level] && level != key.level ? probes_missed_[level] + 1 : 0;
      if (probes_missed_[level] > 4) return "is the fifth probe while another priority waits";
    }
    return {};
  }

  std::string check_weights(const Key& key) {
    const ByLevel<bool> waited = levels_that_waited();
    const Tenant& tenant = tenants_[key.tenant];
    // A tenant that has been at its cap may pass its turn to one of its lower priorities.
    const bool own_choice = tenant.last_at_cap > tenant.last_start[key.level];
    for (std::size_t level = kLow; level <= kHigh; ++level) {
      if (!waited[level] || level == key.level) {
        passed_by_[level] = {};
      } else {
        ++passed_by_[level][level == kLow && own_choice ? kHigh : key.level];
      }
    }
    if (passed_by_[kNormal][kHigh] > 4) return "is the fifth high key while a normal one waits";
    const ByLevel<int>& past_low = passed_by_[kLow];
    if (past_low[kNormal] + past_low[kHigh] > (past_low[kHigh] == 0 ? 4 : 40)) {
      return "is one too many while a low key waits";
    }

    // Those bounds would let the weights be too even. Over a stretch in which the same priorities
    // wait, each must have its share, give or take two rounds.
    if (waited != contenders_ || own_choice) shares_ = {};
    contenders_ = waited;
    ++shares_[key.level];
    for (std::size_t lower = kLow; lower < kHigh; ++lower) {
      for (std::size_t higher = lower + 1; higher <= kHigh; ++higher) {
        const int ratio = higher - lower == 1 ? 4 : 16;
        if (waited[lower] && waited[higher] &&
            std::abs(shares_[higher] - (ratio * shares_[lower])) > 2 * ratio) {
          return "leaves the priorities far from 1:4:16";
        }
      }
    }
    return {};
  }

  Options options_;
  std::vector<Key> keys_;
  std::vector<std::size_t> ready_;
  std::vector<Tenant> tenants_;
  ByLevel<std::size_t> running_{};
  ByLevel<Stamp> last_at_cap_{};
  Time full_at_{};  // When the token bucket will be full again.
  Stamp last_stamp_ = 0;
  Stamp last_start_ = 0;
  ByLevel<ByLevel<int>> passed_by_{};  // For each priority, the others' turns since its own last.
  ByLevel<bool> contenders_{};
  ByLevel<int> shares_{};
  ByLevel<int> probes_missed_{};
};

}  // namespace reconq::test
