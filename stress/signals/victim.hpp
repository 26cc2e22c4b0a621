// The thread that is frozen. It makes one kind of call over and over, and in between the calls that
// give it something to do. Only the former are Place::inside.
#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <stop_token>
#include <utility>
#include <vector>

#include <reconq/queue.hpp>

#include "caller.hpp"
#include "calls.hpp"
#include "freeze_debts.hpp"
#include "freezer.hpp"

namespace reconq::stress::signals {

template <class Key>
class Victim {
 public:
  Victim(Subject<Key>& subject, Call call, std::uint64_t seed, std::stop_token stop)
      : me_(subject, seed), call_(call), stop_(std::move(stop)) {}

  /// Until it is stopped, or the keys are spent.
  void work() {
    while (!stop_.stop_requested() && !me_.debts.spent()) {
      first_ = me_.debts.take_keys(kLapKeys);
      lap();
    }
  }

 private:
  /// Enough that cancels leave stale entries to compact.
  static constexpr std::uint64_t kLapKeys = 16 * kBatch;

  static auto inside(auto call) {
    const Visit visit(Place::inside);
    return call();
  }

  void each_key(auto action) {
    for (std::uint64_t key = first_; key < first_ + kLapKeys; ++key) action(key);
  }

  void lap() {
    switch (call_) {
      case Call::add:
      case Call::add_after:
      case Call::add_rate_limited:
        return each_key([&](std::uint64_t key) { add(key); });
      case Call::raise:
        return raise();
      case Call::add_many:
        return add_many();
      case Call::cancel:
        return cancel();
      case Call::forget:
      case Call::failures:
      case Call::inspect:
      case Call::size:
      case Call::stats:
        each_key([&](std::uint64_t key) { me_.park(key); });
        for (int pass = 0; pass < 8; ++pass) each_key([&](std::uint64_t key) { look_at(key); });
        return each_key([&](std::uint64_t key) { me_.unpark(key); });
      case Call::done:
      case Call::finish:
      case Call::drop:
        supply();
        return end_claims();
      case Call::try_get:
      case Call::try_get_many:
      case Call::get_for:
        supply();
        // It goes on past the last key, for the ways of a get that finds nothing.
        for (int misses = 0; misses < 8;) misses += take() ? 0 : 1;
        return;
      case Call::get:
      case Call::get_many:
        supply();
        while (me_.queue.size() > kLapKeys / 2 && take()) {
        }
        return;
      case Call::sleep:
        while (take()) {
        }
        return;
      case Call::housekeeping:
        fail("the housekeeper needs no stand-in");
    }
  }

  void add(std::uint64_t number) {
    const auto key = me_.spell(number);
    const AddOptions options = me_.options();
    const auto call = [&] {
      if (call_ == Call::add) return me_.queue.add(key, options);
      if (call_ == Call::add_after) return me_.queue.add_after(key, kSoon, options);
      return me_.queue.add_rate_limited(key, options);
    };
    // The second one merges, or meets the key running or idle.
    const bool twice = me_.random.one_in(4);
    me_.debts.owe(number, Debt::earlier, twice);
    expect(inside(call) == Added::queued, "an add");
    if (twice) expect(inside(call) <= Added::merged, "a second add");
  }

  void raise() {
    each_key([&](std::uint64_t key) {
      me_.debts.owe(key, Debt::earlier, true);
      me_.queue.add(me_.spell(key), {.priority = Priority::low});
    });
    each_key([&](std::uint64_t number) {
      const auto key = me_.spell(number);
      inside([&] { return me_.queue.add(key, {.priority = Priority::high}); });
    });
  }

  void add_many() {
    for (std::uint64_t first = first_; first < first_ + kLapKeys; first += kBatch) {
      const auto keys = me_.owe_batch(first, Debt::earlier);
      const AddOptions options = me_.options();
      std::array<Added, kBatch> answers{};
      inside([&] { me_.queue.add_many(keys, answers, options); });
      expect(std::ranges::count(answers, Added::queued) == kBatch, "add_many");
    }
  }

  // Some keys are left alone, so that compaction has live ones to move.
  void cancel() {
    each_key(
        [&](std::uint64_t key) { key % 8 == 0 ? me_.park(key) : me_.add(key, Debt::earlier); });
    each_key([&](std::uint64_t number) {
      if (number % 8 == 1) return;
      const bool parked = number % 8 == 0;
      if (!parked) me_.debts.waive(number);
      const auto key = me_.spell(number);
      expect(inside([&] { return me_.queue.cancel(key); }) || !parked, "cancel");
    });
  }

  void look_at(std::uint64_t number) {
    const auto key = me_.spell(number);
    Queue<Key>& queue = me_.queue;
    if (call_ == Call::forget) {
      // It needs a failure to forget. The backoff merges into the later delay.
      queue.add_rate_limited(key, {.deadline = Deadline::latest});
      inside([&] { queue.forget(key); });
    } else if (call_ == Call::failures) {
      expect(inside([&] { return queue.failures(key); }) == 0, "failures");
    } else if (call_ == Call::inspect) {
      expect(inside([&] { return queue.inspect(key); }).has_value(), "inspect");
    } else if (call_ == Call::size) {
      inside([&] { return queue.size(); });
    } else {
      inside([&] { return queue.stats(); });
    }
  }

  void supply() {
    each_key([&](std::uint64_t key) { me_.add(key, Debt::earlier); });
  }

  void end_claims() {
    me_.queue.try_get_many(claims_, kLapKeys);
    for (const Claim<Key>& claim : claims_) me_.note_run(claim);
    for (Claim<Key>& claim : claims_) {
      const std::uint64_t key = Spelling<Key>::number_of(claim.key());
      const bool again = call_ == Call::drop || me_.random.one_in(3);
      if (again) me_.debts.owe(key, Debt::earlier);
      if (call_ == Call::drop) {
        inside([&] { const Claim<Key> dropped = std::move(claim); });
      } else if (call_ == Call::done) {
        // It keeps a failure count, which nothing would clear.
        me_.queue.forget(claim.key());
        if (again) me_.queue.add(claim.key());
        inside([&] { claim.done(); });
      } else {
        const std::array next{Result::retry(), Result::after(kSoon), Result::after(Duration())};
        const Result result = again ? next[me_.random.below(next.size())] : Result::done();
        inside([&] { claim.finish(result); });
      }
    }
    claims_.clear();
  }

  bool take() {
    Queue<Key>& queue = me_.queue;
    std::optional<Claim<Key>> one = inside([&]() -> std::optional<Claim<Key>> {
      if (call_ == Call::try_get) return queue.try_get();
      if (call_ == Call::get_for) return queue.get_for(Duration(), stop_);
      if (call_ == Call::get || call_ == Call::sleep) return queue.get(stop_);
      if (call_ == Call::try_get_many) queue.try_get_many(claims_, kBatch);
      if (call_ == Call::get_many) queue.get_many(claims_, kBatch, stop_);
      return std::nullopt;
    });
    if (one) claims_.push_back(std::move(*one));
    const bool found = !claims_.empty();
    for (Claim<Key>& claim : claims_) me_.run(claim);
    claims_.clear();
    return found;
  }

  Caller<Key> me_;
  const Call call_;
  const std::stop_token stop_;
  std::uint64_t first_ = 0;  // Of this lap's keys.
  std::vector<Claim<Key>> claims_;
};

}  // namespace reconq::stress::signals
