// The options of one round, and the features that its calls use.
#pragma once

#include <cstdint>
#include <string>

#include <reconq/controller_options.hpp>

#include "common.hpp"

namespace reconq::stress {

/// The AddOptions that producers draw.
struct AddFeatures {
  bool priority = false;
  bool tenant = false;
  bool deadline = false;
  bool reset_backoff = false;
  bool supersede = false;
};

struct Plan {
  bool controller = false;
  ControllerOptions options;
  AddFeatures adds;
  /// Waves before this one make plain adds only.
  std::uint32_t first_wave = 0;
  bool result_priorities = false;
  std::uint32_t waves = 0;
  /// In calls by each producer.
  std::uint32_t longest_wave = 0;
  /// Each producer's budget of adds.
  std::uint32_t tickets = 0;
  /// Runs and producers call inspect.
  bool inspects = false;
  bool reasons = false;
  /// Runs that ask for another give Result::because.
  bool errors = false;
  /// Some runs say unavailable, and in some waves all do.
  bool outages = false;
  /// A thread calls for_each and retry_all while producers add.
  bool walks = false;

  // For a controller.
  bool async = false;
  /// Such a plan is `async` too.
  bool batch = false;
  /// It has Hooks::on_dropped.
  bool hands_over = false;
  /// A thread pauses it, sets its workers and takes barriers while producers add.
  bool operated = false;

  [[nodiscard]] bool has_loop() const { return options.queue.driver == Driver::caller; }
  [[nodiscard]] bool has_timeout() const;
  [[nodiscard]] std::string describe() const;
};

/// A third of the plans use no scheduling feature, since that takes other paths through the engine.
/// A null `clock` means real time.
Plan draw_plan(Random& random, bool controller, ManualClock* clock);

}  // namespace reconq::stress
