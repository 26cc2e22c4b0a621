#include "bounded_search.hpp"

#include <algorithm>
#include <bit>
#include <unordered_set>
#include <utility>

#include "machine/report.hpp"

namespace reconq::explore {

unsigned DetourChooser::choose(unsigned options, bool costs, std::uintptr_t address) {
  const std::uint32_t choice = choices_++;
  if (taken_ == detours_.size()) {
    for (unsigned option = 1; option < options; ++option)
      openings.push_back({{choice, option}, costs, address});
    return 0;
  }
  if (detours_[taken_].choice != choice) return 0;
  if (detours_[taken_].option >= options) fail("the execution is not deterministic");
  return detours_[taken_++].option;
}

void DetourChooser::check_taken() const {
  if (taken_ != detours_.size()) fail("the execution is not deterministic");
}

void DetourChooser::note_use(ThreadId thread, std::uintptr_t address, bool writes) {
  if (address == 0) return;
  Use& use = uses_[address];
  use.threads |= 1U << thread;
  use.written |= writes;
  if (use.written && !std::has_single_bit(use.threads) && !std::exchange(use.reported, true)) {
    shared.push_back(address);
  }
}

ThreadId DetourChooser::next(const Turn& turn) {
  // The main thread only looks on, when nothing else can run.
  if (turn.current != 0) {
    note_use(turn.current, turn.address, turn.writes);
    if (turn.is_pair) note_use(turn.current, turn.address + sizeof(std::uint64_t), turn.writes);
  }
  if (std::has_single_bit(turn.runnable))
    return static_cast<ThreadId>(std::countr_zero(turn.runnable));

  const bool preempts = contains(turn.runnable, turn.current);
  unsigned option = choose(static_cast<unsigned>(std::popcount(turn.runnable)), preempts,
                           turn.is_pair ? 0 : turn.address);
  if (preempts && option-- == 0) return turn.current;
  ThreadSet others = turn.runnable & ~(1U << turn.current);
  for (; option != 0; --option) others &= others - 1;
  return static_cast<ThreadId>(std::countr_zero(others));
}

unsigned DetourChooser::deviate(Oddity /*oddity*/, unsigned options) {
  return choose(options, true, 0);
}

void search(unsigned bound,
            const std::function<void(DetourChooser&, const std::vector<Detour>&)>& execute) {
  struct Node {
    std::uint32_t parent;
    Detour detour;
    unsigned cost;
  };
  std::vector<Node> parents;  // The first is the schedule with no detour.
  constexpr std::uint32_t kNone = UINT32_MAX;
  std::vector<Node> todo{{kNone, {}, 0}};
  std::unordered_map<std::uintptr_t, std::vector<Node>> put_off;
  std::unordered_set<std::uintptr_t> shared{0};

  while (!todo.empty()) {
    const Node node = todo.back();
    todo.pop_back();
    std::vector<Detour> detours;
    for (Node at = node; at.parent != kNone; at = parents[at.parent]) detours.push_back(at.detour);
    std::ranges::reverse(detours);

    DetourChooser chooser(detours);
    execute(chooser, detours);
    chooser.check_taken();

    for (const std::uintptr_t address : chooser.shared) {
      if (!shared.insert(address).second) continue;
      if (auto waiting = put_off.extract(address))
        todo.insert(todo.end(), waiting.mapped().begin(), waiting.mapped().end());
    }
    const auto index = static_cast<std::uint32_t>(parents.size());
    parents.push_back(node);
    for (const DetourChooser::Opening& opening : chooser.openings) {
      const Node next{index, opening.detour, node.cost + (opening.costs ? 1 : 0)};
      if (next.cost <= bound)
        (shared.contains(opening.address) ? todo : put_off[opening.address]).push_back(next);
    }
  }
}

}  // namespace reconq::explore
