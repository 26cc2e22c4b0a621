// One short-lived thread's work in one shift: that of a producer, or of a consumer.
#pragma once

#include <chrono>
#include <cstdint>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include <reconq/queue.hpp>

#include "common.hpp"
#include "life_cycles.hpp"
#include "plan.hpp"
#include "spelling.hpp"

namespace reconq::stress::soak {

struct Tally {
  /// An add or a cancel is one, and so is a whole run.
  std::uint64_t operations = 0;
  std::uint64_t runs = 0;
};

template <class Key>
class Hand {
 public:
  Hand(const Plan& plan, Queue<Key>& queue, LifeCycles& lives, std::uint64_t shift)
      : plan_(plan), queue_(queue), lives_(lives), shift_(shift), window_(plan.window()) {}

  /// Bears the keys from `first` to `last` that are below `limit`. Each of those numbers retires
  /// the key that is one window older.
  Tally produce(std::uint64_t first, std::uint64_t last, std::uint64_t limit) {
    for (std::uint64_t number = first; number < last; ++number) {
      if (number < limit) bear(number);
      if (number >= window_ && number - window_ < limit) retire(number - window_);
    }
    lives_.owe(shift_, owed_);
    return tally_;
  }

  Tally consume_singly(const std::stop_token& stop) {
    while (auto claim = queue_.get(stop)) end(*claim, begin(*claim));
    return tally_;
  }

  Tally consume_in_batches(const std::stop_token& stop) {
    std::vector<Claim<Key>> claims;
    std::vector<Entry> entries;
    while (queue_.get_many(claims, 32, stop) != 0) {
      for (const Claim<Key>& claim : claims) entries.push_back(begin(claim));
      for (std::size_t i = 0; i < claims.size(); ++i) end(claims[i], entries[i]);
      claims.clear();
      entries.clear();
    }
    return tally_;
  }

 private:
  void bear(std::uint64_t number) {
    const Fate fate(plan_, number);
    const auto key = spell_(number);
    AddOptions options;
    if (plan_.labelled && fate.starts_low()) options.priority = Priority::low;
    if (plan_.labelled && fate.has_tenant()) {
      // Tenants die too.
      tenant_ = std::to_string(number / 256);
      options.tenant = tenant_;
    }
    if (fate.birth() != Birth::parked) ++owed_;
    switch (fate.birth()) {
      case Birth::parked:
        lives_.bear(number, Phase::parked);
        return expect(number, queue_.add_after(key, fate.long_delay(), options) == Added::queued);
      case Birth::added:
        lives_.bear(number, Phase::opening);
        return expect(number, queue_.add(key, options) == Added::queued);
      case Birth::delayed:
        lives_.bear(number, Phase::opening, fate.short_delay());
        return expect(number, queue_.add_after(key, fate.short_delay(), options) == Added::queued);
      case Birth::failed:
        lives_.bear(number, Phase::opening, kFirstBackoff);
        return expect(number, queue_.add_rate_limited(key, options) == Added::queued);
    }
  }

  void retire(std::uint64_t number) {
    const Fate fate(plan_, number);
    const auto key = spell_(number);
    AddOptions options;
    if (plan_.labelled && fate.ends_high()) options.priority = Priority::high;
    switch (fate.death()) {
      case Death::cancelled:
        lives_.retire(number, Phase::dead);
        return expect(number, queue_.cancel(key));
      case Death::hastened:
      case Death::retried: {
        ++owed_;
        lives_.retire(number, Phase::closing, fate.short_delay());
        const Added answer = fate.birth() == Birth::failed ? Added::queued : Added::merged;
        return expect(number, queue_.add_after(key, fate.short_delay(), options) == answer);
      }
      case Death::replaced:
      case Death::repeated:
        ++owed_;
        lives_.retire(number, Phase::closing);
        options.deadline = Deadline::replace;
        return expect(number, queue_.add(key, options) == Added::queued);
      case Death::raced:
        lives_.retire(number, Phase::racing);
        expect(number, queue_.add(key, options) == Added::queued);
        // A run in between leaves the delay or the failure count, so the key is still live.
        return expect(number, queue_.cancel(key));
    }
  }

  Entry begin(const Claim<Key>& claim) {
    const std::uint64_t number = Spelling<Key>::number_of(claim.key());
    const Entry entry = lives_.begin_run(number, shift_);
    if (entry.is(Phase::closing) && entry.runs == 0 &&
        Fate(plan_, number).death() == Death::repeated) {
      expect(number, queue_.add(claim.key()) == Added::queued);
    }
    return entry;
  }

  void end(Claim<Key>& claim, Entry entry) {
    ++tally_.operations;
    ++tally_.runs;
    const std::uint64_t number = Spelling<Key>::number_of(claim.key());
    const Fate fate(plan_, number);
    if (entry.is(Phase::racing)) {
      lives_.end_run(number, Phase::dead);
      claim.done();
    } else if (entry.is(Phase::opening)) {
      lives_.end_run(number, Phase::parked);
      claim.finish(fate.birth() == Birth::failed ? Result::done().keeping_failures()
                                                 : Result::after(fate.long_delay()));
      lives_.settle(number, Phase::opening);
    } else if (fate.death() == Death::retried && entry.runs < 2) {
      lives_.end_run(number, Phase::closing, kFirstBackoff * (1 << entry.runs), entry.runs + 1U);
      claim.finish(Result::retry());
    } else if (fate.death() == Death::repeated && entry.runs == 0) {
      lives_.end_run(number, Phase::closing, {}, 1);
      claim.done();
    } else {
      lives_.end_run(number, Phase::dead);
      claim.finish(Result::done());
      lives_.settle(number, Phase::closing);
    }
  }

  void expect(std::uint64_t number, bool right_answer) {
    ++tally_.operations;
    if (!right_answer) fail("an add or cancel of key " + std::to_string(number) + " answers wrong");
  }

  const Plan plan_;
  Queue<Key>& queue_;
  LifeCycles& lives_;
  const std::uint64_t shift_;
  const std::uint64_t window_;
  Spelling<Key> spell_;
  std::string tenant_;
  std::int64_t owed_ = 0;
  Tally tally_;
};

}  // namespace reconq::stress::soak
