// The options of one comparison with the model, and the arguments of its calls.
#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <sstream>
#include <string>

#include <reconq/manual_clock.hpp>
#include <reconq/queue_options.hpp>

#include "support/choices.hpp"
#include "support/reference_queue.hpp"

namespace reconq::test {

inline constexpr std::size_t kMostTenants = 9;

inline std::chrono::milliseconds ms(ReferenceQueue::Millis count) {
  return std::chrono::milliseconds(count);
}

/// No tenant, then names that a careless comparison would confuse, and the longest there can be.
inline const std::string& tenant_name(std::size_t tenant) {
  static const std::array<std::string, kMostTenants + 1> names{
      "",
      "a",
      "ab",
      std::string("a\0", 2),
      std::string(max_tenant_size, 'x'),
      std::string(max_tenant_size - 1, 'x') + 'y',
      "A",
      std::string(1, '\0'),
      "kube-system",
      std::string(40, 'n')};
  return names.at(tenant);
}

struct ErrorText {
  std::string given;
  std::string kept;
};

inline constexpr std::size_t kMostErrors = 6;

/// No error, then short ones, and those at the limit of size.
inline const ErrorText& error_text(std::size_t error) {
  static const std::string most(max_error_size, 'e');
  static const std::array<ErrorText, kMostErrors + 1> texts{
      {{"", ""},
       {"refused", "refused"},
       {"a", "a"},
       {std::string("a\0", 2), std::string("a\0", 2)},
       {most, most},
       {most + " and more", most},
       {most.substr(2) + "\xe2\x82\xac", most.substr(2)}}};
  return texts.at(error);
}

inline AddOptions real(const ReferenceQueue::Add& add) {
  return {.priority = add.priority,
          .tenant = tenant_name(add.tenant),
          .deadline = add.deadline,
          .reset_backoff = add.reset_backoff,
          .supersede = add.supersede,
          .resync = add.resync,
          .reasons = add.reasons};
}

/// Which of the scheduling features a comparison uses.
enum class Mix : std::uint8_t { none, priorities, some, all };

struct Extent {
  std::size_t most_keys;
  Mix mix;
  int steps;
  /// Negative for none.
  int shutdown_step;
  /// The queue is that of a controller with max_retries.
  bool limits_retries = false;
};

class Scenario {
  using Millis = ReferenceQueue::Millis;
  using Add = ReferenceQueue::Add;

 public:
  Scenario(Choices& choices, const Extent& extent)
      : choices_(choices),
        mix_(extent.mix),
        options_(random_options(extent)),
        first_use_(random_first_use(extent.steps)),
        measures_times_(mix_ != Mix::none && one_in(3)) {}

  [[nodiscard]] const ReferenceQueue::Options& model_options() const { return options_; }
  [[nodiscard]] bool measures_times() const { return measures_times_; }
  [[nodiscard]] bool restores(int step) const { return step >= first_use_.restore; }
  [[nodiscard]] bool has_outages(int step) const { return step >= first_use_.outage; }

