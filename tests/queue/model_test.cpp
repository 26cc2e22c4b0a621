// Gives the queue and its reference model the same random calls, and compares all that they say.
#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <random>
#include <string>
#include <vector>

#include "numbered_queue.hpp"
#include "reference_queue.hpp"
#include "support/helpers.hpp"

namespace reconq::test {
namespace {

using Millis = ReferenceQueue::Millis;
using End = ReferenceQueue::End;
using Factory = std::unique_ptr<NumberedQueue> (*)(const QueueOptions&);

std::chrono::milliseconds ms(Millis count) { return std::chrono::milliseconds(count); }

class Comparison {
 public:
  Comparison(Factory make, std::uint64_t seed, std::size_t most_keys)
      : random_(seed),
        options_(random_options(most_keys)),
        model_(options_),
        queue_(make(queue_options())) {}

  void run(int steps) {
    const int shutdown_step = one_in(2) ? steps - 150 : -1;
    for (int step = 0; step < steps && !testing::Test::HasFailure(); ++step) {
      // The mix drifts, so that the queue fills and empties.
      if (step % 200 == 0) consumer_share_ = 10 + below(70);
      if (step == shutdown_step) {
        log("shutdown", 0);
        queue_->shutdown();
        model_.shutdown();
      }
      if (below(100) < consumer_share_) {
        consume();
      } else {
        produce(below(options_.keys));
      }
      compare();
    }
    if (testing::Test::HasFailure()) ADD_FAILURE() << describe();
  }

 private:
  std::size_t below(std::size_t bound) { return random_() % bound; }
  bool one_in(std::size_t n) { return below(n) == 0; }
  Millis millis_below(std::size_t bound) { return static_cast<Millis>(below(bound)); }

  // Mostly near, so that deadlines meet; sometimes as far as twelve days.
  Millis span() { return millis_below(one_in(8) ? std::size_t{2} << below(30) : 30); }
  Millis delay() { return one_in(6) ? -millis_below(3) : span(); }

  ReferenceQueue::Options random_options(std::size_t most_keys) {
    ReferenceQueue::Options options;
    options.keys = std::array<std::size_t, 4>{3, 12, 60, most_keys}[below(4)];
    if (one_in(3)) options.max_keys = 1 + below(options.keys);
    options.run_clears_delay = one_in(2);
    if (one_in(4)) options.tick = 10;
    if (one_in(3)) options.forget_after = 1 + millis_below(80);
    return options;
  }

