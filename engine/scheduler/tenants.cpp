#include "scheduler/tenants.hpp"

#include <new>

#include "index/intern.hpp"

namespace reconq::detail {

Tenants::Tenants(LaneContext& lanes, std::uint64_t seed)
    : index(lanes.slabs, {.kind = KeyKind::bytes}, seed, 0) {
  index.records.add_field(sizeof(Tenant));
  index.records.set_before_free([this, &lanes](Record record) {
    for (TenantQueue& queue : at(record.handle()).queues) queue.keys.clear(lanes);
  });
  index.records.enable_before_free();
}

[[gnu::noinline]] Handle Tenants::acquire(IndexClient& client, std::string_view name,
                                          std::uint32_t first_ticket) {
  return intern(index, client, name, [&](Record record) {
    // Relaxed: the store of the state publishes it.
    for (TenantQueue& queue : (::new (&at(record.handle())) Tenant)->queues) {
      queue.turn.store(join_halves(first_ticket, 0), std::memory_order_relaxed);
    }
    return KeyState::of_tenant();
  });
}

}  // namespace reconq::detail
