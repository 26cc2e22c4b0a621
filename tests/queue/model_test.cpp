// Gives the queue and its reference model the same random calls, and compares all that they say.
#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <random>
#include <sstream>
#include <string>
#include <vector>

#include "numbered_queue.hpp"
#include "reference_queue.hpp"
#include "support/helpers.hpp"

namespace reconq::test {
namespace {

using Millis = ReferenceQueue::Millis;
using Add = ReferenceQueue::Add;
using End = ReferenceQueue::End;
using Factory = std::unique_ptr<NumberedQueue> (*)(const QueueOptions&);

constexpr int kSteps = 2'500;
constexpr std::size_t kMostTenants = 9;

std::chrono::milliseconds ms(Millis count) { return std::chrono::milliseconds(count); }

/// No tenant, then names that a careless comparison would confuse, and the longest there can be.
const std::string& tenant_name(std::size_t tenant) {
  static const std::array<std::string, kMostTenants + 1> names{
      "",
      "a",
      "ab",
      std::string("a\0", 2),
      std::string(max_tenant_size, 'x'),
      std::string(max_tenant_size - 1, 'x') + 'y',
      "A",
      std::string(1, '\0'),
      "kube-system",
      std::string(40, 'n')};
  return names.at(tenant);
}

AddOptions real(const Add& add) {
  return {.priority = add.priority,
          .tenant = tenant_name(add.tenant),
          .deadline = add.deadline,
          .reset_backoff = add.reset_backoff,
          .supersede = add.supersede};
}

/// Which of the scheduling features a comparison uses.
enum class Mix : std::uint8_t { none, priorities, some, all };

class Comparison {
 public:
  Comparison(Factory make, std::uint64_t seed, std::size_t most_keys, Mix mix)
      : random_(seed),
        mix_(mix),
        options_(random_options(most_keys)),
        first_use_(random_first_use()),
        model_(options_),
        queue_(make(queue_options())) {}

  void run() {
    const int shutdown_step = one_in(2) ? kSteps - 150 : -1;
    for (; step_ < kSteps && !testing::Test::HasFailure(); ++step_) {
      // The mix drifts, so that the queue fills and empties.
      if (step_ % 200 == 0) consumer_share_ = 10 + below(70);
      if (step_ == shutdown_step) {
        log("shutdown", 0);
        queue_->shutdown();
        model_.shutdown();
      }
      if (below(100) < consumer_share_) {
        consume();
      } else {
        produce(below(options_.keys));
      }
      if (!testing::Test::HasFailure()) compare();
    }
    if (testing::Test::HasFailure()) ADD_FAILURE() << describe();
  }

 private:
  /// The step from which calls may use each feature.
  struct FirstUse {
    int priority;
    int result_priority;
    int tenant;
    int deadline;
    int reset_backoff;
    int supersede;
  };

  struct Call {
    const char* name;
    std::size_t id;
    Millis delay;
    Millis floor;
    Add add;
  };

  std::size_t below(std::size_t bound) { return random_() % bound; }
  bool one_in(std::size_t n) { return below(n) == 0; }
  Millis millis_below(std::size_t bound) { return static_cast<Millis>(below(bound)); }

  bool draw_feature() { return mix_ == Mix::all || (mix_ == Mix::some && one_in(3)); }
  Priority any_priority() { return static_cast<Priority>(below(3)); }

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
    options.waits_for_backoff = draw_feature() && !one_in(4);
    if (draw_feature()) {
      options.quiet = 1 + millis_below(one_in(2) ? 4 : 30);
      if (!one_in(3)) options.max_wait = options.quiet + millis_below(40);
    }
    options.order = random_order();
    return options;
  }

