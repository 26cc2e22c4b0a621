// Tells a controller's barriers when runs end. The engine calls it while pinned (inside a Guard).
// So a thread that sets or clears the observer and then calls wait_for_calls() knows that every
// later end sees the change.
#pragma once

#include <optional>

#include <reconq/result.hpp>

#include "index/record.hpp"
#include "index/segment.hpp"

namespace reconq::detail {

class RunObserver {
 public:
  /// Held around the end of a worker's run and the call of ended(). A Claim's end takes no lock,
  /// and counts as withdrawn().
  virtual void lock() noexcept = 0;
  virtual void unlock() noexcept = 0;
  virtual void ended(KeyId id, const Change& change, const Outcome& outcome) noexcept = 0;
  /// Reports that an owed run was dropped. With no `id`, any key may be affected. Must be
  /// lock-free.
  virtual void withdrawn(std::optional<KeyId> id) noexcept = 0;

  RunObserver() = default;
  RunObserver(const RunObserver&) = delete;
  RunObserver& operator=(const RunObserver&) = delete;
  virtual ~RunObserver() = default;
};

}  // namespace reconq::detail
