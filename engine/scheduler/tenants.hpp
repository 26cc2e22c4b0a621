// The tenants, found by name. Lock-free, and any thread may call it.
//
// A tenant is an interned name, and each key's record that has it holds a reference. A key's record
// never changes tenant: a key that comes back under another one gets a new record.
#pragma once

#include <cstdint>
#include <string_view>

#include "base/by_priority.hpp"
#include "index/index.hpp"
#include "ready/lane.hpp"
#include "scheduler/weighted_round_robin.hpp"

namespace reconq::detail {

/// One tenant's ready keys of one priority.
struct TenantQueue {
  Lane keys;
  /// Its place in the round of tenants. FairQueue states the protocol.
  Atomic<std::uint64_t> turn{0};
};

struct Tenant {
  ByPriority<TenantQueue> queues;
  /// Kept only under a cap for tenants. RunLimiter states the protocol.
  Atomic<std::uint64_t> running{0};

  // Only the holder of FairQueue's lock may use the fields below.
  WeightedRoundRobin round_robin;
  /// The priorities that missed a turn because the tenant was at its cap.
  PrioritySet passed_over;
};

class Tenants {
 public:
  Tenants(LaneContext& lanes, std::uint64_t seed);

  /// Returns the tenant of this name, and adds a reference to it. A new tenant's `turn` words start
  /// at `first_ticket`. Throws std::bad_alloc.
  Handle acquire(IndexClient& client, std::string_view name, std::uint32_t first_ticket);

  /// The caller of at() or name_of() must hold a reference, or protect a key's record that does.
  [[nodiscard]] Tenant& at(Handle tenant) const noexcept {
    return index.records.at(tenant).field<Tenant>(Record::kHeaderBytes);
  }
  [[nodiscard]] std::string_view name_of(Handle tenant) const noexcept {
    const Record record = index.records.at(tenant);
    return {reinterpret_cast<const char*>(record.bytes_at(Record::kHeaderBytes + sizeof(Tenant))),
            record.number()};
  }

  /// Accepts any record's handle, however old. Returns null unless it is a tenant now. The tenant
  /// then stays valid until the client's next call.
  [[nodiscard]] Tenant* protect(IndexClient& client, Handle handle) const noexcept {
    client.hazards.record.protect(handle);
    const KeyState state = index.records.at(handle).load();
    return state.is_tenant() && !state.unpublished() ? &at(handle) : nullptr;
  }

  Index index;
};

}  // namespace reconq::detail
