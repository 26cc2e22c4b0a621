#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "driver/batch_tally.hpp"
#include "driver/ledger.hpp"

namespace reconq::replay {

struct Summary {
  Audit audit{};
  std::size_t workers = 0;
  bool tenant_by_namespace = false;
  std::chrono::duration<double> elapsed{};
  std::chrono::duration<double> feeding{};  ///< The part of `elapsed` until the last add.
  std::optional<std::chrono::nanoseconds> rate_lag{};  ///< Only with --rate.
  std::uint64_t peak_memory_bytes = 0;
  bool interrupted = false;
  bool stalled = false;
  std::optional<Batches> batches{};  ///< Only with --batch.
};

[[nodiscard]] std::string as_text(const Summary& summary);
[[nodiscard]] std::string as_json(const Summary& summary);

/// A sentence for each promise that the queue broke.
[[nodiscard]] std::vector<std::string> broken_promises(const Summary& summary);

inline constexpr int kExitQueueFault = 1;
inline constexpr int kExitError = 2;
inline constexpr int kExitInterrupted = 130;

[[nodiscard]] int exit_status(const Summary& summary);

}  // namespace reconq::replay
