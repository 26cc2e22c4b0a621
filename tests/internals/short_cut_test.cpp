// The short cuts of engine_quick.cpp, which only a warm thread takes, held at each step in turn.
//
// Every call's answer is written down. The held call must fit in at some place among those that it
// overlapped, so that the whole is a history that a plain queue could have had.
#include <gtest/gtest.h>

#include <array>
#include <cstdint>
#include <ostream>
#include <string>

#include "internals/hold.hpp"
#include "internals/short_cut_stage.hpp"

namespace reconq::detail::short_cut {
namespace {

struct Rival {
  const char* name;
  Stage::Script script;
};

constexpr std::array kRivals{
    Rival{"adds the key and keeps its claim",
          [](Stage& stage) {
            stage.add(kContested);
            stage.get_all();
            stage.add(kContested);
            stage.get_all();
          }},
    Rival{"adds the key", [](Stage& stage) { stage.add(kContested); }},
    Rival{"cancels the key", [](Stage& stage) { stage.cancel(kContested); }},
    Rival{"cancels the key and adds it again",
          [](Stage& stage) {
            stage.cancel(kContested);
            stage.add(kContested);
          }},
    Rival{"delays the key", [](Stage& stage) { stage.add_after(kContested, 60s); }},
    // It takes three empty lanes for a consumer to withdraw them.
    Rival{"drains the lanes and withdraws them",
          [](Stage& stage) {
            stage.add_spare();
            std::thread([&] { stage.add_spare(); }).join();
            stage.run_all();
          }},
    Rival{"compacts the lanes",
          [](Stage& stage) {
            for (int i = 0; i < 12; ++i) stage.cancel_spare();
          }},
    Rival{"grows the index and adds the key",
          [](Stage& stage) {
            for (int i = 0; i < kKeyCount - 12; ++i) stage.add_spare();
            stage.add(kContested);
          }},
    // That fires timers, sweeps the index, and frees empty lanes and the blocks at hand.
    Rival{"drains the lanes and advances the clock",
          [](Stage& stage) {
            stage.run_all();
            stage.advance(1s);
          }},
    Rival{"shuts down", [](Stage& stage) { stage.shutdown(); }},
};

struct ShortCut {
  const char* name;
  Stage::Script prepare;
  Stage::Script call;
  /// Atomic accesses, with two to spare. Falling back on the general call takes at least five more.
  std::uint64_t budget;

  friend std::ostream& operator<<(std::ostream& out, const ShortCut& cut) {
    return out << cut.name;
  }
};

void add_contested(Stage& stage) { stage.add(kContested); }
void delay_contested(Stage& stage) { stage.add_after(kContested, 1s); }

constexpr std::array kShortCuts{
    ShortCut{"AddOfANewKey", [](Stage& stage) { stage.warm_up(kNoKey, kNeighbour); }, add_contested,
             26},
    ShortCut{"AddOfAnIdleKey", [](Stage& stage) { stage.warm_up(kContested, kNeighbour); },
             add_contested, 27},
    ShortCut{"AddToAnEmptyLane",
             [](Stage& stage) {
               stage.warm_up(kContested, kNeighbour);
               stage.run_all();
             },
             add_contested, 29},
    ShortCut{"AddOfAReadyKey", [](Stage& stage) { stage.warm_up(kNoKey, kContested); },
             add_contested, 20},
    ShortCut{"AddOfAKeyThatOwesAnotherRun",
             [](Stage& stage) {
               stage.warm_up(kNoKey, kContested);
               stage.get();
               stage.add(kContested);
             },
             add_contested, 20},
    ShortCut{"AddAfterOfANewKey",
             [](Stage& stage) {
               stage.warm_up(kNoKey, kNeighbour);
               stage.add_after(kNeighbour, 1s);
             },
             delay_contested, 27},
    ShortCut{"AddAfterOfAnIdleKey",
             [](Stage& stage) {
               stage.warm_up(kContested, kNeighbour);
               stage.add_after(kNeighbour, 1s);
             },
             delay_contested, 27},
    ShortCut{"TryGet",
             [](Stage& stage) {
               stage.warm_up(kNoKey, kNeighbour);
               stage.add(kContested);
               stage.get();  // Leaves quota for one more.
               stage.done();
             },
             [](Stage& stage) { stage.get(); }, 23},
    ShortCut{"Done",
             [](Stage& stage) {
               stage.warm_up(kNoKey, kContested);
               stage.get();
             },
             [](Stage& stage) { stage.done(); }, 19},
};

class HeldShortCut : public testing::TestWithParam<ShortCut> {
 protected:
  static void race_at_each_step(KeyKind kind) {
    const ShortCut& cut = GetParam();
    std::uint64_t fewest = UINT64_MAX;
    // ThreadSanitizer is ten times slower, so there the rivals share the steps out.
    constexpr std::uint64_t kStride = RECONQ_THREAD_SANITIZED != 0 ? 3 : 1;
    std::uint64_t turn = 0;
    for (const Rival& rival : kRivals) {
      for (std::uint64_t step = turn++ % kStride;; step += kStride) {
        SCOPED_TRACE(testing::Message() << "at step " << step << ", a rival " << rival.name);
        Stage stage(kind);
        const bool stopped = stage.race(step, cut.prepare, cut.call, rival.script);
        if (HasFailure()) return;
        if (!stopped) {
          fewest = std::min(fewest, stage.accesses());
          break;
        }
      }
    }
    EXPECT_LE(fewest, cut.budget) << "the warm-up no longer leads to the short cut";
  }
};

TEST_P(HeldShortCut, KeepsTheContractForIntegers) { race_at_each_step(KeyKind::integer); }
TEST_P(HeldShortCut, KeepsTheContractForStrings) { race_at_each_step(KeyKind::bytes); }

INSTANTIATE_TEST_SUITE_P(Each, HeldShortCut, testing::ValuesIn(kShortCuts),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace reconq::detail::short_cut
