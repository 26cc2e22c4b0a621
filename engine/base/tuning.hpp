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

/// Threads past this many take turns at one context.
inline constexpr std::uint32_t kMaxThreads = 32768;

// Memory.
inline constexpr unsigned kChunkBits = pick(16U, 13U);
/// A region, which is 2 MiB like a huge page, has two to this power of chunks.
inline constexpr unsigned kRegionChunkBits = pick(5U, 6U);
/// Free chunks that a busy queue keeps resident.
inline constexpr std::size_t kWarmChunks = pick(16U, 1U);
/// What a thread retires before it looks for hazard pointers, which interrupts the other threads.
inline constexpr std::size_t kRetiredBytes = pick(128U * 1024, 1U);
/// Of this many records that an add could use again, one goes back to the slabs.
inline constexpr std::uint32_t kRecycledPerFree = pick(16U, 3U);
/// The most retired bytes that a thread keeps for reuse. A larger batch is freed at once.
inline constexpr std::size_t kRecyclableBytes = pick(256U * 1024, 256U);
/// The threads whose hazard pointers one call reads.
inline constexpr std::size_t kHazardsPerStep = pick(128U, 2U);
/// The records and segments that one call frees: more than one rebuild retires.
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
/// For each priority. Threads share them by their numbers.
inline constexpr std::uint32_t kLanes = pick(8U, 2U);
/// The largest block, which holds 62 entries. docs/guarantees.md bounds overtaking by two blocks.
inline constexpr std::size_t kBlockBytes = pick(512U, 64U);
/// Tickets that a thread takes at a time.
inline constexpr std::uint32_t kTicketsAtOnce = pick(1024U, 8U);
/// Looks at empty lanes after which a consumer withdraws them. Withdrawing a lane, and announcing
/// it again, write a line that all threads share.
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
/// How long a get stays away from the tenants' lock when that is saturated.
inline constexpr Nanos kLockNap = 200'000;
/// A consumer that is woken sooner than this yields before it next sleeps.
inline constexpr Nanos kBriefSleep = 50'000;
/// Yields that one brief sleep earns. On a busy core each may last a time slice, and so find a key
/// however slowly they come.
inline constexpr std::uint8_t kYieldsPerSleep = 8;

// Housekeeping.
/// In one block of a thread's timer inbox.
inline constexpr std::size_t kInboxBlockTimers = pick(64U, 4U);
/// Timers that one turn files, and that it fires at each priority.
inline constexpr std::size_t kTimersPerTurn = pick(4096U, 8U);
/// The same, for a poll, which has a budget to keep.
inline constexpr std::size_t kTimersPerPollTurn = pick(256U, 8U);
/// Stale timers, and idle keys, that a busy queue tolerates however few keys are live.
inline constexpr std::int64_t kGarbageSlack = pick(4096, 4);
/// A walk that frees garbage visits all that is `live`, so it waits for garbage in proportion.
constexpr std::int64_t tolerated_garbage(std::int64_t live, bool thorough) noexcept {
  return thorough ? live / 8 : live / 2 + kGarbageSlack;
}
/// Records are moved together once this much of their chunks is unused, and more than is used.
inline constexpr std::size_t kToleratedGaps = pick(1U << 20U, 0U);
inline constexpr Nanos kSweepPeriod = pick<Nanos>(250'000'000, 2'000'000);
/// How long one run_ready spends on giving memory back.
inline constexpr Nanos kSweepSlice = 1'000'000;
/// What the first touch of a huge page may take, as on a virtual machine whose host must back it.
inline constexpr Nanos kHugePageFault = 5'000'000;
/// A timer that is posted while the housekeeper is awake is filed within this time.
inline constexpr Nanos kTimerLookPeriod = 1'000'000;
/// While allocation fails, repairs are this far apart.
inline constexpr Nanos kRepairPeriod = 10'000'000;

}  // namespace reconq::detail::tuning
