// The index under schedules that a test lays out step by step.
#include "index/index.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <functional>
#include <memory>
#include <semaphore>
#include <thread>

namespace reconq::detail {
namespace {

// A thread that runs only within step(), from one pause() to the next.
class Stepped {
 public:
  Stepped(Memory& memory, const std::function<void(Stepped&, Guard&)>& body) {
    memory.join(participant_);
    thread_ = std::jthread([this, &memory, body] {
      go_.acquire();
      {
        Guard guard(memory, participant_);
        body(*this, guard);
      }
      done_ = true;
      paused_.release();
    });
  }

  [[nodiscard]] bool done() const { return done_; }

  void step() {
    if (done_) return;
    go_.release();
    paused_.acquire();
  }

  void pause() {
    paused_.release();
    go_.acquire();
  }

 private:
  Memory::Participant participant_;
  std::binary_semaphore go_{0};
  std::binary_semaphore paused_{0};
  bool done_ = false;
  std::jthread thread_;
};

// Two inserts fill a segment, a third freezes it, and an update that helps publishes the successor
// without the two. If that were no larger, the same could happen for ever.
TEST(Index, AHelperThatInsertsNothingStillEndsALivelock) {
  const auto memory = std::make_unique<Memory>();
  const KeyStore keys(memory->heap(), {.kind = KeyKind::integer}, 1);
  Index index(keys, 0);
  const auto key = [](KeyId number) { return IdProbe(number << 32U | number); };
  const auto add = [](KeyState state) { return state.added(); };

  Memory::Participant self;
  memory->join(self);
  for (const KeyId number : {1U, 2U}) {
    Guard guard(*memory, self);
    index.upsert(guard, key(number), add);
  }

  const auto pausing = [](Stepped& me) {
    return [&me](KeyState state) {
      me.pause();
      return state.added();
    };
  };
  Stepped first(*memory,
                [&](Stepped& me, Guard& guard) { index.upsert(guard, key(3), pausing(me)); });
  Stepped second(*memory,
                 [&](Stepped& me, Guard& guard) { index.upsert(guard, key(4), pausing(me)); });
  Stepped helper(*memory,
                 [&](Stepped& me, Guard& guard) { index.update(guard, key(1), pausing(me)); });
  Stepped freezer(*memory, [&](Stepped& me, Guard& guard) {
    std::function<void()> pause_if_frozen;
    pause_if_frozen = [&] {
      seam::call_before_access(0, nullptr);
      const Slot& last = index.prefetch(1).line[kLineSlots - 1];
      if ((last.word.load(std::memory_order_seq_cst) & KeyState::kFrozen) != 0) me.pause();
      seam::call_before_access(0, &pause_if_frozen);
    };
    seam::call_before_access(0, &pause_if_frozen);
    index.upsert(guard, key(5), add);
    seam::call_before_access(0, nullptr);
  });

  const std::array threads{&first, &second, &freezer, &helper};
  helper.step();
  int rounds = 0;
  for (; rounds < 100 && std::ranges::none_of(threads, &Stepped::done); ++rounds) {
    for (Stepped* thread : threads) thread->step();
  }
  EXPECT_GT(rounds, 1) << "the schedule set nobody back";
  EXPECT_LT(rounds, 10);

  for (Stepped* thread : threads) {
    while (!thread->done()) thread->step();
  }
  {
    Guard guard(*memory, self);
    for (KeyId number = 1; number <= 5; ++number) {
      EXPECT_EQ(index.read(guard, key(number)), kPlainlyReady) << number;
    }
  }
  memory->reclaim_all();
}

}  // namespace
}  // namespace reconq::detail
