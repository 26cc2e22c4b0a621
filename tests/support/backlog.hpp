// Helpers for the tests of what a queue tells about its keys, under each scheduling option.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <ostream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include "support/scheduling.hpp"

namespace reconq::test {

/// Every field of a KeyInfo, to compare and to print.
inline std::string fields(const KeyInfo& key) {
  constexpr std::array kPhases{"running",     "ready",   "debouncing",
                               "backing_off", "delayed", "failed"};
  return std::string(kPhases.at(static_cast<std::size_t>(key.state))) +
         (key.run_again ? " again" : "") + ", due " +
         (key.due ? std::to_string(key.due->time_since_epoch().count()) : "none") + ", failures " +
         std::to_string(key.failures) + ", priority " +
         std::to_string(static_cast<int>(key.priority)) + ", tenant '" + key.tenant +
         "', reasons " + std::to_string(key.reasons) + ", error '" + key.last_error + "'";
}

inline std::string fields(const std::optional<KeyInfo>& key) {
  return key ? fields(*key) : "not live";
}

using FieldsByKey = std::map<int, std::string>;

/// What for_each says. A key that it visits twice fails the test.
inline FieldsByKey backlog_of(const Queue<int>& queue) {
  FieldsByKey keys;
  queue.for_each([&](int key, const KeyInfo& found) {
    EXPECT_TRUE(keys.emplace(key, fields(found)).second) << key << " was visited twice";
  });
  return keys;
}

/// Moves the clock a millisecond at a time until a key can start.
inline Claim<int> take_in_time(Queue<int>& queue, ManualClock& clock) {
  for (int waited = 0; waited < 10'000; ++waited, clock.advance(1ms)) {
    if (std::optional<Claim<int>> claim = queue.try_get()) return std::move(*claim);
  }
  throw std::logic_error("no key started within 10 s");
}

/// A choice of scheduling options.
struct Policy {
  const char* name;
  std::function<void(QueueOptions&)> apply = [](QueueOptions&) {};
  bool priorities = false;
  bool tenants = false;

  /// Key 0 is high and alone in its tenant, if there are priorities and tenants.
  [[nodiscard]] AddOptions labels(int key) const {
    constexpr std::array kPriorities{Priority::high, Priority::normal, Priority::low};
    constexpr std::array<std::string_view, 5> kNames{"a", "b", "c", "d", ""};
    const auto number = static_cast<std::size_t>(key);
    AddOptions options;
    if (priorities) options.priority = kPriorities.at(number % kPriorities.size());
    if (tenants) options.tenant = key == 0 ? "alone" : kNames.at(number % kNames.size());
    return options;
  }

  friend std::ostream& operator<<(std::ostream& out, const Policy& policy) {
    return out << policy.name;
  }
};

inline auto every_policy() {
  const auto strict = [](QueueOptions& options) { options.strict_priority = true; };
  const auto caps = [](QueueOptions& options) { options.max_running = {4, 4, 4, 4}; };
  const auto rate = [](QueueOptions& options) { options.dispatch_rate = {1e6, 1000}; };
  const auto debounce = [](QueueOptions& options) { options.debounce.quiet = 2ms; };
  const auto others = [](QueueOptions& options) {
    options.during_backoff = DuringBackoff::wait;
    options.pending_delay = PendingDelay::clear;
    options.max_keys = 1'000'000;
    options.measure_times = true;
  };
  const auto all = [=](QueueOptions& options) {
    strict(options);
    caps(options);
    rate(options);
    debounce(options);
    others(options);
  };
  return testing::Values(Policy{.name = "plain"}, Policy{.name = "priorities", .priorities = true},
                         Policy{"strict", strict, true}, Policy{.name = "tenants", .tenants = true},
                         Policy{"caps", caps, true, true}, Policy{"rate", rate},
                         Policy{"debounce", debounce}, Policy{"others", others},
                         Policy{"all", all, true, true});
}

/// Instantiate it with every_policy() and testing::PrintToStringParamName().
class UnderPolicy : public testing::TestWithParam<Policy> {
 protected:
  QueueOptions options(QueueOptions base = {}) {
    base.clock = &clock_;
    GetParam().apply(base);
    return base;
  }

  static AddOptions labels(int key, std::uint16_t reasons = 0) {
    AddOptions options = GetParam().labels(key);
    options.reasons = reasons;
    return options;
  }

  /// Adds the keys from 0 up, and lets any debounce end.
  void fill(Queue<int>& queue, int count) {
    for (int key = 0; key < count; ++key) queue.add(key, labels(key));
    clock_.advance(2ms);
  }

  ManualClock clock_;
};

}  // namespace reconq::test
