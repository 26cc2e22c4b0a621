// The step from ready to running, which every kind of get takes. Lock-free.
#pragma once

#include <cstdint>

#include "index/index_client.hpp"
#include "ready/ready_lanes.hpp"

namespace reconq::detail {

/// What one thread needs to push and to take keys.
struct SchedulerClient {
  SchedulerClient(SlabCache& cache, IndexClient& tenant_index, ReadyLanes& lanes,
                  std::uint32_t thread) noexcept
      : slabs(cache), tenants(tenant_index), cursor(lanes, thread) {}

  SlabCache& slabs;
  IndexClient& tenants;
  ReadyLanes::Cursor cursor;
  std::uint8_t collisions = 0;  // A score of recent contention on FairQueue's lock.
};

enum class Take : std::uint8_t {
  started,
  nothing,  ///< No key can start now.
  again,    ///< The call has skipped as many stale entries as it may, and there are more.
};

class Starter {
 public:
  Starter(AddressMap addresses, bool drop_delay) noexcept
      : addresses_(addresses), drop_delay_(drop_delay) {}

  /// Fast path of start(). Returns false if the entry is stale, the key's state is not
  /// Usual::ready, or another call changed it first. It needs no hazard pointer, since a ready key
  /// is never evicted.
  [[gnu::always_inline]] bool try_start(Entry entry, Change& change) const noexcept {
    const Record record(addresses_, entry.record);
    const KeyState state = record.load();
    return state.is(KeyState::Usual::ready) &&
           start_from(state.known_as(KeyState::Usual::ready), entry, record, change);
  }

  /// False only if the entry is stale.
  [[gnu::always_inline]] bool start(Entry entry, Change& change) const noexcept {
    const Record record(addresses_, entry.record);
    while (!start_from(record.load(), entry, record, change)) {  // Repeats when an add came first.
      if (!change.before.ready_with(entry.ticket)) return false;
    }
    return true;
  }

  /// Starts the first key that `front()` gives, and takes one off `budget` for each stale entry.
  [[gnu::always_inline]] Take start_first(auto front, auto pop, std::uint32_t& budget,
                                          Change& change) const noexcept {
    for (; budget != 0; --budget) {
      const Lane::Front first = front();
      if (!first) return Take::nothing;
      const bool started = start(first.entry, change);
      pop(first);
      if (started) [[likely]] {
        return Take::started;
      }
    }
    return Take::again;
  }

  /// Tries one CAS from `before`. Fails unless `before` is ready with the entry's ticket, and is
  /// still the key's state.
  [[gnu::always_inline]] bool start_from(KeyState before, Entry entry, Record record,
                                         Change& change) const noexcept {
    change = {record, before, before.started(drop_delay_)};
    return before.ready_with(entry.ticket) && record.replace(before, change.after);
  }

 private:
  AddressMap addresses_;
  bool drop_delay_;
};

}  // namespace reconq::detail
