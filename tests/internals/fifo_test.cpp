// Fifo on its own. Entries count up from 1, so the model of its contents is a range of numbers.
#include "ready/fifo.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <random>
#include <thread>
#include <vector>

#include "base/tuning.hpp"
#include "internals/hold.hpp"
#include "memory/memory.hpp"

namespace reconq::detail {
namespace {

using Entries = std::vector<std::uint64_t>;

// As in the engine, one Fifo holds singles or pairs, never both.
class FifoRig {
 public:
  static constexpr std::size_t kProducer = 0;
  static constexpr std::size_t kThreads = 4;

  explicit FifoRig(std::size_t width) : width_(width) {
    for (Memory::Participant& thread : threads_) memory_.join(thread);
  }
  FifoRig(const FifoRig&) = delete;
  FifoRig& operator=(const FifoRig&) = delete;
  ~FifoRig() { memory_.reclaim_all(); }

  Guard guard(std::size_t thread) { return {memory_, threads_[thread]}; }

  /// Pushes one single or pair, by the short cut if it can. Returns whether it could.
  bool push_one(Fifo::Stamp stamp = 0) {
    const Guard pin = guard(kProducer);
    const bool result = width_ == 1 ? fifo.try_push(pushed_ + 1, stamp)
                                    : fifo.try_push(pushed_ + 1, pushed_ + 2, stamp);
    if (!result) {
      push_many(1, stamp);
    } else {
      pushed_ += width_;
    }
    return result;
  }

  void push_many(std::size_t count, Fifo::Stamp stamp = 0) {
    Entries entries(count * width_);
    std::iota(entries.begin(), entries.end(), pushed_ + 1);
    Guard pin = guard(kProducer);
    EXPECT_EQ(fifo.push(pin, entries, stamp), entries.size());
    pushed_ += entries.size();
  }

  /// Appends up to `count` singles or pairs. False if there were none.
  bool pop(std::size_t thread, std::size_t count, Entries& out) {
    Guard pin = guard(thread);
    Entries got(count * width_);
    std::size_t popped = got.size() == 1 ? fifo.try_pop(got[0]).count : 0;
    if (popped == 0) popped = fifo.pop(pin, got).count;
    EXPECT_EQ(popped % width_, 0U) << "a pair was split";
    for (std::size_t i = 0; i < popped; ++i) out.push_back(got[i]);
    return popped != 0;
  }

  void drain(std::size_t thread, Entries& out) {
    while (pop(thread, 1, out)) {
    }
  }

  void shrink(std::size_t thread) {
    Guard pin = guard(thread);
    fifo.shrink(pin);
  }

  [[nodiscard]] std::uint64_t pushed() const { return pushed_; }

  [[nodiscard]] Entries all_pushed() const {
    Entries entries(pushed_);
    std::iota(entries.begin(), entries.end(), 1);
    return entries;
  }

 private:
  Memory memory_;
  std::array<Memory::Participant, kThreads> threads_;
  std::size_t width_;
  std::uint64_t pushed_ = 0;

