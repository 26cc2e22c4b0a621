// What a metrics exporter reads.
#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "dispatcher/support.hpp"

namespace reconq::test {
namespace {

using DispatcherCounts = DispatcherTest;

Lines rows_of(const DispatcherStats& stats) {
  Lines rows;
  for (const CallTypeStats& type : stats.types) {
    std::string& row = rows.emplace_back(type.type);
    for (const std::uint64_t count : {type.pending, type.executing, type.successes, type.errors}) {
      row.append(" ").append(std::to_string(count));
    }
  }
  return rows;
}

TEST_F(DispatcherCounts, EachTypeCountsItsWaitingCallsAndItsAttempts) {
  Subject subject(options({.max_retries = 1}));
  EXPECT_EQ(rows_of(subject.stats()),
            (Lines{"bind 0 0 0 0", "label 0 0 0 0", "note 0 0 0 0", "patch 0 0 0 0"}));

  subject.add(2, failing("b"));
  subject.add(3, patch("overwritten"));
  subject.add(3, Bind{&server});
  subject.add(3, Note{&server});
  AsyncCall running = launch(subject, 1, "a");
  subject.add(1, Label{&server});
  EXPECT_EQ(rows_of(subject.stats()),
            (Lines{"bind 0 0 1 0", "label 1 0 0 0", "note 0 0 0 0", "patch 1 1 0 1"}));
  EXPECT_EQ(subject.stats().objects, 2U);

  subject.close(Close::cancel, 0s);
  running.finish(Result::done());
  EXPECT_EQ(rows_of(subject.stats()),
            (Lines{"bind 0 0 1 0", "label 0 0 0 0", "note 0 0 0 0", "patch 0 0 1 1"}));
  EXPECT_EQ(subject.stats().objects, 0U);
}

TEST_F(DispatcherCounts, EachTypeCountsItsOverwrittenAndSkippedCalls) {
  Subject subject(options());
  subject.add(1, patch("merged"));
  subject.add(1, patch("outranked"));
  subject.add(1, Bind{&server});
  subject.add(1, Note{&server});
  subject.add(2, patch("a", "a"));
  subject.add(3, patch("a"));
  (void)subject.sync_object(3, "a");
  subject.add(3, patch("outranked"), as("with a callback"));
  subject.add(3, Label{&server});
  subject.close(Close::cancel, 0s);

  Lines rows;
  for (const CallTypeStats& type : subject.stats().types) {
    std::string& row = rows.emplace_back(type.type);
    row.append(" ").append(std::to_string(type.overwritten));
    row.append(" ").append(std::to_string(type.skipped));
  }
  EXPECT_EQ(rows, (Lines{"bind 0 0", "label 0 0", "note 0 1", "patch 3 2"}));
}

TEST_F(DispatcherCounts, AttemptsAreTimedByResultUnderBoundsThatDouble) {
  namespace dispatch = detail::dispatch;
  dispatch::DispatcherCore core({.clock = &clock}, dispatch::KeyedEntry<int>::type());
  const auto run = [&](std::chrono::nanoseconds time, Result result) {
    const Reply reply = [&](Context& /*context*/) {
      clock.advance(time);
      return result;
    };
    core.add(dispatch::TypedProbe<int, std::hash<int>, std::equal_to<>>(1, {}, {}),
             dispatch::CallRef(new dispatch::TypedCall<Bind, Letters>({&server, reply})));
    core.run_ready();
  };
  run(1ms, Result::done());
  run(1ms + 1ns, Result::done());
  run(16'384ms, Result::done());
  run(16'385ms, Result::done());
  run(7ms, Result::retry());

  using Counts = std::array<std::uint64_t, 16>;
  const std::vector<detail::CallReading> times = core.read();
  ASSERT_EQ(times.size(), 1U);
  EXPECT_EQ(times[0].type, "bind");
  EXPECT_EQ(times[0].successes.counts, (Counts{1, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 1}));
  EXPECT_EQ(times[0].errors.counts, (Counts{0, 0, 0, 1}));
  EXPECT_NEAR(times[0].successes.sum.count(), 32.771, 1e-6);
  EXPECT_NEAR(times[0].errors.sum.count(), 0.007, 1e-9);
  EXPECT_EQ(core.controller().stats().runs, 5U);
}

}  // namespace
}  // namespace reconq::test
