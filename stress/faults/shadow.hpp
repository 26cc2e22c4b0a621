// Makes each call on a subject, exposed to faults, and on the reference model unless it threw. From
// the first fault on, the two must agree on every key.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "subject.hpp"
#include "support/reference_queue.hpp"

namespace reconq::stress::faults {

using Model = test::ReferenceQueue;

class Shadow {
 public:
  static constexpr std::size_t kTenants = 6;

  Shadow(Subject& subject, ManualClock& clock, const Model::Options& options);

  /// The subject's options that mean the same.
  [[nodiscard]] QueueOptions queue_options() const;
  [[nodiscard]] Model& model() { return model_; }
  [[nodiscard]] bool an_add_threw() const { return add_threw_; }

  void add(Id key, Model::Millis delay, const Model::Add& add);
  void add_rate_limited(Id key, const Model::Add& add);
  void add_many(std::span<const Id> keys, const Model::Add& add);
  void forget(Id key);
  void cancel(Id key);
  void advance(Model::Millis step);
  void get(std::size_t limit);
  void run_ready();

  /// The subject has started a run, or is about to end one.
  void started(Id key);
  void ended(Id key, const Model::Ending& ending);

  /// Call between steps.
  void compare();

 private:
  /// As attempt, and checks that a call that threw has left the counters alone.
  bool call(const auto& action);
  std::optional<KeyInfo> inspect(Id key);
  void compare(Id key);
  void expect_progress(bool could_start, std::size_t started) const;
  void follow_unbegun_runs();

  Subject& subject_;
  ManualClock& clock_;
  Model::Options options_;
  Model model_;
  std::uint64_t runs_ = 0;
  bool limits_known_ = true;
  bool add_threw_ = false;
};

}  // namespace reconq::stress::faults