  QueueOptions queue_options(ManualClock& clock) {
    QueueOptions options{
        .expected_keys = one_in(2) ? 0 : below(2'000),
        .max_keys = options_.max_keys,
        .backoff = Backoff::custom([](std::uint32_t n) { return ms(ReferenceQueue::backoff(n)); }),
        .pending_delay = options_.run_clears_delay ? PendingDelay::clear : PendingDelay::keep,
        .clock = &clock,
        .tick = ms(options_.tick),
        .during_backoff = options_.waits_for_backoff ? DuringBackoff::wait : DuringBackoff::run_now,
        .debounce = {.quiet = ms(options_.quiet), .max_wait = ms(options_.max_wait)},
        .strict_priority = options_.order.strict,
        .max_running = options_.order.caps,
        .measure_times = measures_times_,
        .outage_backoff =
            Backoff::custom([](std::uint32_t n) { return ms(ReferenceOutage::backoff(n)); })};
    if (options_.order.interval.count() != 0) {
      options.dispatch_rate = {
          .per_second = static_cast<double>(std::chrono::seconds(1) / options_.order.interval),
          .burst = static_cast<std::size_t>(options_.order.burst)};
    }
    if (options_.forget_after != ReferenceQueue::kDefaultForgetAfter) {
      options.forget_after = ms(options_.forget_after);
    }
    return options;
  }

  // Mostly near, so that deadlines meet; sometimes as far as twelve days.
  Millis span() { return millis_below(one_in(8) ? std::size_t{2} << below(30) : 30); }
  Millis delay() { return one_in(6) ? -millis_below(3) : span(); }

  Add random_add(std::size_t id, int step) {
    Add add;
    if (one_in(5)) return add;
    // A key mostly comes back to the same line, where its order can be checked.
    const std::size_t home = one_in(6) ? below(1'000) : id;
    if (step >= first_use_.priority && !one_in(4)) {
      add.priority = one_in(4) ? any_priority() : static_cast<Priority>(home / 2 % 3);
    }
    if (step >= first_use_.tenant) add.tenant = home % (options_.order.tenants + 1);
    if (step >= first_use_.deadline && one_in(2)) {
      add.deadline = one_in(2) ? Deadline::replace : Deadline::latest;
    }
    add.reset_backoff = step >= first_use_.reset_backoff && one_in(6);
    add.supersede = step >= first_use_.supersede && one_in(6);
    if (step >= first_use_.reasons && one_in(2)) {
      add.reasons = static_cast<std::uint16_t>(1U << below(16));
    }
    return add;
  }

  /// For an add with no delay: sometimes makes it a resync.
  Add maybe_resync(const Add& add, int step) {
    if (step < first_use_.resync || !one_in(2)) return add;
    return {.priority = add.priority, .tenant = add.tenant, .resync = true, .reasons = add.reasons};
  }

  std::size_t random_error(int step) {
    return step >= first_use_.error && one_in(2) ? 1 + below(kMostErrors) : 0;
  }

  /// Any that restore accepts, even one that no queue would give.
  ReferenceQueue::Info random_info(const Add& labels, Millis now, int step) {
    const auto state = static_cast<KeyPhase>(below(6));
    const std::size_t failures = one_in(20) ? max_failures : below(4);
    return {.state = state,
            .run_again = state == KeyPhase::running && one_in(2),
            .due = one_in(4) ? ReferenceQueue::kNever : now + delay(),
            .failures = static_cast<std::uint32_t>(
                failures == 0 && state == KeyPhase::failed ? 1 : failures),
            .priority = labels.priority.value_or(Priority::normal),
            .tenant = labels.tenant,
            .reasons = labels.reasons,
            .error = random_error(step)};
  }

  std::optional<Priority> result_priority(int step) {
    if (step < first_use_.result_priority || !one_in(3)) return std::nullopt;
    return any_priority();
  }

  [[nodiscard]] std::string describe() const {
    const ReferenceOrder::Options& order = options_.order;
    std::ostringstream out;
    out << options_.keys << " keys, max_keys " << options_.max_keys << ", clear "
        << options_.run_clears_delay << ", tick " << options_.tick << ", forget_after "
        << options_.forget_after << ", wait " << options_.waits_for_backoff << ", debounce "
        << options_.quiet << " to " << options_.max_wait << ", strict " << order.strict << ", caps "
        << order.caps.low << ' ' << order.caps.normal << ' ' << order.caps.high << ", tenant cap "
        << order.caps.tenant << ", a token each " << order.interval.count() << " ns, burst "
        << order.burst << ", measure_times " << measures_times_;
    return out.str();
  }

 private:
  /// The step from which calls may use each feature.
  struct FirstUse {
    int priority;
    int result_priority;
    int tenant;
    int deadline;
    int reset_backoff;
    int supersede;
    int resync;
    int reasons;
    int error;
    int restore;
    int outage;
  };

  std::size_t below(std::size_t bound) { return choices_.below(bound); }
  bool one_in(std::size_t n) { return choices_.one_in(n); }
  Millis millis_below(std::size_t bound) { return static_cast<Millis>(below(bound)); }

  bool draw_feature() { return mix_ == Mix::all || (mix_ == Mix::some && one_in(3)); }
  Priority any_priority() { return static_cast<Priority>(below(3)); }

  ReferenceQueue::Options random_options(const Extent& extent) {
    ReferenceQueue::Options options{.limits_retries = extent.limits_retries};
    options.keys = std::array<std::size_t, 4>{3, 12, 60, extent.most_keys}[below(4)];
    if (one_in(3)) options.max_keys = 1 + below(options.keys);
    options.run_clears_delay = one_in(2);
    if (one_in(4)) options.tick = 10;
    if (one_in(3)) options.forget_after = 1 + millis_below(80);
    if (one_in(6)) options.forget_after = ReferenceQueue::kNever;
    options.waits_for_backoff = draw_feature() && !one_in(4);
    if (draw_feature()) {
      options.quiet = 1 + millis_below(one_in(2) ? 4 : 30);
      if (!one_in(3)) options.max_wait = options.quiet + millis_below(40);
    }
    options.order = random_order();
    return options;
  }

  ReferenceOrder::Options random_order() {
    ReferenceOrder::Options order;
    order.tenants = 1 + below(one_in(2) ? 3 : kMostTenants);
    order.strict = mix_ != Mix::none && one_in(3);
    if (draw_feature()) {
      const std::size_t most = one_in(2) ? 3 : 40;
      for (std::size_t* cap : {&order.caps.low, &order.caps.normal, &order.caps.high}) {
        if (!one_in(3)) *cap = 1 + below(most);
      }
    }
    if (draw_feature()) order.caps.tenant = 1 + below(one_in(2) ? 2 : 20);
    if (draw_feature()) {
      // Each divides a second, so that the rate is exact.
      order.interval = std::chrono::microseconds(std::array{250, 1'000, 2'500, 20'000}[below(4)]);
      if (!one_in(4)) order.burst = 2 + millis_below(one_in(2) ? 5 : 100);
    }
    return order;
  }

  FirstUse random_first_use(int steps) {
    const auto first = [&](bool used) {
      if (!used) return steps;
      return one_in(3) ? static_cast<int>(below(static_cast<std::size_t>(steps) / 2)) : 0;
    };
    const bool priorities = mix_ == Mix::priorities;
    return {.priority = first(priorities || draw_feature() || draw_feature()),
            .result_priority = first(priorities || draw_feature()),
            .tenant = first(draw_feature() || draw_feature()),
            .deadline = first(draw_feature()),
            .reset_backoff = first(draw_feature()),
            .supersede = first(draw_feature()),
            .resync = first(priorities || draw_feature()),
            .reasons = first(draw_feature() || draw_feature()),
            .error = first(draw_feature() || draw_feature()),
            .restore = first(draw_feature()),
            .outage = first((priorities || draw_feature()) && one_in(2))};
  }

  Choices& choices_;
  Mix mix_;
  ReferenceQueue::Options options_;
  FirstUse first_use_;
  bool measures_times_;
};

}  // namespace reconq::test
