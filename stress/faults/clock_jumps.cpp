// Clocks that jump by up to a century. That is trillions of ticks, so catching up tick by tick
// would meet the watchdog.
#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <optional>
#include <thread>
#include <vector>

#include <reconq/controller.hpp>

#include "parts.hpp"
#include "time_warp.hpp"

namespace reconq::stress::faults {
namespace {

using namespace std::chrono_literals;
using std::chrono::nanoseconds;
using std::chrono::steady_clock;

constexpr std::size_t kTimers = 200;
constexpr int kJumps = 12;

/// Up to `most`, and as likely in one power of two as in the next, down to a trillionth of it.
nanoseconds draw_span(Random& random, nanoseconds most) {
  const auto bound = static_cast<std::uint64_t>(most.count()) >> random.below(40);
  return nanoseconds(1 + random.next() % bound);
}

/// No deadline or reading comes to twice this, which is within the queue's 2^46 ticks.
constexpr nanoseconds kReach = std::chrono::years(60);

void jump_manual_clock(Random& random, nanoseconds tick) {
  ManualClock clock;
  Queue<std::size_t> queue({.clock = &clock, .tick = tick, .measure_times = random.one_in(2)});
  std::array<std::optional<nanoseconds>, kTimers> due;
  const auto jump = [&](nanoseconds step) {
    clock.advance(step);
    tally(Fault::clock_jump);
    const nanoseconds now = clock.now().time_since_epoch();
    nanoseconds last{};
    while (auto claim = queue.try_get()) {
      const std::optional<nanoseconds> deadline = std::exchange(due[claim->key()], std::nullopt);
      expect(deadline && *deadline <= now, "fired early", claim->key());
      expect(std::exchange(last, *deadline) <= *deadline, "fired out of order", claim->key());
      claim->done();
    }
    for (std::size_t key = 0; key < kTimers; ++key) {
      expect(!due[key] || *due[key] > now, "is lost: its timer is overdue", key);
    }
  };

  for (int turn = 0; turn < kJumps; ++turn) {
    for (std::size_t key = 0; key < kTimers; ++key) {
      if (due[key]) continue;
      const nanoseconds delay = draw_span(random, kReach);
      queue.add_after(key, delay);
      due[key] = (clock.now().time_since_epoch() + delay + tick - 1ns) / tick * tick;
    }
    const nanoseconds most = kReach / kJumps;
    jump(random.one_in(3) ? most : draw_span(random, most));
  }
  jump(nanoseconds::max());
  jump(nanoseconds::max());
  expect(queue.add(0) == Added::queued && queue.try_get(), "the end of time stops a plain add");
}

// Every atomic here is seq_cst: other checks look for missing orders.
class SteadyTimers {
 public:
  explicit SteadyTimers(nanoseconds tick)
      : tick_(tick),
        controller_([this](std::size_t key, Context&) { return run(key); },
                    {.workers = 2, .queue = {.tick = tick}}) {
    controller_.start();
  }

  void arm_idle_keys(Random& random) {
    for (std::size_t key = 0; key < kTimers; ++key) {
      if (timers_[key].armed) continue;
      const nanoseconds delay = draw_span(random, kReach);
      Timer& timer = timers_[key];
      timer.earliest = steady_clock::now() + delay;
      timer.armed = true;
      controller_.add_after(key, delay);
      timer.latest = steady_clock::now() + delay + tick_;
    }
  }

  void await_those_due() {
    const steady_clock::time_point now = steady_clock::now();
    const auto overdue = [now](const Timer& timer) { return timer.armed && timer.latest <= now; };
    await([&] { return std::ranges::none_of(timers_, overdue); },
          "a key is lost: its timer is overdue");
  }

 private:
  struct Timer {
    std::atomic<bool> armed{false};
    steady_clock::time_point earliest;  // Written before `armed` is set.
    steady_clock::time_point latest;    // Only for the thread that arms.
  };

