// What an add and the end of a run do to a key's plan: the policy of docs/scheduling.md, as pure
// functions. A CAS loop may call each many times.
#pragma once

#include <cstdint>

#include <reconq/queue_options.hpp>
#include <reconq/result.hpp>

#include "base/ticks.hpp"
#include "index/key_plan.hpp"
#include "queue/ending.hpp"
#include "timer/limiter.hpp"

namespace reconq::detail {

/// Both throw std::invalid_argument that names the field.
void check_scheduling(const QueueOptions& options);
void check(const AddOptions& options);

inline constexpr AddOptions kNoOptions;

struct AddRequest {
  const AddOptions& options;
  /// 0 for an add with no delay.
  Tick deadline = 0;
  /// If positive, the engine sets the deadline from it.
  Nanos delay = 0;
  bool rate_limited = false;

  /// An informer's target may pass its options on with a delay or more, which then stands.
  [[nodiscard]] bool is_resync() const noexcept {
    return options.resync && delay <= 0 && !rate_limited &&
           options.deadline == Deadline::earliest && !options.reset_backoff && !options.supersede;
  }
};

struct AddVerdict {
  bool merged = false;
  bool failure = false;  ///< One was counted.
};

class Rules {
 public:
  Rules(const QueueOptions& options, const TickScale& scale) noexcept;

  /// From here on, a key counts one failure for each backoff. Call before the queue is shared.
  void limit_retries() noexcept { limits_retries_ = shape_ends_ = true; }

  [[nodiscard]] bool debounces() const noexcept { return quiet_ != 0; }
  [[nodiscard]] bool waits() const noexcept { return waits_; }
  /// Whether even an add with no options needs added().
  [[nodiscard]] bool shape_adds() const noexcept { return shape_adds_; }
  /// Whether even the end of a run with a plain word needs ended(), and any failure the rules.
  [[nodiscard]] bool shape_ends() const noexcept { return shape_ends_; }

  /// `now` is needed only for a backoff or a debounce. Throws what a custom backoff throws.
  [[nodiscard]] KeyPlan added(KeyPlan plan, const AddRequest& request, Nanos now,
                              Limiter::Draw& backoff, AddVerdict& verdict) const;
  [[nodiscard]] KeyPlan ended(KeyPlan plan, Ending& ending) const noexcept;

 private:
  [[nodiscard]] KeyPlan resynced(KeyPlan plan, const AddOptions& options, Nanos now,
                                 AddVerdict& verdict) const noexcept;
  [[nodiscard]] KeyPlan debounced(KeyPlan plan, Nanos now) const noexcept;

  const TickScale& scale_;
  Nanos quiet_;
  Nanos max_wait_;
  bool waits_;
  bool shape_ends_;
  bool shape_adds_;
  bool limits_retries_ = false;
};

}  // namespace reconq::detail