 public:
  Fifo fifo;  // Last, since its blocks go back to the memory.
};

class FifoOfWidth : public testing::TestWithParam<std::size_t> {};

TEST_P(FifoOfWidth, AgreesWithAModel) {
  FifoRig rig(GetParam());
  std::mt19937 random(1);
  Entries out;
  std::vector<Fifo::Stamp> stamps;
  Fifo::Stamp stamp = 0;
  std::array<int, 2> answers{};
  for (int round = 0; round < 20'000; ++round) {
    const bool empty = out.size() == rig.pushed();
    // The backlog swings between nothing and several pieces.
    const bool pushes = random() % 10 < (round % 1000 < 400 ? 7U : 2U);
    const std::size_t count = random() % 4 == 0 ? 1 + (random() % 9) : 1;
    if (random() % 8 == 0) ++stamp;
    if (!pushes) {
      ASSERT_EQ(rig.pop(1, count, out), !empty) << "round " << round;
    } else if (count > 1) {
      rig.push_many(count, stamp);
    } else {
      ++answers[rig.push_one(stamp) ? 1 : 0];
    }
    stamps.resize(rig.pushed(), stamp);
    if (round / 1000 % 2 == 0 && random() % 8 == 0) rig.shrink(1);

    Guard pin = rig.guard(1);
    ASSERT_EQ(rig.fifo.size(pin), rig.pushed() - out.size()) << "round " << round;
    if (out.size() != rig.pushed()) {
      ASSERT_EQ(rig.fifo.front(pin).stamp, stamps[out.size()]) << "round " << round;
    }
  }
  rig.drain(1, out);
  EXPECT_EQ(out, rig.all_pushed());
  EXPECT_GT(std::ranges::min(answers), 50) << "the short cut hardly ever gave one of its answers";
}

// The earlier pushes put the held one at each place in a block.
TEST_P(FifoOfWidth, AHeldPushSurvivesADrainAndAShrink) {
  for (const bool shrinks : {false, true}) {
    for (std::size_t earlier = 0; earlier <= tuning::kBlockEntries; ++earlier) {
      bool more = true;
      for (std::uint64_t step = 0; more && !HasFailure(); ++step) {
        SCOPED_TRACE(testing::Message() << earlier << " earlier, step " << step);
        FifoRig rig(GetParam());
        rig.push_many(earlier);
        Entries out;
        more = hold_at(
            step, [&] { rig.push_one(); },
            [&] {
              rig.drain(1, out);
              if (shrinks) rig.shrink(1);
            });
        for (std::size_t i = 0; i < tuning::kBlockEntries; ++i) rig.push_one();
        rig.drain(1, out);
        EXPECT_EQ(out, rig.all_pushed());
      }
    }
  }
}

// The others go round the piece's ring of blocks more than once, and then retire the piece.
TEST_P(FifoOfWidth, AHeldPopTakesNoEntryTwiceAndLosesNone) {
  for (const std::size_t count : {1U, 3U}) {
    bool more = true;
    for (std::uint64_t step = 0; more && !HasFailure(); ++step) {
      SCOPED_TRACE(testing::Message() << count << " at once, step " << step);
      FifoRig rig(GetParam());
      rig.push_many(5);
      Entries held;
      Entries out;
      more = hold_at(
          step, [&] { rig.pop(2, count, held); },
          [&] {
            for (std::size_t i = 0; i < std::size_t{2} * tuning::kPieceEntries; ++i) {
              rig.push_one();
              rig.drain(1, out);
            }
            rig.shrink(1);
            rig.push_one();
          });
      rig.drain(1, out);
      EXPECT_TRUE(std::ranges::is_sorted(out));
      out.insert(out.end(), held.begin(), held.end());
      std::ranges::sort(out);
      EXPECT_EQ(out, rig.all_pushed());
    }
  }
}

TEST_P(FifoOfWidth, ConsumersThatShrinkItGetEachEntryOnceAndInOrder) {
  for (const std::size_t consumers : {std::size_t{1}, FifoRig::kThreads - 1}) {
    FifoRig rig(GetParam());
    std::atomic<bool> finished = false;
    std::vector<Entries> outs(consumers);
    std::vector<std::thread> threads;
    threads.reserve(consumers);
    for (std::size_t me = 1; me <= consumers; ++me) {
      threads.emplace_back([&, me] {
        std::mt19937 random(static_cast<unsigned>(me));
        while (!finished.load(std::memory_order_acquire)) {
          if (!rig.pop(me, 1 + (random() % 2), outs[me - 1])) rig.shrink(me);
        }
        rig.drain(me, outs[me - 1]);
      });
    }
    for (Fifo::Stamp round = 0; round < 10'000; ++round) {
      rig.push_one(round / 16);
      if (round % 7 == 0) rig.push_many(3, round / 16);
    }
    finished.store(true, std::memory_order_release);
    for (std::thread& thread : threads) thread.join();

    Entries all;
    for (const Entries& out : outs) {
      EXPECT_TRUE(std::ranges::is_sorted(out));
      all.insert(all.end(), out.begin(), out.end());
    }
    std::ranges::sort(all);
    EXPECT_EQ(all, rig.all_pushed()) << consumers << " consumers";
  }
}

INSTANTIATE_TEST_SUITE_P(SinglesAndPairs, FifoOfWidth, testing::Values(1U, 2U));

}  // namespace
}  // namespace reconq::detail
