// The workloads of async runs, batches, event loops, errors by key and restarts.
// docs/benchmarks.md gives the method.
#include <poll.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <reconq/reconq.hpp>

#include "checks.hpp"
#include "inputs.hpp"
#include "process_memory.hpp"
#include "reconq_rows.hpp"
#include "rows.hpp"
#include "timing.hpp"

namespace reconq::bench {
namespace {

using namespace std::chrono_literals;

enum class Style : std::uint8_t { plain, async, batch };

template <class Keys, Style Kind>
auto reconciler(Tally& got) {
  using Key = typename Keys::Key;
  const auto finish = [&got](AsyncRun<Key>& run) {
    got.add(run.key());
    run.finish(Result::done());
  };
  if constexpr (Kind == Style::plain) {
    return [&got](typename Queue<Key>::KeyView key, Context&) {
      got.add(key);
      return Result::done();
    };
  } else if constexpr (Kind == Style::async) {
    return [finish](AsyncRun<Key> run) { finish(run); };
  } else {
    return [finish](std::span<AsyncRun<Key>> runs) {
      for (AsyncRun<Key>& run : runs) finish(run);
    };
  }
}

/// One worker, or one loop, works off a million ready keys.
template <class Keys, Style Kind>
Measurement drain(Driver driver) {
  const Keys keys(in_order(kKeyCount));
  Tally got;
  Controller<typename Keys::Key> controller(reconciler<Keys, Kind>(got),
                                            {.queue = {.driver = driver}});
  for (std::size_t i = 0; i < keys.size(); ++i) controller.add(keys[i]);
  const auto elapsed = timed([&] {
    if (driver == Driver::threads) controller.start();
    while (driver == Driver::caller && got.count < keys.size()) controller.poll(1ms);
    controller.wait_settled(1h);
  });
  check_each_once(got, keys);
  return speed(elapsed, keys.size(), keys.digest());
}

/// A million keys each fail once, with one of ten errors or with none.
template <class Keys>
Measurement fail(bool with_text) {
  const Keys keys(in_order(kKeyCount));
  std::vector<std::string> errors;
  for (char digit = '0'; digit <= '9'; ++digit) {
    errors.push_back(with_text ? std::string("the table has no room in bank ") + digit : "");
  }
  const MemoryGauge memory(keys.size());
  Queue<typename Keys::Key> queue({.backoff = Backoff::exponential(1h, 1h)});
  for (std::size_t i = 0; i < keys.size(); ++i) queue.add(keys[i], {.reasons = 1});
  const auto elapsed = timed([&] {
    for (std::size_t i = 0; i < keys.size(); ++i) {
      queue.get().value().finish(Result::retry().because(errors[i % errors.size()]));
    }
  });
  Measurement measurement = speed(elapsed, keys.size(), keys.digest());
  measurement.figures["bytes_per_key"] = memory.bytes() / static_cast<double>(keys.size());
  check_count("the last error's size", queue.inspect(keys[0]).value().last_error.size(),
              errors[0].size());
  return measurement;
}

/// A million keys that back off are restored, listed, and handed over again.
template <class Keys>
Measurement restart() {
  const Keys keys(in_order(kKeyCount));
  const KeyInfo info{.state = KeyPhase::backing_off,
                     .due = Clock::now() + 1h,
                     .failures = 3,
                     .tenant = "edge",
                     .reasons = 1,
                     .last_error = "the table has no room"};
  Tally unexpected;
  Tally listed;
  Tally dropped;
  Controller<typename Keys::Key> controller(
      reconciler<Keys, Style::plain>(unexpected), {},
      {.on_dropped = [&](const auto& key, const KeyInfo&) { dropped.add(key); }});
  controller.start();
  const auto restoring = timed([&] {
    for (std::size_t i = 0; i < keys.size(); ++i) controller.restore(keys[i], info);
  });
  const auto listing = timed(
      [&] { controller.for_each([&](const auto& key, const KeyInfo&) { listed.add(key); }); });
  const auto dropping = timed([&] { controller.shutdown(Shutdown::drain, 1h); });
  check_count("runs and retries", unexpected.count + controller.stats().retries, 0);
  check_each_once(listed, keys);
  check_each_once(dropped, keys);
  const auto milliseconds = [](std::chrono::duration<double, std::milli> time) {
    return time.count();
  };
  return {restoring,
          {{"restore_ms", milliseconds(restoring)},
           {"for_each_ms", milliseconds(listing)},
           {"shutdown_ms", milliseconds(dropping)},
           {"inputs", keys.digest().figure()}}};
}

/// Two million keys come due at once, fail, run again and are freed, in polls of this budget.
template <class Keys>
Measurement polls(std::chrono::microseconds budget) {
  const Keys keys(in_order(2 * kKeyCount));
  Tally got;
  Controller<typename Keys::Key> controller(
      [&](const auto& key, Context& context) {
        got.add(key);
        return context.failures() == 0 ? Result::retry() : Result::done();
      },
      {.queue = {.driver = Driver::caller}});
  for (std::size_t i = 0; i < keys.size(); ++i) controller.add_after(keys[i], 1ms);

  std::vector<Clock::duration> times;
  pollfd readable{.fd = controller.fd(), .events = POLLIN, .revents = 0};
  while (::poll(&readable, 1, 1000) > 0) times.push_back(timed([&] { controller.poll(budget); }));
  check_each(got, keys, 2);
  const Percentiles<std::micro> sorted(std::move(times));
  return {.figures = {{"p50_us", sorted.at(0.5)},
                      {"p99_us", sorted.at(0.99)},
                      {"longest_us", sorted.at(1)},
                      {"inputs", keys.digest().figure()}}};
}

template <class Keys>
void add_style_rows() {
  add_row("plain", Keys::kName, [] { return drain<Keys, Style::plain>(Driver::threads); });
  add_row("async", Keys::kName, [] { return drain<Keys, Style::async>(Driver::threads); });
  add_row("batch", Keys::kName, [] { return drain<Keys, Style::batch>(Driver::threads); });
}

template <class Keys>
void add_controller_rows_for() {
  add_style_rows<Keys>();
  add_row("loop-plain", Keys::kName, [] { return drain<Keys, Style::plain>(Driver::caller); });
  add_row("loop-batch", Keys::kName, [] { return drain<Keys, Style::batch>(Driver::caller); });
  add_row("retry", Keys::kName, [] { return fail<Keys>(false); });
  add_row("retry-because", Keys::kName, [] { return fail<Keys>(true); });
  add_row("restart", Keys::kName, restart<Keys>);
  add_row("poll-100us", Keys::kName, [] { return polls<Keys>(100us); });
  add_row("poll-1ms", Keys::kName, [] { return polls<Keys>(1ms); });
}

}  // namespace

void add_controller_rows() {
  add_controller_rows_for<IntegerKeys>();
  add_controller_rows_for<StringKeys>();
  add_style_rows<StructKeys>();
}

}  // namespace reconq::bench
