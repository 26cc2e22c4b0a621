// Every schedule with at most so many deviations: preemptions, stale loads and spurious events.
// Which thread goes on when one waits or ends is free.
//
// A preemption just before a step that conflicts with no other thread's equals one just after it.
// So it is put off until some schedule shows two threads sharing that address, one of them writing.
#pragma once

#include <cstdint>
#include <functional>
#include <unordered_map>
#include <vector>

#include "machine/chooser.hpp"

namespace reconq::explore {

/// At this choice, counted from 0, take this option and not the first.
struct Detour {
  std::uint32_t choice;
  std::uint32_t option;
};

/// Runs each thread until it waits, lowest first, but for its detours.
class DetourChooser final : public Chooser {
 public:
  /// A detour that the execution could have taken after its last.
  struct Opening {
    Detour detour;
    bool costs;
    std::uintptr_t address;  ///< It matters only if this is shared. 0 if it always does.
  };

  explicit DetourChooser(std::vector<Detour> detours) : detours_(std::move(detours)) {}

  ThreadId next(const Turn& turn) override;
  unsigned deviate(Oddity oddity, unsigned options) override;
  void rested() override { uses_.clear(); }

  /// Fails unless the execution came to each of its detours.
  void check_taken() const;

  std::vector<Opening> openings;
  std::vector<std::uintptr_t> shared;

 private:
  struct Use {
    ThreadSet threads = 0;
    bool written = false;
    bool reported = false;
  };

  unsigned choose(unsigned options, bool costs, std::uintptr_t address);
  void note_use(ThreadId thread, std::uintptr_t address, bool writes);

  std::vector<Detour> detours_;
  std::size_t taken_ = 0;
  std::uint32_t choices_ = 0;
  std::unordered_map<std::uintptr_t, Use> uses_;
};

void search(unsigned bound,
            const std::function<void(DetourChooser&, const std::vector<Detour>&)>& execute);

}  // namespace reconq::explore
