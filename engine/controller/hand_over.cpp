#include "controller/hand_over.hpp"

#include <functional>
#include <optional>
#include <unordered_map>

#include "controller/reentrancy_guard.hpp"
#include "queue/key_info.hpp"

namespace reconq::detail {

std::size_t hand_over_undone_keys(Runs& runs) noexcept {
  Engine& engine = runs.engine;
  const RunGuard inside(engine);
  std::optional<std::unordered_map<Handle, std::uint16_t>> reasons_of_runs;
  const auto describe = [&](ThreadContext& thread, Record record, KeyState state) {
    KeyInfo info = info_of(engine, thread, record, state);
    if (state.running()) {
      if (!reasons_of_runs) reasons_of_runs = runs.active_runs.reasons_by_record();
      info.reasons |= (*reasons_of_runs)[record.handle()];
    }
    return info;
  };
  const auto hand_over = [&](ThreadContext& thread, Record record, KeyState state) {
    const RunHandle key{.id = {}, .key = engine.index.records.key_of(record), .failures = 0};
    runs.reporter.report_dropped(key, [&] { return describe(thread, record, state); });
  };
  return engine.hand_over(std::cref(hand_over));
}

}  // namespace reconq::detail
