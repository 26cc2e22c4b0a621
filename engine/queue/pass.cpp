#include "queue/pass.hpp"

#include <span>

namespace reconq::detail {

Pass::Pass(Engine& engine, bool early) : engine_(engine) {
  QueueState& state = engine.state_;
  state.relist();
  Call call = state.call();
  if (engine.scheduler_.paused()) return;
  if (early || !engine.scheduler_.plain()) {
    in_lines_ = engine.scheduler_.begin_pass(call);
    return;
  }

  in_hand_.resize(state.count_entries(call));
  std::size_t popped = 0;
  while (popped < in_hand_.size()) {
    const std::size_t count =
        state.pop(call, Priority::normal, std::span(in_hand_).subspan(popped)).count;
    if (count == 0) break;
    popped += count;
  }
  in_hand_.resize(popped);
}

Pass::~Pass() {
  if (next_ == in_hand_.size()) return;
  Call call = engine_.state_.call();
  engine_.state_.enlist(call, std::span(in_hand_).subspan(next_), Arrival::fresh);
}

bool Pass::start(RunHandle& lease) noexcept {
  Call call = engine_.state_.call();
  while (next_ != in_hand_.size() && !engine_.scheduler_.paused()) {
    const KeyId id = in_hand_[next_++];
    if (engine_.try_start(call.seat, id, lease) || engine_.start(call, id, lease)) return true;
  }
  if (in_lines_ == 0 || !engine_.scheduler_.start_in_pass(call, lease)) return false;
  --in_lines_;
  return true;
}

}  // namespace reconq::detail
