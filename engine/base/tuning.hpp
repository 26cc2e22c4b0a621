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

/// Threads past this many share one seat, under a lock.
inline constexpr std::uint32_t kMaxThreads = 32768;

// Slabs.
inline constexpr unsigned kChunkBits = pick(16U, 13U);
/// Free chunks that a busy queue keeps resident.
inline constexpr std::size_t kWarmChunks = pick(16U, 1U);

// Index. Segment sizes are log2 of bytes.
inline constexpr unsigned kRootBits = pick(8U, 1U);
inline constexpr unsigned kBranchBits = pick(4U, 2U);
/// Segments this deep grow in place of splitting, which keeps hash bits for the slot.
inline constexpr unsigned kMaxDirectoryBits = pick(20U, 19U);
inline constexpr unsigned kMinSegmentBits = pick(8U, 7U);
/// Under churn, a segment at the root grows to this size however few keys survive.
inline constexpr unsigned kChurnSegmentBits = pick(11U, 7U);
inline constexpr unsigned kMaxSegmentBits = pick(13U, 9U);
/// The lines of a probe that a short cut looks at.
inline constexpr std::size_t kScanLines = pick(4U, 2U);

// Lanes, in 8-byte entries.
inline constexpr std::uint32_t kBlockEntries = pick(256U, 4U);
inline constexpr std::uint32_t kPieceEntries = pick(8192U, 32U);
/// A piece is replaced after this many pushes, so that its counts never wrap.
inline constexpr std::uint32_t kPieceLifetime = pick(1U << 30U, 256U);
/// Different stamps that a piece can hold.
inline constexpr std::uint32_t kMarks = pick(256U, 8U);
/// The pushes to one lane that start a new era.
inline constexpr std::uint32_t kEraEntries = pick(64U, 4U);
/// The most that a consumer takes from a lane before it looks for the oldest lane again.
inline constexpr std::uint32_t kLaneQuota = pick(32U, 2U);
/// Looks at empty lanes after which a consumer withdraws them. Withdrawing a lane, and announcing
/// it again, write a line that all threads share.
inline constexpr std::uint32_t kEmptyLooks = pick(32768U, 256U);
/// The same, where a consumer chooses among priorities and finds one empty each time.
inline constexpr std::uint32_t kDrainedLooks = pick(1024U, 8U);
/// How far ahead in its lane a consumer prefetches.
inline constexpr std::uint32_t kLookAhead = pick(16U, 2U);
/// Cancelled entries are compacted once they outnumber the ready ones by this many.
inline constexpr std::int64_t kCancelledSlack = pick(64, 2);
/// Entries that one cancel compacts, and cancels between checks for the need.
inline constexpr std::uint32_t kCompactStep = pick(16U, 4U);

// Scheduling.
/// Records that a thread gathers before it retires them.
inline constexpr std::uint32_t kDeadRecords = pick(256U, 3U);
/// Sets of four in a thread's cache of tenants' names, and the holds that it takes on one at a
/// time.
inline constexpr std::size_t kNameSets = pick(1024U, 1U);
inline constexpr std::uint16_t kHoldsAtOnce = pick<std::uint16_t>(16384, 3);
/// Ids in one piece of a tenant's line, which then takes 128 bytes.
inline constexpr std::size_t kLineChunkIds = pick(14U, 2U);
/// Arrivals that are sorted by tenant together, so that their cache misses overlap.
inline constexpr std::size_t kFilingBatch = pick(64U, 3U);
/// The most arrivals of one priority that a get sorts, if some key can start.
inline constexpr std::size_t kFiledPerGet = 131072;
/// How often it does that while caps hold back all that it finds.
inline constexpr std::size_t kFilingsPerGet = 16;
/// The most chunks that a get sifts in search of a key that can start.
inline constexpr std::size_t kSiftedPerGet = 4096;
/// How long a get stays away from the scheduler's lock when that is saturated.
inline constexpr Nanos kLockNap = 200'000;

/// A consumer that is woken sooner than this yields before it next sleeps.
inline constexpr Nanos kBriefSleep = 50'000;
/// Yields that one brief sleep earns. On a busy core each may last a time slice, and so find a key
/// however slowly they come.
inline constexpr std::uint8_t kYieldsPerSleep = 8;

// Housekeeping.
/// Timers that one turn files, and that it fires.
inline constexpr std::size_t kTimersPerTurn = pick(4096U, 8U);
/// Void timers, and idle keys, that a busy queue tolerates however few keys are live.
inline constexpr std::int64_t kGarbageSlack = pick(4096, 4);
/// A walk that frees garbage visits all that is `live`, so it waits for garbage in proportion.
constexpr std::int64_t tolerated_garbage(std::int64_t live, bool thorough) noexcept {
  return thorough ? live / 8 : live / 2 + kGarbageSlack;
}
inline constexpr Nanos kTidyPeriod = pick<Nanos>(250'000'000, 2'000'000);
/// While allocation fails, repairs are this far apart.
inline constexpr Nanos kRepairPeriod = 10'000'000;

}  // namespace reconq::detail::tuning
