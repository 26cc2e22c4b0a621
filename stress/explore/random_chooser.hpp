// A seeded schedule. Most seeds give PCT (Burckhardt et al., ASPLOS 2010): threads have random
// priorities, and at a few random turns the running one drops below all others. The rest give a
// random walk, which finds bugs that need many switches.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "common.hpp"
#include "machine/chooser.hpp"

namespace reconq::explore {

class RandomChooser final : public Chooser {
 public:
  /// `length` is a guess at turns().
  RandomChooser(std::uint64_t seed, std::uint64_t length) : random_(seed) {
    constexpr std::array<unsigned, 5> kStaleOdds{0, 0, 2, 8, 32};
    constexpr std::array<unsigned, 3> kWalkOdds{4, 16, 64};
    stale_odds_ = kStaleOdds.at(random_.below(kStaleOdds.size()));
    walk_odds_ = random_.one_in(4) ? kWalkOdds.at(random_.below(kWalkOdds.size())) : 0;
    for (std::int64_t& priority : priorities_) priority = random_.below(1U << 30U);
    drops_.resize(1 + random_.below(5));
    for (std::uint64_t& turn : drops_) turn = random_.below(length);
  }

  /// Those at which there was a choice.
  [[nodiscard]] std::uint64_t turns() const { return turns_; }

  ThreadId next(const Turn& turn) override {
    if ((turn.runnable & (turn.runnable - 1)) != 0) {
      if (walk_odds_ != 0 && random_.one_in(walk_odds_)) {
        priorities_.at(turn.current) = --lowest_;
        priorities_.at(random_.below(kMaxThreads)) = random_.below(1U << 30U);
      } else if (std::ranges::count(drops_, turns_) != 0) {
        priorities_.at(turn.current) = --lowest_;
      }
      ++turns_;
    }
    ThreadId best = kMaxThreads;
    for (ThreadId id = 0; turn.runnable >> id != 0; ++id) {
      if (contains(turn.runnable, id) &&
          (best == kMaxThreads || priorities_[id] > priorities_[best]))
        best = id;
    }
    return best;
  }

  unsigned deviate(Oddity oddity, unsigned options) override {
    constexpr unsigned kSpuriousOdds = 32;
    if (oddity == Oddity::later_waiter) return random_.below(options);
    const unsigned odds = oddity == Oddity::stale_load ? stale_odds_ : kSpuriousOdds;
    return odds != 0 && random_.one_in(odds) ? 1 + random_.below(options - 1) : 0;
  }

 private:
  stress::Random random_;
  unsigned stale_odds_;
  unsigned walk_odds_;
  std::array<std::int64_t, kMaxThreads> priorities_{};
  std::int64_t lowest_ = 0;
  std::vector<std::uint64_t> drops_;
  std::uint64_t turns_ = 0;
};

}  // namespace reconq::explore
