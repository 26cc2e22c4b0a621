#include "scheduler/tenants.hpp"

#include <new>
#include <utility>

namespace reconq::detail {

Tenants::Tenants(LaneContext& lanes, std::uint64_t seed)
    : index(lanes.slabs, {.kind = KeyKind::bytes}, seed, 0) {
  index.records.add_field(sizeof(Tenant));
  index.records.before_free([this, &lanes](Record record) {
    for (TenantQueue& queue : at(record.handle()).queues) queue.keys.clear(lanes);
  });
}

[[gnu::noinline]] Handle Tenants::acquire(IndexClient& client, std::string_view name,
                                          std::uint32_t first_ticket) {
  const KeyRef key{name.data(), name.size()};
  const std::uint32_t hash = index.records.hash<KeyKind::bytes>(key);
  NewRecord fresh(index.records);
  // Both give 0 if another call changed the tenant, or the index.
  const auto if_found = [](Record record, KeyState state) {
    const bool counted = record.replace(state, state.published().with_link(state.link() + 1));
    return counted ? record.handle() : Handle{0};
  };
  const auto if_absent = [&](Index::Vacancy vacancy) {
    if (!fresh.record) {
      fresh.record = index.records.make<KeyKind::bytes>(client.cache, key, false);
      // Relaxed: the store of the state publishes it.
      for (TenantQueue& queue : (::new (&at(fresh.record.handle())) Tenant)->queues) {
        queue.turn.store(join_halves(first_ticket, 0), std::memory_order_relaxed);
      }
      fresh.record.store(KeyState::of_tenant().with_link(1).as_unpublished());
    }
    if (!index.insert(client, vacancy, hash, fresh.record)) return Handle{0};
    const Record record = std::exchange(fresh.record, {});
    for (KeyState state = record.load(); !record.replace(state, state.published());) {
      state = record.load();
    }
    return record.handle();
  };
  Handle tenant = 0;
  while (tenant == 0) tenant = index.search<KeyKind::bytes>(client, key, hash, if_found, if_absent);
  return tenant;
}

}  // namespace reconq::detail
