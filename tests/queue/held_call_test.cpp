// The common calls of a warm thread, held at each step in turn.
//
// Every call's answer is written down. The held call must fit in at some place among those that it
// overlapped, so that the whole is a history that a plain queue could have had.
#include <gtest/gtest.h>

#include <array>
#include <cstdint>
#include <ostream>
#include <string>

#include "queue/recorded_queue.hpp"
#include "support/hold.hpp"

namespace reconq::detail::held_call {
namespace {

struct Rival {
  const char* name;
  RecordedQueue::Script script;
};

constexpr std::array kRivals{
    Rival{"adds the key and keeps its claim",
          [](RecordedQueue& queue) {
            queue.add(kContested);
            queue.get_all();
            queue.add(kContested);
            queue.get_all();
          }},
    Rival{"adds the key", [](RecordedQueue& queue) { queue.add(kContested); }},
    Rival{"cancels the key", [](RecordedQueue& queue) { queue.cancel(kContested); }},
    Rival{"cancels the key and adds it again",
          [](RecordedQueue& queue) {
            queue.cancel(kContested);
            queue.add(kContested);
          }},
    Rival{"delays the key", [](RecordedQueue& queue) { queue.add_after(kContested, 60s); }},
    // A thread that exits makes the consumers withdraw empty lanes.
    Rival{"drains the lanes and withdraws them",
          [](RecordedQueue& queue) {
            queue.add_spare();
            std::thread([&] { queue.add_spare(); }).join();
            queue.run_all();
          }},
    Rival{"compacts the lanes",
          [](RecordedQueue& queue) {
            for (int i = 0; i < 12; ++i) queue.cancel_spare();
          }},
    Rival{"grows the index and adds the key",
          [](RecordedQueue& queue) {
            for (int i = 0; i < kKeyCount - 20; ++i) queue.add_spare();
            queue.add(kContested);
          }},
    // That fires timers, sweeps the index, and empties what each thread keeps.
    Rival{"drains the lanes and advances the clock",
          [](RecordedQueue& queue) {
            queue.run_all();
            queue.advance(1s);
          }},
    Rival{"shuts down", [](RecordedQueue& queue) { queue.shutdown(); }},
};

struct Held {
  const char* name;
  RecordedQueue::Script prepare;
  RecordedQueue::Script call;

  friend std::ostream& operator<<(std::ostream& out, const Held& held) { return out << held.name; }
};

void add_contested(RecordedQueue& queue) { queue.add(kContested); }
void delay_contested(RecordedQueue& queue) { queue.add_after(kContested, 1s); }

constexpr std::array kHeldCalls{
    Held{"AddOfANewKey", [](RecordedQueue& queue) { queue.warm_up(kNoKey, kNeighbour); },
         add_contested},
    Held{"AddOfAnIdleKey", [](RecordedQueue& queue) { queue.warm_up(kContested, kNeighbour); },
         add_contested},
    Held{"AddToAnEmptyLane",
         [](RecordedQueue& queue) {
           queue.warm_up(kContested, kNeighbour);
           queue.run_all();
         },
         add_contested},
    Held{"AddOfAReadyKey", [](RecordedQueue& queue) { queue.warm_up(kNoKey, kContested); },
         add_contested},
    Held{"AddOfAKeyThatOwesAnotherRun",
         [](RecordedQueue& queue) {
           queue.warm_up(kNoKey, kContested);
           queue.get();
           queue.add(kContested);
         },
         add_contested},
    Held{"AddAfterOfANewKey",
         [](RecordedQueue& queue) {
           queue.warm_up(kNoKey, kNeighbour);
           queue.add_after(kNeighbour, 1s);
         },
         delay_contested},
    Held{"AddAfterOfAnIdleKey",
         [](RecordedQueue& queue) {
           queue.warm_up(kContested, kNeighbour);
           queue.add_after(kNeighbour, 1s);
         },
         delay_contested},
    Held{"TryGet",
         [](RecordedQueue& queue) {
           queue.warm_up(kNoKey, kNeighbour);
           queue.add(kContested);
           queue.get();
           queue.done();
         },
         [](RecordedQueue& queue) { queue.get(); }},
    Held{"Done",
         [](RecordedQueue& queue) {
           queue.warm_up(kNoKey, kContested);
           queue.get();
         },
         [](RecordedQueue& queue) { queue.done(); }},
};

class HeldCall : public testing::TestWithParam<Held> {
 protected:
  static void race_at_each_step(KeyKind kind) {
    const Held& held = GetParam();
    // ThreadSanitizer is ten times slower, so there the rivals share the steps out.
    constexpr std::uint64_t kStride = RECONQ_THREAD_SANITIZED != 0 ? 3 : 1;
    std::uint64_t turn = 0;
    for (const Rival& rival : kRivals) {
      for (std::uint64_t step = turn++ % kStride;; step += kStride) {
        SCOPED_TRACE(testing::Message() << "at step " << step << ", a rival " << rival.name);
        RecordedQueue queue(kind);
        const bool stopped = queue.race(step, held.prepare, held.call, rival.script);
        if (HasFailure()) return;
        if (!stopped) break;
      }
    }
  }
};

TEST_P(HeldCall, KeepsTheContractForIntegers) { race_at_each_step(KeyKind::integer); }
TEST_P(HeldCall, KeepsTheContractForStrings) { race_at_each_step(KeyKind::bytes); }

INSTANTIATE_TEST_SUITE_P(Each, HeldCall, testing::ValuesIn(kHeldCalls),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace reconq::detail::held_call