  QueueOptions queue_options() {
    QueueOptions options{
        .expected_keys = one_in(2) ? 0 : below(2'000),
        .max_keys = options_.max_keys,
        .backoff = Backoff::custom([](std::uint32_t n) { return ms(ReferenceQueue::backoff(n)); }),
        .pending_delay = options_.run_clears_delay ? PendingDelay::clear : PendingDelay::keep,
        .clock = &clock_,
        .tick = ms(options_.tick)};
    if (options_.forget_after != ReferenceQueue::kNever) {
      options.forget_after = ms(options_.forget_after);
    }
    return options;
  }

  void produce(std::size_t id) {
    const std::size_t choice = below(100);
    if (choice < 25) {
      log("add", id);
      EXPECT_EQ(queue_->add(id), model_.add_after(id, 0));
    } else if (choice < 45) {
      const Millis wait = delay();
      log("add_after", id, wait);
      EXPECT_EQ(queue_->add_after(id, ms(wait)), model_.add_after(id, wait));
    } else if (choice < 60) {
      log("add_rate_limited", id);
      EXPECT_EQ(queue_->add_rate_limited(id), model_.add_rate_limited(id));
    } else if (choice < 64) {
      add_many();
    } else if (choice < 69) {
      log("forget", id);
      queue_->forget(id);
      model_.forget(id);
    } else if (choice < 79) {
      cancel(id);
    } else if (choice < 80) {
      for (std::size_t each = 0; each < options_.keys; ++each) {
        if (!one_in(5)) cancel(each);
      }
    } else {
      const Millis step = one_in(10) ? 1'000 + span() : span() / 2;
      log("advance", 0, step);
      clock_.advance(ms(step));
      model_.advance(step);
    }
  }

  void add_many() {
    NumberedQueue::Ids ids(below(one_in(4) ? 200 : 6));
    std::vector<Added> expected;
    for (std::size_t& id : ids) {
      id = below(options_.keys);
      log("add_many", id);
      expected.push_back(model_.add_after(id, 0));
    }
    EXPECT_EQ(queue_->add_many(ids), expected);
  }

  void cancel(std::size_t id) {
    log("cancel", id);
    const bool known = !model_.closed() || model_.busy(id);
    const bool found = queue_->cancel(id);
    const bool expected = model_.cancel(id);
    if (known) {
      EXPECT_EQ(found, expected);
    }
  }

  void consume() {
    if (one_in(3) || held_.empty()) {
      get();
      return;
    }
    for (std::size_t n = one_in(8) ? held_.size() : 1; n > 0; --n) {
      std::swap(held_[below(held_.size())], held_.back());
      end(held_.back());
      held_.pop_back();
    }
  }

  void get() {
    const std::size_t ready = model_.stats().ready;
    const bool wait = (ready > 0 || model_.closed()) && one_in(2);
    const bool batch = one_in(4);
    const std::size_t limit = batch ? 1 + below(one_in(4) ? 150 : 5) : 1;
    const NumberedQueue::Ids ids = batch ? queue_->get_many(limit, wait) : queue_->get_one(wait);
    EXPECT_EQ(ids.size(), std::min(ready, limit));
    for (const std::size_t id : ids) {
      log(batch ? "get_many" : "get", id);
      ASSERT_TRUE(model_.start(id)) << "key " << id << " is not next in line";
      held_.push_back(id);
    }
  }

  void end(std::size_t id) {
    const std::size_t choice = below(10);
    const Millis wait = delay();
    const Millis floor = one_in(3) ? delay() : 0;
    if (choice < 3) {
      log("done", id);
      queue_->done(id);
      model_.finish(id, End::keep);
    } else if (choice < 6) {
      log("finish done or give_up", id);
      const Result result = one_in(2) ? Result::done() : Result::give_up();
      queue_->finish(id, result.not_before(ms(floor)).with_jitter(0.5));
      model_.finish(id, End::clear);
    } else if (choice < 7) {
      log("drop", id);
      queue_->drop(id);
      model_.finish(id, End::retry);
    } else if (choice < 8) {
      log("finish retry", id, 0, floor);
      queue_->finish(id, Result::retry().not_before(ms(floor)));
      model_.finish(id, End::retry, 0, floor);
    } else {
      log("finish after", id, wait, floor);
      // Jitter leaves no trace under a floor of twice the delay.
      const double jitter = floor >= 2 * wait ? 0.9 : 0;
      queue_->finish(id, Result::after(ms(wait)).with_jitter(jitter).not_before(ms(floor)));
      model_.finish(id, End::after, wait, floor);
    }
  }

  void compare() {
    const Stats actual = queue_->stats();
    const Stats expected = model_.stats();
    EXPECT_EQ(queue_->size(), expected.ready);
    EXPECT_EQ(actual.ready, expected.ready);
    EXPECT_EQ(actual.delayed, expected.delayed);
    EXPECT_EQ(actual.running, expected.running);
    EXPECT_EQ(actual.queued, expected.queued);
    EXPECT_EQ(actual.merged, expected.merged);
    EXPECT_EQ(actual.refused, expected.refused);
    EXPECT_EQ(actual.runs, expected.runs);
    // The contract does not say what becomes of failure counts after shutdown.
    if (model_.closed()) return;
    EXPECT_EQ(actual.tracked_keys, expected.tracked_keys);
    EXPECT_EQ(actual.retries, expected.retries);
    EXPECT_EQ(actual.cancelled, expected.cancelled);
    for (const std::size_t id : {calls_.empty() ? 0 : calls_.back().id, below(options_.keys)}) {
      EXPECT_EQ(queue_->failures(id), model_.failures(id)) << "key " << id;
    }
  }

  void log(const char* name, std::size_t id, Millis delay = 0, Millis floor = 0) {
    calls_.push_back({name, id, delay, floor});
  }

  [[nodiscard]] std::string describe() const {
    testing::Message out;
    out << options_.keys << " keys, max_keys " << options_.max_keys << ", clear "
        << options_.run_clears_delay << ", tick " << options_.tick << ", forget_after "
        << options_.forget_after << ". The last calls (key, delay, not_before):\n";
    for (std::size_t i = calls_.size() - std::min<std::size_t>(calls_.size(), 40);
         i < calls_.size(); ++i) {
      const Call& call = calls_[i];
      out << "  " << call.name << ' ' << call.id << ' ' << call.delay << ' ' << call.floor << '\n';
    }
    return out.GetString();
  }

  struct Call {
    const char* name;
    std::size_t id;
    Millis delay;
    Millis floor;
  };

  std::mt19937_64 random_;
  ReferenceQueue::Options options_;
  ReferenceQueue model_;
  ManualClock clock_;
  std::unique_ptr<NumberedQueue> queue_;
  NumberedQueue::Ids held_;
  std::vector<Call> calls_;
  std::size_t consumer_share_ = 0;
};

template <class Kind>
std::unique_ptr<NumberedQueue> make(const QueueOptions& options) {
  return std::make_unique<NumberedQueueOf<Kind>>(options);
}

/// --gtest_random_seed=N explores other seeds.
void compare_with_model(Factory factory, std::uint64_t seeds, std::size_t most_keys) {
  const auto first = static_cast<std::uint64_t>(GTEST_FLAG_GET(random_seed)) * 1'000;
  for (std::uint64_t seed = first; seed < first + seeds && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Comparison(factory, seed, most_keys).run(2'500);
  }
}

TEST(Model, AgreesOnIntegerKeys) { compare_with_model(make<IntegerKeys>, 150, 600); }
TEST(Model, AgreesOnStringKeys) { compare_with_model(make<StringKeys>, 40, 600); }
TEST(Model, AgreesOnStringsWithOwnEquality) { compare_with_model(make<CaselessKeys>, 25, 300); }
TEST(Model, AgreesOnKeysThatAllCollide) { compare_with_model(make<CollidingKeys>, 25, 300); }
TEST(Model, AgreesOnOverAlignedKeys) { compare_with_model(make<OverAlignedKeys>, 25, 300); }

}  // namespace
}  // namespace reconq::test
