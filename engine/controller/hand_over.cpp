#include "controller/hand_over.hpp"

#include <functional>
#include <optional>
#include <unordered_map>
#include <utility>

#include "controller/reentrancy_guard.hpp"
#include "queue/key_info.hpp"

namespace reconq::detail {
namespace {

class HandOver {
 public:
  explicit HandOver(Runs& runs) noexcept : runs_(runs) {}

  void operator()(ThreadContext& thread, Record record) noexcept {
    const RunHandle key{.id = {}, .key = runs_.engine.index.records.key_of(record), .failures = 0};
    try {
      KeyState state;
      std::optional<std::uint16_t> reasons;
      while (!reasons) {  // Repeats when the run has just ended.
        state = record.load_whole();
        if (!state.in_play() && !state.delayed()) return;
        reasons = reasons_of_run(record, state);
      }
      KeyInfo info = info_of(runs_.engine, thread, record, state);
      info.reasons |= *reasons;
      runs_.reconciler.keep_dropped(key, std::move(info));
    } catch (...) {
      runs_.reporter.report_lost_key(runs_.reconciler.describe(key));
    }
  }

 private:
  /// Returns the reasons of the key's run. They are in its state, unless the run has a stop token,
  /// in which case they are in its RunSlot.
  std::optional<std::uint16_t> reasons_of_run(Record record, KeyState state) {
    if (!state.running() || (state.run_cancelled() && !state.run_superseded())) return 0;
    if (const auto reasons = state.run_reasons()) return reasons;
    if (!in_slots_.contains(record.handle())) in_slots_ = runs_.active_runs.reasons_by_record();
    const auto found = in_slots_.find(record.handle());
    return found == in_slots_.end() ? std::nullopt : std::optional(found->second);
  }

  Runs& runs_;
  std::unordered_map<Handle, std::uint16_t> in_slots_;
};

}  // namespace

std::size_t hand_over_undone_keys(Runs& runs) noexcept {
  const RunGuard inside(runs.engine);
  HandOver keep(runs);
  return runs.engine.hand_over(std::ref(keep), [&runs] {
    runs.reconciler.tell_dropped(
        [&runs](std::string_view key) { runs.reporter.report_lost_key(key); });
  });
}

}  // namespace reconq::detail
