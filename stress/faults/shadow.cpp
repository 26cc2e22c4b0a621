#include "shadow.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "check.hpp"

namespace reconq::stress::faults {
namespace {

using std::chrono::milliseconds;

// Short, so that inspect needs no memory.
constexpr std::array<std::string_view, Shadow::kTenants + 1> kTenantNames{
    "", "a", "b", "shop", "kube-system", "monitoring", "c"};

AddOptions options_of(const Model::Add& add) {
  return {add.priority, kTenantNames[add.tenant], add.deadline, add.reset_backoff, add.supersede,
          add.resync};
}

auto gauges_of(const Stats& stats) {
  return std::tuple(stats.ready, stats.delayed, stats.running, stats.tracked_keys);
}

auto counters_of(const Stats& stats) {
  return std::tuple(stats.queued, stats.merged, stats.refused, stats.runs, stats.retries,
                    stats.cancelled, stats.superseded);
}

bool memory_ran_out() { return struck() != 0 && (injection().faults & kMemory) != 0; }

}  // namespace

Shadow::Shadow(Subject& subject, ManualClock& clock, const Model::Options& options)
    : subject_(subject), clock_(clock), options_(options), model_(options) {}

QueueOptions Shadow::queue_options() const {
  const Model::Options& from = options_;
  QueueOptions options{
      .max_keys = from.max_keys,
      .backoff = Backoff::custom([](std::uint32_t n) { return milliseconds(Model::backoff(n)); }),
      .pending_delay = from.run_clears_delay ? PendingDelay::clear : PendingDelay::keep,
      .clock = &clock_,
      .during_backoff = from.waits_for_backoff ? DuringBackoff::wait : DuringBackoff::run_now,
      .debounce = {.quiet = milliseconds(from.quiet)},
      .max_running = from.order.caps};
  options.forget_after = milliseconds(from.forget_after);
  if (from.order.interval.count() != 0) {
    options.dispatch_rate = {static_cast<double>(std::chrono::seconds(1) / from.order.interval),
                             static_cast<std::size_t>(from.order.burst)};
  }
  return options;
}

bool Shadow::call(const auto& action) {
  const Stats before = subject_.stats();
  if (attempt(action)) return true;
  const Stats after = subject_.stats();
  expect(gauges_of(after) == gauges_of(before) && counters_of(after) == counters_of(before),
         "a call that threw had an effect");
  return false;
}

void Shadow::add(Id key, Model::Millis delay, const Model::Add& add) {
  Added added{};
  const bool returned = call([&] {
    added = delay == 0 ? subject_.add(key, options_of(add))
                       : subject_.add_after(key, milliseconds(delay), options_of(add));
  });
  add_threw_ |= !returned;
  expect(!returned || added == model_.add_after(key, delay, add), "got the wrong answer", key);
}

void Shadow::add_rate_limited(Id key, const Model::Add& add) {
  Added added{};
  const bool returned = call([&] { added = subject_.add_rate_limited(key, options_of(add)); });
  add_threw_ |= !returned;
  expect(!returned || added == model_.add_rate_limited(key, add), "got the wrong answer", key);
}

// No add here is refused as closed, so that stands for a result that was not written.
void Shadow::add_many(std::span<const Id> keys, const Model::Add& add) {
  std::vector<Added> results(keys.size(), Added::closed);
  const bool returned = attempt([&] { subject_.add_many(keys, results, options_of(add)); });
  add_threw_ |= !returned;
  for (std::size_t i = 0; i < keys.size() && (returned || results[i] != Added::closed); ++i) {
    expect(results[i] == model_.add_after(keys[i], 0, add), "got the wrong answer", keys[i]);
  }
}

void Shadow::forget(Id key) {
  if (call([&] { subject_.forget(key); })) model_.forget(key);
}

void Shadow::cancel(Id key) {
  bool found = false;
  if (!call([&] { found = subject_.cancel(key); })) return;
  expect(found == model_.cancel(key), "got the wrong answer from cancel", key);
}

void Shadow::advance(Model::Millis step) {
  expect(attempt([&] { clock_.advance(milliseconds(step)); }), "advance threw");
  model_.advance(step);
}

void Shadow::get(std::size_t limit) {
  const bool could_start = model_.any_may_start();
  std::size_t count = 0;
  const bool returned = call([&] {
    count = limit == 1 ? std::size_t{subject_.get_for(Duration())} : subject_.try_get_many(limit);
  });
  if (returned) expect_progress(could_start, count);
}

void Shadow::run_ready() {
  const bool could_start = model_.any_may_start();
  const std::uint64_t struck_before = struck();
  std::size_t count = 0;
  if (!call([&] { count = subject_.run_ready(); })) return;
  // A pass leaves the keys that no lane has room for.
  if (struck() == struck_before) expect_progress(could_start, count);
  follow_unbegun_runs();
}

void Shadow::expect_progress(bool could_start, std::size_t started) const {
  expect(!could_start || started != 0 || !limits_known_,
         "a ready key is lost: no get hands it out");
}

// An async run for which there is no memory is a retry that the reconciler never sees.
void Shadow::follow_unbegun_runs() {
  const std::uint64_t runs = subject_.stats().runs;
  for (Id key = 0; key < kKeys && runs_ < runs && memory_ran_out(); ++key) {
    const std::optional<KeyInfo> info = inspect(key);
    const std::optional<Model::Info> wanted = model_.inspect(key);
    if (!info || !wanted) continue;
    const bool counted = info->failures > wanted->failures;
    if (!counted && (wanted->state != KeyPhase::ready || info->state == KeyPhase::ready)) continue;
    ++runs_;
    expect(model_.start(key) != "is not ready", "started though it was not ready", key);
    limits_known_ = false;  // The model has heard of these runs out of turn.
    ended(key, {.kind = Model::End::retry});
  }
  expect(runs_ == runs, "a run is counted that nobody saw");
}

void Shadow::started(Id key) {
  const std::optional<Model::Info> info = model_.inspect(key);
  expect(info && info->state == KeyPhase::ready, "started though it was not ready", key);
  ++runs_;
  // Of the model's rules, only the limits hold here: faults and passes change the order.
  const std::string broken = model_.start(key);
  expect(!broken.starts_with("exceeds") || !limits_known_, broken.c_str(), key);
}

void Shadow::ended(Id key, const Model::Ending& ending) { model_.finish(key, ending); }

// While memory is out this does without, or it would make the context that other calls could not.
std::optional<KeyInfo> Shadow::inspect(Id key) {
  const Exposure exposure(failing(kMemory) && injection().faults == kMemory);
  return subject_.inspect(key);
}

void Shadow::compare() {
  // Until then, this life is that of every later trial, and the tests compare such lives.
  if (struck() == 0) return;
  for (Id key = 0; key < kKeys; ++key) compare(key);
  expect(gauges_of(subject_.stats()) == gauges_of(model_.stats()), "the gauges are wrong");
}

void Shadow::compare(Id key) {
  const std::optional<KeyInfo> real = inspect(key);
  const std::optional<Model::Info> wanted = model_.inspect(key);
  expect(real || !wanted, "is lost", key);
  expect(wanted || !real, "is live, though no call that returned made it so", key);
  if (!real) return;

  const Model::Millis due =
      real->due ? real->due->time_since_epoch() / milliseconds(1) : Model::kNever;
  expect(due == wanted->due, "has the wrong deadline", key);
  expect(real->failures == wanted->failures, "has the wrong failure count", key);
  expect(real->priority == wanted->priority, "has the wrong priority", key);
  expect(real->tenant == kTenantNames[wanted->tenant], "has the wrong tenant", key);
  expect(real->state == wanted->state && real->run_again == wanted->run_again,
         "is in the wrong state", key);
}

}  // namespace reconq::stress::faults