  ReferenceOrder::Options random_order() {
    ReferenceOrder::Options order;
    order.tenants = 1 + below(one_in(2) ? 3 : kMostTenants);
    order.strict = mix_ != Mix::none && one_in(3);
    if (draw_feature()) {
      const std::size_t most = one_in(2) ? 3 : 40;
      for (std::size_t* cap : {&order.caps.low, &order.caps.normal, &order.caps.high}) {
        if (!one_in(3)) *cap = 1 + below(most);
      }
    }
    if (draw_feature()) order.caps.tenant = 1 + below(one_in(2) ? 2 : 20);
    if (draw_feature()) {
      // Each divides a second, so that the rate is exact.
      order.interval = std::chrono::microseconds(std::array{250, 1'000, 2'500, 20'000}[below(4)]);
      if (!one_in(4)) order.burst = 2 + millis_below(one_in(2) ? 5 : 100);
    }
    return order;
  }

  FirstUse random_first_use() {
    const auto first = [&](bool used) {
      if (!used) return kSteps;
      return one_in(3) ? static_cast<int>(below(kSteps / 2)) : 0;
    };
    const bool priorities = mix_ == Mix::priorities;
    return {.priority = first(priorities || draw_feature() || draw_feature()),
            .result_priority = first(priorities || draw_feature()),
            .tenant = first(draw_feature() || draw_feature()),
            .deadline = first(draw_feature()),
            .reset_backoff = first(draw_feature()),
            .supersede = first(draw_feature())};
  }

  Add random_add(std::size_t id) {
    Add add;
    if (one_in(5)) return add;
    // A key mostly comes back to the same line, where its order can be checked.
    const std::size_t home = one_in(6) ? below(1'000) : id;
    if (step_ >= first_use_.priority && !one_in(4)) {
      add.priority = one_in(4) ? any_priority() : static_cast<Priority>(home / 2 % 3);
    }
    if (step_ >= first_use_.tenant) add.tenant = home % (options_.order.tenants + 1);
    if (step_ >= first_use_.deadline && one_in(2)) {
      add.deadline = one_in(2) ? Deadline::replace : Deadline::latest;
    }
    add.reset_backoff = step_ >= first_use_.reset_backoff && one_in(6);
    add.supersede = step_ >= first_use_.supersede && one_in(6);
    return add;
  }

  QueueOptions queue_options() {
    QueueOptions options{
        .expected_keys = one_in(2) ? 0 : below(2'000),
        .max_keys = options_.max_keys,
        .backoff = Backoff::custom([](std::uint32_t n) { return ms(ReferenceQueue::backoff(n)); }),
        .pending_delay = options_.run_clears_delay ? PendingDelay::clear : PendingDelay::keep,
        .clock = &clock_,
        .tick = ms(options_.tick),
        .during_backoff = options_.waits_for_backoff ? DuringBackoff::wait : DuringBackoff::run_now,
        .debounce = {.quiet = ms(options_.quiet), .max_wait = ms(options_.max_wait)},
        .strict_priority = options_.order.strict,
        .max_running = options_.order.caps,
        .measure_times = draw_feature() && one_in(2)};
    if (options_.order.interval.count() != 0) {
      options.dispatch_rate = {
          .per_second = static_cast<double>(std::chrono::seconds(1) / options_.order.interval),
          .burst = static_cast<std::size_t>(options_.order.burst)};
    }
    if (options_.forget_after != ReferenceQueue::kNever) {
      options.forget_after = ms(options_.forget_after);
    }
    return options;
  }

  void produce(std::size_t id) {
    const std::size_t choice = below(100);
    const Add add = random_add(id);
    if (choice < 25) {
      log("add", id, 0, 0, add);
      EXPECT_EQ(queue_->add(id, real(add)), model_.add_after(id, 0, add));
    } else if (choice < 45) {
      const Millis wait = delay();
      log("add_after", id, wait, 0, add);
      EXPECT_EQ(queue_->add_after(id, ms(wait), real(add)), model_.add_after(id, wait, add));
    } else if (choice < 60) {
      log("add_rate_limited", id, 0, 0, add);
      EXPECT_EQ(queue_->add_rate_limited(id, real(add)), model_.add_rate_limited(id, add));
    } else if (choice < 64) {
      add_many(add);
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

  void add_many(const Add& add) {
    NumberedQueue::Ids ids(below(one_in(4) ? 200 : 6));
    std::vector<Added> expected;
    for (std::size_t& id : ids) {
      id = below(options_.keys);
      log("add_many", id, 0, 0, add);
      expected.push_back(model_.add_after(id, 0, add));
    }
    EXPECT_EQ(queue_->add_many(ids, real(add)), expected);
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
    const bool returns = model_.any_may_start() || (model_.closed() && model_.stats().ready == 0);
    const bool wait = returns && one_in(2);
    const bool batch = one_in(4);
    const std::size_t limit = batch ? 1 + below(one_in(4) ? 150 : 5) : 1;
    const NumberedQueue::Ids ids = batch ? queue_->get_many(limit, wait) : queue_->get_one(wait);
    EXPECT_LE(ids.size(), limit);
    for (const std::size_t id : ids) {
      log(batch ? "get_many" : "get", id);
      const std::string broken = model_.start(id);
      ASSERT_TRUE(broken.empty()) << "key " << id << ' ' << broken;
      held_.push_back(id);
    }
    if (ids.size() < limit) {
      log("get nothing", 0);
      EXPECT_FALSE(model_.any_may_start()) << "a get left a key that may start";
    }
  }

  void end(std::size_t id) {
    const std::size_t choice = below(10);
    if (choice < 3) {
      log("done", id);
      queue_->done(id);
      model_.finish(id, {.kind = End::keep});
      return;
    }
    if (choice < 4) {
      log("drop", id);
      queue_->drop(id);
      model_.finish(id, {.kind = End::retry});
      return;
    }
    ReferenceQueue::Ending ending{.kind = End::retry, .not_before = one_in(3) ? delay() : 0};
    Result result = Result::retry();
    const char* name = "finish retry";
    if (choice < 7) {
      name = "finish done or give_up";
      ending.kind = End::clear;
      result = (one_in(2) ? Result::done() : Result::give_up()).with_jitter(0.5);
    } else if (choice < 9) {
      name = "finish after";
      ending.kind = End::after;
      ending.delay = delay();
      // Jitter leaves no trace under a floor of twice the delay.
      const double jitter = ending.not_before >= 2 * ending.delay ? 0.9 : 0;
      result = Result::after(ms(ending.delay)).with_jitter(jitter);
    }
    if (step_ >= first_use_.result_priority && one_in(3)) {
      ending.priority = any_priority();
      result = result.with_priority(*ending.priority);
    }
    log(name, id, ending.delay, ending.not_before, {.priority = ending.priority});
    queue_->finish(id, result.not_before(ms(ending.not_before)));
    model_.finish(id, ending);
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
    EXPECT_EQ(actual.superseded, expected.superseded);
    EXPECT_EQ(actual.exceptions + actual.timeouts, 0U);
    compare_key(calls_.empty() ? 0 : calls_.back().id);
    compare_key(below(options_.keys));
    // The contract does not say what becomes of failure counts after shutdown.
    if (model_.closed()) return;
    EXPECT_EQ(actual.tracked_keys, expected.tracked_keys);
    EXPECT_EQ(actual.retries, expected.retries);
    EXPECT_EQ(actual.cancelled, expected.cancelled);
  }

  void compare_key(std::size_t id) {
    if (model_.closed() && !model_.busy(id)) return;
    const std::optional<KeyInfo> actual = queue_->inspect(id);
    const std::optional<ReferenceQueue::Info> expected = model_.inspect(id);
    ASSERT_EQ(actual.has_value(), expected.has_value()) << "key " << id;
    if (!model_.closed()) {
      EXPECT_EQ(queue_->failures(id), model_.failures(id)) << "key " << id;
    }
    if (!actual) return;
    EXPECT_EQ(actual->state, expected->state) << "key " << id;
    EXPECT_EQ(actual->run_again, expected->run_again) << "key " << id;
    EXPECT_EQ(actual->failures, model_.closed() ? queue_->failures(id) : expected->failures)
        << "key " << id;
    EXPECT_EQ(actual->priority, expected->priority) << "key " << id;
    EXPECT_EQ(actual->tenant, tenant_name(expected->tenant)) << "key " << id;
    ASSERT_EQ(actual->due.has_value(), expected->due != ReferenceQueue::kNever) << "key " << id;
    if (actual->due) {
      EXPECT_EQ((*actual->due - origin_).count(), expected->due * 1'000'000) << "key " << id;
    }
  }

  void log(const char* name, std::size_t id, Millis delay = 0, Millis floor = 0,
           const Add& add = {}) {
    calls_.push_back({name, id, delay, floor, add});
  }

  static void print(std::ostream& out, const Call& call) {
    out << "  " << call.name << ' ' << call.id << ' ' << call.delay << ' ' << call.floor;
    const Add& add = call.add;
    if (add.priority) {
      out << std::array{" low", " normal", " high"}[static_cast<std::size_t>(*add.priority)];
    }
    if (add.tenant != 0) out << " tenant " << add.tenant;
    out << std::array{"", " replace", " latest"}[static_cast<std::size_t>(add.deadline)]
        << (add.reset_backoff ? " reset_backoff" : "") << (add.supersede ? " supersede" : "")
        << '\n';
  }

  [[nodiscard]] std::string describe() const {
    const ReferenceOrder::Options& order = options_.order;
    std::ostringstream out;
    out << options_.keys << " keys, max_keys " << options_.max_keys << ", clear "
        << options_.run_clears_delay << ", tick " << options_.tick << ", forget_after "
        << options_.forget_after << ", wait " << options_.waits_for_backoff << ", debounce "
        << options_.quiet << " to " << options_.max_wait << ", strict " << order.strict << ", caps "
        << order.caps.low << ' ' << order.caps.normal << ' ' << order.caps.high << ", tenant cap "
        << order.caps.tenant << ", a token each " << order.interval.count() << " ns, burst "
        << order.burst << ". The last calls (key, delay, not_before):\n";
    for (std::size_t i = calls_.size() - std::min<std::size_t>(calls_.size(), 40);
         i < calls_.size(); ++i) {
      print(out, calls_[i]);
    }
    return out.str();
  }

  std::mt19937_64 random_;
  Mix mix_;
  ReferenceQueue::Options options_;
  FirstUse first_use_;
  ReferenceQueue model_;
  ManualClock clock_;
  std::chrono::steady_clock::time_point origin_ = clock_.now();
  std::unique_ptr<NumberedQueue> queue_;
  NumberedQueue::Ids held_;
  std::vector<Call> calls_;
  std::size_t consumer_share_ = 0;
  int step_ = 0;
};

template <class Kind>
std::unique_ptr<NumberedQueue> make(const QueueOptions& options) {
  return std::make_unique<NumberedQueueOf<Kind>>(options);
}

/// The seeds take `mixes` in turn. --gtest_random_seed=N explores other seeds.
void compare_with_model(Factory factory, std::uint64_t seeds, std::size_t most_keys,
                        const std::vector<Mix>& mixes = {Mix::none, Mix::some, Mix::priorities,
                                                         Mix::none, Mix::some}) {
  const auto first = static_cast<std::uint64_t>(GTEST_FLAG_GET(random_seed)) * 1'000;
  for (std::uint64_t seed = first; seed < first + seeds && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Comparison(factory, seed, most_keys, mixes[seed % mixes.size()]).run();
  }
}

TEST(Model, AgreesOverAMillionOperationsWithEveryOption) {
  compare_with_model(make<IntegerKeys>, 1'000'000 / kSteps, 150, {Mix::all});
}

TEST(Model, AgreesOnIntegerKeys) { compare_with_model(make<IntegerKeys>, 150, 600); }
TEST(Model, AgreesOnStringKeys) { compare_with_model(make<StringKeys>, 40, 600); }
TEST(Model, AgreesOnStringsWithOwnEquality) { compare_with_model(make<CaselessKeys>, 25, 300); }
TEST(Model, AgreesOnKeysThatAllCollide) { compare_with_model(make<CollidingKeys>, 25, 300); }
TEST(Model, AgreesOnOverAlignedKeys) { compare_with_model(make<OverAlignedKeys>, 25, 300); }

}  // namespace
}  // namespace reconq::test
