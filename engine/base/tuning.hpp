// The engine's sizes. RECONQ_TINY shrinks them, so that rare paths run all the time in tests.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/ticks.hpp"

namespace reconq::detail::tuning {

template <class T>
constexpr T pick([[maybe_unused]] T normal, [[maybe_unused]] T tiny) noexcept {
#ifdef RECONQ_TINY
  return tiny;
#else
  return normal;
#endif
}

/// Threads beyond this number share one context, and take turns to use it.
inline constexpr std::uint32_t kMaxThreads = 32768;

// Memory.
inline constexpr unsigned kChunkBits = pick(16U, 13U);
/// The base-2 logarithm of the chunks in a region. A region is 2 MiB, like a huge page.
inline constexpr unsigned kRegionChunkBits = pick(5U, 6U);
/// Free chunks that a busy queue keeps resident.
inline constexpr std::size_t kWarmChunks = pick(16U, 1U);
/// How many bytes a thread retires before it scans the hazard pointers, which interrupts the other
/// threads.
inline constexpr std::size_t kRetiredBytes = pick(128U * 1024, 1U);
/// One in this many reusable records goes back to the slabs instead of being reused.
inline constexpr std::uint32_t kRecycledPerFree = pick(16U, 3U);
/// The most retired bytes that a thread keeps for reuse. A larger batch is freed at once.
inline constexpr std::size_t kRecyclableBytes = pick(256U * 1024, 256U);
/// How many threads' hazard pointers one call reads.
inline constexpr std::size_t kHazardsPerStep = pick(128U, 2U);
/// The most records and segments that one call frees. It is more than one rebuild retires.
inline constexpr std::size_t kFreedPerStep = pick(2048U, 32U);

// The index.
/// A segment splits when it outgrows this many cache lines, its header included.
inline constexpr std::uint32_t kSegmentLines = pick(64U, 4U);
/// The slots in use in each line.
inline constexpr std::size_t kLineSlots = pick(8U, 2U);
/// An insert that has passed this many full lines asks whether the segment is crowded.
inline constexpr std::uint32_t kLongProbe = pick(4U, 1U);
/// One in this many inserts past a full line looks for idle keys, which costs it a cache miss.
inline constexpr std::uint32_t kInsertsPerIdleCheck = pick(4U, 1U);
/// A queue that holds less than this keeps its idle keys' records until housekeeping drops them.
inline constexpr std::size_t kSmallQueueBytes = pick(2U << 20U, 0U);
/// The keys that one step of a walk visits.
inline constexpr std::size_t kWalkBatch = pick(512U, 4U);

// Lanes.
/// The number of lanes for each priority. A thread's number picks its lane.
inline constexpr std::uint32_t kLanes = pick(8U, 2U);
/// The largest block, which holds 62 entries. docs/guarantees.md bounds overtaking by two blocks.
inline constexpr std::size_t kBlockBytes = pick(512U, 64U);
/// Tickets that a thread takes at a time.
inline constexpr std::uint32_t kTicketsAtOnce = pick(1024U, 8U);
/// A consumer withdraws empty lanes after finding one this many times. Withdrawing a lane and
/// announcing it again both write a cache line that all threads share.
inline constexpr std::uint32_t kEmptyLooks = pick(2048U, 16U);
/// How far ahead in its lane a consumer prefetches.
inline constexpr std::uint32_t kLookAhead = pick(12U, 1U);
/// One block of a lane is compacted each time that this many of its entries have gone stale.
inline constexpr std::uint32_t kStalePerCompaction = pick(8U, 1U);
/// The stale entries of one priority that one try_get skips.
inline constexpr std::uint32_t kSkippedPerGet = 4096;
/// About the most tenants that one reading of the oldest ready key looks at.
inline constexpr std::size_t kSampledTenants = 2200;

// Consumers.
/// How long a get sleeps when FairQueue's lock is heavily contended.
inline constexpr Nanos kLockNap = 200'000;
/// A consumer that is woken sooner than this yields before it next sleeps.
inline constexpr Nanos kBriefSleep = 50'000;
/// How many times a consumer yields instead of sleeping, after one brief sleep. It is limited
/// because on a busy core a yield may last a time slice, and so find a key however slowly keys
/// come.
inline constexpr std::uint8_t kYieldsPerSleep = 8;

// Housekeeping.
/// The number of timers in one block of a thread's inbox.
inline constexpr std::size_t kInboxBlockTimers = pick(64U, 4U);
/// How many timers one Timers::turn() inserts, and how many it fires at each priority.
inline constexpr std::size_t kTimersPerTurn = pick(4096U, 8U);
/// The same limit within a poll, which must keep to a time budget.
inline constexpr std::size_t kTimersPerPollTurn = pick(256U, 8U);
/// Stale timers, and idle keys, that a busy queue tolerates however few keys are live.
inline constexpr std::int64_t kGarbageSlack = pick(4096, 4);
/// Freeing garbage means visiting all `live` keys, so it waits until the garbage is proportional to
/// them.
constexpr std::int64_t tolerated_garbage(std::int64_t live, bool thorough) noexcept {
  return thorough ? live / 8 : live / 2 + kGarbageSlack;
}
/// Records are moved together once their chunks' unused bytes exceed both this and the used bytes.
inline constexpr std::size_t kToleratedGaps = pick(1U << 20U, 0U);
inline constexpr Nanos kSweepPeriod = pick<Nanos>(250'000'000, 2'000'000);
/// How long one run_ready spends on giving memory back.
inline constexpr Nanos kSweepSlice = 1'000'000;
/// What the first touch of a huge page may take, as on a virtual machine whose host must back it.
inline constexpr Nanos kHugePageFault = 5'000'000;
/// A timer that is posted while the housekeeper is awake enters its wheel within this time.
inline constexpr Nanos kTimerLookPeriod = 1'000'000;
/// While allocation fails, repairs are this far apart.
inline constexpr Nanos kRepairPeriod = 10'000'000;

}  // namespace reconq::detail::tuning
