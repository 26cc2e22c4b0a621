// Feeds one input to a Controller, and keeps the ledger of what it does.
//
// One thread, the feeder, owns a Replay. The controller's workers call the reconcilers and the
// console's thread calls status; those touch only the ledger, the constant options, batches_ and
// longest_streak_.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <reconq/reconq.hpp>

#include "driver/batch_tally.hpp"
#include "driver/console.hpp"
#include "driver/ledger.hpp"
#include "driver/options.hpp"
#include "driver/pacer.hpp"
#include "driver/summary.hpp"
#include "reader/file_source.hpp"

namespace reconq::replay {

class Replay {
 public:
  explicit Replay(Options options);

  /// Reads all of `input` and waits for its runs. Call it once. Throws InputError.
  Summary run(FileSource& input);

 private:
  /// False if interrupted.
  bool feed(FileSource& input);
  void wait_for_turn();
  void add(std::string_view queue_key, const Namespace& name_space);
  /// False if the queue stalled.
  bool drain(Console& console);

  Controller<std::string> make_controller();
  Result reconcile(std::string_view key, const Context& context);
  void reconcile_batch(std::span<AsyncRun<std::string>> batch);
  void work(const Context& context) const;
  Result end_run(const Ledger::Run& run, const Context& context);
  [[nodiscard]] std::string status() const;

  Ledger ledger_;
  Options options_;
  /// The most failures in a row of any key. Relaxed: the watchdog needs it only eventually.
  std::atomic<std::uint32_t> longest_streak_{0};
  BatchTally batches_;
  std::optional<Pacer> pacer_;
  std::string spare_tenant_;
  Controller<std::string> controller_;  // Last, so that its workers stop before the rest goes.
};

}  // namespace reconq::replay
