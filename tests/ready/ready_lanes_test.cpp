#include "ready/ready_lanes.hpp"

#include <gtest/gtest.h>

#include <array>
#include <cstdint>
#include <set>

#include "support/hold.hpp"

namespace reconq::detail {
namespace {

struct TestLanes {
  void push(std::uint32_t ticket) {
    ReadyLanes::Cursor producer(lanes, Tickets::lane_of(ticket));
    lanes.push(producer, cache, Priority::normal, {2, ticket});
  }

  /// The ticket of the next entry, or 0.
  std::uint32_t take(ReadyLanes::Cursor& cursor) {
    const Lane::Front front = lanes.front(cursor, Priority::normal, {});
    if (front) ReadyLanes::pop(cursor, Priority::normal, front);
    return front ? front.entry.ticket : 0;
  }

  void look_until_lanes_are_withdrawn(ReadyLanes::Cursor& cursor) {
    for (std::uint32_t looks = 0; looks < tuning::kEmptyLooks; ++looks) {
      static_cast<void>(lanes.front(cursor, Priority::normal, {}));
    }
  }

  SlabAllocator slabs;
  SlabCache cache{slabs};
  LaneContext context{slabs};
  ReadyLanes lanes{context};
};

TEST(ReadyLanes, AnEmptyLaneIsWithdrawnAndAnnouncedAgain) {
  TestLanes ready;
  ReadyLanes::Cursor cursor(ready.lanes, 0);
  for (std::uint32_t ticket = 1; ticket < 5; ++ticket) {
    ready.push(ticket);
    EXPECT_EQ(ready.lanes.priorities(), PrioritySet().with(Priority::normal));
    EXPECT_EQ(ready.take(cursor), ticket);
    ready.look_until_lanes_are_withdrawn(cursor);
    EXPECT_TRUE(ready.lanes.priorities().empty());
  }
}

TEST(ReadyLanes, AWithdrawalHeldAtAnyStepHidesNoPush) {
  bool more = true;
  for (std::uint64_t step = 0; more; ++step) {
    TestLanes ready;
    ReadyLanes::Cursor held(ready.lanes, 0);
    ready.push(1);
    ready.take(held);
    const auto is_visible = [&] {
      ReadyLanes::Cursor fresh(ready.lanes, 1);
      return !ready.lanes.priorities().empty() && ready.lanes.front(fresh, Priority::normal, {});
    };
    more = hold_at(
        step, [&] { ready.look_until_lanes_are_withdrawn(held); },
        [&] {
          ready.push(1 + tuning::kLanes);
          EXPECT_TRUE(is_visible()) << step;
        });
    EXPECT_TRUE(is_visible()) << step;
  }
}

TEST(Tickets, AreNeverZeroOrRepeatedAndNameTheirThreadsLane) {
  TicketCounter counter{0U - 4 * tuning::kTicketsAtOnce * tuning::kLanes};  // It is about to wrap.
  std::array threads{Tickets(counter, 0), Tickets(counter, 1), Tickets(counter, 2)};
  std::set<std::uint32_t> seen{0};
  for (std::uint32_t turn = 0; turn < 1'000; ++turn) {
    if (turn % 100 == 0) threads[turn % 3].discard();
    const std::uint32_t ticket = threads[turn % 3].next();
    ASSERT_TRUE(seen.insert(ticket).second) << ticket;
    ASSERT_EQ(Tickets::lane_of(ticket), turn % 3 % tuning::kLanes);
  }
}

}  // namespace
}  // namespace reconq::detail
