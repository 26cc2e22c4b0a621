// Lets a controller's barriers follow the ends of runs. The engine calls it while pinned, so that
// whoever sets or clears it, and then waits for calls, knows which ends it sees.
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
  /// A run that was owed no longer is: of this key or, with none, of any. It must be lock-free.
  virtual void withdrawn(std::optional<KeyId> id) noexcept = 0;

  RunObserver() = default;
  RunObserver(const RunObserver&) = delete;
  RunObserver& operator=(const RunObserver&) = delete;
  virtual ~RunObserver() = default;
};

}  // namespace reconq::detail