  Result run(std::size_t key) {
    Timer& timer = timers_[key];
    expect(timer.armed && steady_clock::now() >= timer.earliest, "fired early", key);
    timer.armed = false;
    return Result::done();
  }

  const nanoseconds tick_;
  std::array<Timer, kTimers> timers_;
  Controller<std::size_t> controller_;
};

// The wall clock stays between 1970 and 2262, which is all that nanoseconds can hold.
void jump_real_clocks(Random& random, nanoseconds tick) {
  const TimeWarp warp;
  SteadyTimers timers(tick);
  for (int turn = 0; turn < kJumps; ++turn) {
    timers.arm_idle_keys(random);
    // Otherwise the jump races with the filing of the timers.
    if (turn % 2 == 0) await([] { return sleepers() == 3; }, "the threads do not fall asleep");
    const nanoseconds most = kReach / kJumps;
    TimeWarp::jump_steady(random.one_in(3) ? most : draw_span(random, most));
    TimeWarp::jump_wall(
        std::chrono::years(std::array{-20, 100, -100, 20}[static_cast<std::size_t>(turn % 4)]));
    timers.await_those_due();
  }
}

// All else that counts time: a period, the dispatch rate, a run's timeout and a get's.
void jump_over_periods(nanoseconds step) {
  const TimeWarp warp;
  Queue<std::size_t> limited({.dispatch_rate = {.per_second = 1.0 / 3600, .burst = 2}});
  const auto take_burst = [&] {
    for (std::size_t key = 0; key < 10; ++key) limited.add(key);
    std::vector<Claim<std::size_t>> claims;
    expect(limited.try_get_many(claims, 10) == 2, "the dispatch rate gave other than its burst");
    for (Claim<std::size_t>& claim : claims) claim.done();
  };
  take_burst();

  std::atomic<bool> waiting{false};  // seq_cst, as is the next.
  std::atomic<bool> gave_up{false};
  const auto reconcile = [&](std::size_t key, Context& context) {
    if (key == 0) return Result::after(1h);
    waiting = true;
    await([&] { return context.stop_cause() == StopCause::timeout; }, "a run does not time out");
    return Result::done();
  };
  Controller<std::size_t> controller(reconcile, {.workers = 2, .timeout = 1h});
  controller.add(0);
  controller.add(1);
  controller.start();
  Queue<std::size_t> empty;
  std::thread getter([&] { gave_up = !empty.get_for(1h); });
  // Three housekeepers, the idle worker and the getter.
  await([&] { return waiting && controller.stats().delayed == 1 && sleepers() == 5; },
        "the threads do not fall asleep");

  TimeWarp::jump_steady(30min);
  for (const nanoseconds wall_step : {step, -step, -step / 10}) {
    TimeWarp::jump_wall(wall_step);
    expect(!controller.wait_idle(3ms), "a periodic key is lost");
    const Stats stats = controller.stats();
    expect(stats.runs == 2 && stats.timeouts == 0 && !gave_up, "an hour ended early");
  }

  TimeWarp::jump_steady(step);
  await([&] { return gave_up && controller.stats().runs >= 3; }, "an hour does not end");
  getter.join();
  expect(controller.wait_settled(kPatience) && controller.stats().runs == 3,
         "a periodic key made up for the periods that it missed");
  take_burst();
}

}  // namespace

void jump_clocks(const Settings& settings) {
  Random random(settings.seed);
  for (unsigned round = 0; round < (settings.is_long ? 600 : 24); ++round) {
    const nanoseconds tick = std::array<nanoseconds, 3>{100us, 1ms, 1h}[round % 3];
    const std::string name = " that jumps, in round " + std::to_string(round);
    live_through("a ManualClock" + name, {}, [&] { jump_manual_clock(random, tick); });
    live_through("a real clock" + name, {}, [&] { jump_real_clocks(random, tick); });
    const nanoseconds step = round % 2 == 0 ? nanoseconds(3h) : std::chrono::years(100);
    live_through("periods on a clock" + name, {}, [&] { jump_over_periods(step); });
  }
}

}  // namespace reconq::stress::faults
