// Starts the keys that are ready now, once each, for Controller::run_ready. One thread uses a pass.
// Keys that become ready meanwhile are not in it, and those in it can still be cancelled.
#pragma once

#include <cstddef>
#include <vector>

#include "queue/engine.hpp"

namespace reconq::detail {

class Pass {
 public:
  /// Unless the caller may stop `early`, a plain queue's pass takes all its entries in hand.
  Pass(Engine& engine, bool early);
  Pass(const Pass&) = delete;
  Pass& operator=(const Pass&) = delete;
  /// Entries that a pause left in hand go to the back of the queue.
  ~Pass();

  /// False if the pass is over. The handle is a worker's.
  bool start(RunHandle& lease) noexcept;

 private:
  Engine& engine_;
  std::vector<KeyId> in_hand_;
  std::size_t next_ = 0;
  std::size_t in_lines_ = 0;
};

}  // namespace reconq::detail
