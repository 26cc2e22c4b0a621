// Gives the queue and its reference model the same calls, and compares all that they say.
#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "support/call_log.hpp"
#include "support/choices.hpp"
#include "support/numbered_queue.hpp"
#include "support/reference_queue.hpp"
#include "support/scenario.hpp"

namespace reconq::test {

class Comparison {
 public:
  Comparison(NumberedQueue::Factory make, Choices& choices, const Extent& extent)
      : choices_(choices),
        extent_(extent),
        scenario_(choices, extent),
        keys_(scenario_.model_options().keys),
        model_(scenario_.model_options()),
        queue_(make(scenario_.queue_options(clock_))) {}

  /// Returns the first difference and what led to it, or nothing.
  [[nodiscard]] std::string run() try {
    for (; step_ < extent_.steps && !choices_.exhausted(); ++step_) step();
    drain();
    return {};
  } catch (const std::exception& error) {
    return "step " + std::to_string(step_) + ": " + error.what() + '\n' + scenario_.describe() +
           ". " + log_.describe();
  }

 private:
  using Millis = ReferenceQueue::Millis;
  using Add = ReferenceQueue::Add;
  using End = ReferenceQueue::End;
  using Get = NumberedQueue::Get;

  [[noreturn]] static void differ(const std::string& how) { throw std::runtime_error(how); }

  template <class T>
  static void same(const char* what, T actual, T expected) {
    if (actual == expected) return;
    const auto text = [](T value) { return std::to_string(static_cast<std::int64_t>(value)); };
    differ(what + (" is " + text(actual)) + ", but " + text(expected) + " in the model");
  }

  std::size_t below(std::size_t bound) { return choices_.below(bound); }
  bool one_in(std::size_t n) { return choices_.one_in(n); }

  void step() {
    // The mix drifts, so that the queue fills and empties.
    if (step_ % 200 == 0) {
      consumer_share_ = 10 + below(70);
      backend_down_ = scenario_.has_outages(step_) && one_in(4);
      reads_stats_often_ = !one_in(3);
    }
    if (step_ == extent_.shutdown_step) {
      log_.note("shutdown", 0);
      queue_->shutdown();
      model_.shutdown();
    }
    if (below(100) < consumer_share_) {
      consume();
    } else {
      produce(below(keys_));
    }
    compare_keys();
    // stats() drops stale entries from the fronts of the lanes, and gets must meet those too.
    if (reads_stats_often_ || step_ % 50 == 0) compare_stats();
    if (step_ % 100 == 99) compare_list();
  }

