// Gives memory back, in rounds of small steps so that timers stay on time. One thread at a time.
//
// A round drops idle keys and void timers if there are many, reclaims garbage, and returns free
// chunks to the kernel. A thorough round also empties what is kept warm for speed: small amounts of
// all those, and each thread's lane blocks and allocator cache.
#pragma once

#include <cstdint>

#include "queue/queue_state.hpp"
#include "queue/schedule/scheduler.hpp"
#include "queue/timers.hpp"

namespace reconq::detail {

class Tidier {
 public:
  Tidier(QueueState& state, Scheduler& scheduler, Timers& timers) noexcept
      : state_(state), scheduler_(scheduler), timers_(timers) {}

  void begin_round(bool thorough) noexcept;

  [[nodiscard]] bool in_round() const noexcept { return stage_ != Stage::rest; }

  void step() noexcept;

 private:
  enum class Stage : std::uint8_t { rest, compact, lines, sweep, collect, trim };

  void compact() noexcept;
  void plan_lines() noexcept;
  void plan_sweep() noexcept;
  void sweep() noexcept;
  void collect() noexcept;

  QueueState& state_;
  Scheduler& scheduler_;
  Timers& timers_;
  Stage stage_ = Stage::rest;
  bool thorough_ = false;
  int passes_left_ = 0;
  bool in_pass_ = false;
  bool sweep_failed_ = false;  // For lack of memory, so the next round sweeps again.
  Index::Cursor cursor_ = Index::kEnd;
  std::uint64_t gone_at_last_sweep_ = 0;
};

}  // namespace reconq::detail