  // A key that has lost its place in a lane still counts as ready, so only a get can show that.
  void drain() {
    Millis wait = Millis{1} << 31;
    for (std::size_t round = 0; round < 2 * keys_ + 3; ++round) {
      for (const std::size_t id : std::exchange(held_, {})) end_with_done(id);
      advance(std::exchange(wait, 1'000));
      compare_keys();
      compare_stats();
      if (model_.stats().ready == 0) return;
      take(Get::at_once, true, keys_);
    }
  }

  void advance(Millis step) {
    log_.note("advance", 0, step);
    times_left_.push_back(model_.now());
    clock_.advance(ms(step));
    model_.advance(step);
  }

  void produce(std::size_t id) {
    const std::size_t choice = below(100);
    const Add add = scenario_.random_add(id, step_);
    if (scenario_.restores(step_) && one_in(10)) {
      restore(id, add);
    } else if (choice < 25) {
      const Add now = scenario_.maybe_resync(add, step_);
      log_.note("add", id, 0, 0, now);
      same("add", queue_->add(id, real(now)), model_.add_after(id, 0, now));
    } else if (choice < 45) {
      const Millis wait = scenario_.delay();
      log_.note("add_after", id, wait, 0, add);
      same("add_after", queue_->add_after(id, ms(wait), real(add)),
           model_.add_after(id, wait, add));
    } else if (choice < 60) {
      log_.note("add_rate_limited", id, 0, 0, add);
      same("add_rate_limited", queue_->add_rate_limited(id, real(add)),
           model_.add_rate_limited(id, add));
    } else if (choice < 64) {
      add_many(scenario_.maybe_resync(add, step_));
    } else if (choice < 69) {
      log_.note("forget", id);
      queue_->forget(id);
      model_.forget(id);
    } else if (choice < 79) {
      cancel(id);
    } else if (choice < 80) {
      for (std::size_t each = 0; each < keys_; ++each) {
        if (!one_in(5)) cancel(each);
      }
    } else if (choice < 81) {
      log_.note("retry_all", 0);
      same("retry_all", queue_->retry_all(), model_.retry_all());
    } else {
      advance(one_in(10) ? 1'000 + scenario_.span() : scenario_.span() / 2);
    }
  }

  void restore(std::size_t id, const Add& labels) {
    const ReferenceQueue::Info info = scenario_.random_info(labels, model_.now(), step_);
    KeyInfo given{.state = info.state,
                  .run_again = info.run_again,
                  .failures = info.failures,
                  .priority = info.priority,
                  .tenant = tenant_name(info.tenant),
                  .reasons = info.reasons,
                  .last_error = error_text(info.error).given};
    if (info.due != ReferenceQueue::kNever) given.due = origin_ + ms(info.due);
    constexpr std::array kNames{"restore running",     "restore ready",   "restore debouncing",
                                "restore backing off", "restore delayed", "restore failed"};
    log_.note(kNames.at(static_cast<std::size_t>(info.state)), id,
              given.due ? info.due - model_.now() : 0, 0,
              {.priority = info.priority, .tenant = info.tenant, .reasons = info.reasons});
    same("restore", queue_->restore(id, given), model_.restore(id, info));
  }

  void add_many(const Add& add) {
    NumberedQueue::Ids ids(below(one_in(4) ? 200 : 6));
    std::vector<Added> expected;
    for (std::size_t& id : ids) {
      id = below(keys_);
      log_.note("add_many", id, 0, 0, add);
      expected.push_back(model_.add_after(id, 0, add));
    }
    const std::vector<Added> actual = queue_->add_many(ids, real(add));
    same("add_many's count", actual.size(), ids.size());
    for (std::size_t i = 0; i < ids.size(); ++i) same("add_many", actual[i], expected[i]);
  }

  void cancel(std::size_t id) {
    log_.note("cancel", id);
    const bool known = !model_.closed() || model_.busy(id);
    const bool found = queue_->cancel(id);
    const bool expected = model_.cancel(id);
    if (known) same("cancel", found, expected);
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
    auto how = static_cast<Get>(below(4));
    if (how == Get::wait && !returns) how = Get::at_once;
    if (how == Get::stopped && !one_in(4)) how = Get::at_once;
    const bool batch = one_in(4);
    take(how, batch, batch ? 1 + below(one_in(4) ? 150 : 5) : 1);
  }

  void take(Get how, bool batch, std::size_t limit) {
    const NumberedQueue::Ids ids = batch ? queue_->get_many(limit, how) : queue_->get_one(how);
    if (how == Get::stopped) {
      log_.note("get, stopped", 0);
      same("the claims of a stopped get", ids.size(), std::size_t{0});
      return;
    }
    if (ids.size() > limit) differ("a get passed its limit");
    for (const std::size_t id : ids) {
      log_.note(batch ? "get_many" : "get", id);
      const std::string broken = model_.start(id);
      if (!broken.empty()) differ("key " + std::to_string(id) + ' ' + broken);
      same("a claim's reasons", queue_->run_reasons(id), model_.run_reasons(id));
      held_.push_back(id);
    }
    if (ids.size() < limit) {
      log_.note("get nothing", 0);
      if (model_.any_may_start()) differ("a get left a key that may start");
    }
  }

  void end_with_done(std::size_t id) {
    log_.note("done", id);
    queue_->done(id);
    model_.finish(id, {.kind = End::keep});
  }

  void end(std::size_t id) {
    const bool unavailable = backend_down_ || (scenario_.has_outages(step_) && one_in(12));
    const std::size_t choice = unavailable ? 9 : below(10);
    if (choice < 3) return end_with_done(id);
    if (choice < 4) {
      log_.note("drop", id);
      queue_->drop(id);
      model_.finish(id, {.kind = End::retry});
      return;
    }
    ReferenceQueue::Ending ending{.kind = End::retry,
                                  .not_before = one_in(3) ? scenario_.delay() : 0};
    Result result = Result::retry();
    const char* name = "finish retry";
    bool gives_up = false;
    if (unavailable) {
      name = "finish unavailable";
      ending.kind = End::unavailable;
      // A far floor would leave little but one outage to compare.
      ending.not_before %= 40;
      result = Result::unavailable();
    } else if (choice < 7) {
      gives_up = one_in(2);
      name = gives_up ? "finish give_up" : "finish done";
      ending.kind = gives_up ? End::give_up : End::clear;
      result = (gives_up ? Result::give_up() : Result::done()).with_jitter(0.5);
    } else if (choice < 9) {
      name = "finish after";
      ending.kind = End::after;
      ending.delay = scenario_.delay();
      // Jitter moves neither a delay nor a floor that is zero or less.
      const double jitter = std::max(ending.not_before, ending.delay) <= 0 ? 0.9 : 0;
      result = Result::after(ms(ending.delay)).with_jitter(jitter);
    }
    if (one_in(6)) {
      log_.note("keeping_failures", id);
      result = result.keeping_failures();
      ending.keeps_failures = !gives_up;
    }
    ending.error = scenario_.random_error(step_);
    if (ending.error != 0) {
      log_.note("because", id);
      result = result.because(error_text(ending.error).given);
    }
    ending.priority = scenario_.result_priority(step_);
    if (ending.priority) result = result.with_priority(*ending.priority);
    log_.note(name, id, ending.delay, ending.not_before, {.priority = ending.priority});
    queue_->finish(id, result.not_before(ms(ending.not_before)));
    ending.chose_outage = unavailable && queue_->stats().in_outage;
    model_.finish(id, ending);
  }

  void compare_keys() {
    same("size", queue_->size(), model_.stats().ready);
    for (const std::size_t id : {log_.last_key(), below(keys_)})
      compare_key(id, queue_->inspect(id));
  }

  void compare_list() {
    const std::multimap<std::size_t, KeyInfo> listed = queue_->list();
    for (std::size_t id = 0; id < keys_; ++id) {
      if (listed.count(id) > 1) differ("for_each visits key " + std::to_string(id) + " twice");
      const auto found = listed.find(id);
      compare_key(id, found == listed.end() ? std::nullopt : std::optional(found->second));
    }
  }

  void compare_age(std::chrono::nanoseconds actual) {
    const ReferenceQueue::Ages since = model_.oldest_ready();
    const auto complain = [&](const char* how, Millis time) {
      differ("oldest_ready is " + std::to_string(actual.count()) + " ns, " + how + ' ' +
             std::to_string(model_.now() - time) + " ms");
    };
    // The tiny build remembers this many advances, and each of its calls looks at only a few
    // tenants and stale entries.
    constexpr std::size_t kAdvances = 4;
    const bool known = scenario_.measures_times() || times_left_.size() <= kAdvances ||
                       since.in_line > times_left_[times_left_.size() - kAdvances - 1];
    const std::chrono::nanoseconds least = ms(known ? model_.now() - since.in_line : 0);
    for (std::size_t calls = 0; actual < least && calls < keys_ + kMostTenants; ++calls) {
      actual = queue_->stats().oldest_ready;
    }
    if (actual < least) complain("below", known ? since.in_line : model_.now());
    if (actual > ms(model_.now() - since.ready)) complain("above", since.ready);
  }

  void compare_stats() {
    const Stats actual = queue_->stats();
    const Stats expected = model_.stats();
    same("stats().ready", actual.ready, expected.ready);
    same("stats().delayed", actual.delayed, expected.delayed);
    same("stats().running", actual.running, expected.running);
    same("stats().queued", actual.queued, expected.queued);
    same("stats().merged", actual.merged, expected.merged);
    same("stats().refused", actual.refused, expected.refused);
    same("stats().runs", actual.runs, expected.runs);
    same("stats().superseded", actual.superseded, expected.superseded);
    same("exceptions and timeouts", actual.exceptions + actual.timeouts, std::uint64_t{0});
    same("stats().unavailable", actual.unavailable, expected.unavailable);
    same("stats().in_outage", actual.in_outage, expected.in_outage);
    compare_age(actual.oldest_ready);
    // The contract does not say what becomes of failure counts after shutdown.
    if (model_.closed()) return;
    same("stats().tracked_keys", actual.tracked_keys, expected.tracked_keys);
    same("stats().retries", actual.retries, expected.retries);
    same("stats().cancelled", actual.cancelled, expected.cancelled);
  }

  void compare_key(std::size_t id, const std::optional<KeyInfo>& actual) try {
    if (model_.closed() && !model_.busy(id)) return;
    const std::optional<ReferenceQueue::Info> expected = model_.inspect(id);
    same("being live", actual.has_value(), expected.has_value());
    if (!model_.closed()) same("failures", queue_->failures(id), model_.failures(id));
    if (!actual) return;
    same("state", actual->state, expected->state);
    same("run_again", actual->run_again, expected->run_again);
    same("inspect's failures", actual->failures,
         model_.closed() ? queue_->failures(id) : expected->failures);
    same("priority", actual->priority, expected->priority);
    if (actual->tenant != tenant_name(expected->tenant)) differ("the tenant is " + actual->tenant);
    same("reasons", actual->reasons, expected->reasons);
    if (actual->last_error != error_text(expected->error).kept) {
      differ("the last error is \"" + actual->last_error + "\", not number " +
             std::to_string(expected->error));
    }
    same("having a deadline", actual->due.has_value(), expected->due != ReferenceQueue::kNever);
    if (actual->due) same("due", (*actual->due - origin_).count(), expected->due * 1'000'000);
  } catch (const std::runtime_error& error) {
    differ("key " + std::to_string(id) + ": " + error.what());
  }

  Choices& choices_;
  Extent extent_;
  Scenario scenario_;
  std::size_t keys_;
  ReferenceQueue model_;
  ManualClock clock_;
  std::chrono::steady_clock::time_point origin_ = clock_.now();
  std::unique_ptr<NumberedQueue> queue_;
  NumberedQueue::Ids held_;
  CallLog log_;
  std::vector<Millis> times_left_;  // The time before each advance.
  std::size_t consumer_share_ = 0;
  bool backend_down_ = false;
  bool reads_stats_often_ = true;
  int step_ = 0;
};

}  // namespace reconq::test
