#include "queue/schedule/tenants.hpp"

#include <bit>
#include <new>

namespace reconq::detail {

Tenant* Tenants::find_or_make(Guard& guard, const TenantName& name) noexcept {
  if (name.text.empty()) return &nobody_;
  if (name.memo != nullptr && name.memo->version == version_) [[likely]] {
    return static_cast<Tenant*>(name.memo->tenant);
  }
  Tenant* tenant = look_up(guard, {name.text.data(), name.text.size()}, name.hash);
  if (name.memo != nullptr && tenant != nullptr) *name.memo = {tenant, version_};
  return tenant;
}

[[gnu::noinline]] Tenant* Tenants::look_up(Guard& guard, KeyRef key, std::uint32_t hash) noexcept {
  KeyProbe probe(names_, key, hash);
  if (const KeyState word = index_.read(guard, probe); word != KeyState()) {
    return std::bit_cast<Tenant*>(word.bits());
  }

  void* memory = guard.allocate(sizeof(Tenant));
  if (memory == nullptr) return nullptr;
  auto* tenant = ::new (memory) Tenant;
  try {
    const auto address = [tenant](KeyState) {
      return KeyState(std::bit_cast<std::uint64_t>(tenant));
    };
    tenant->name = index_.upsert(guard, probe, address).id;
  } catch (const std::bad_alloc&) {
    guard.free(memory, sizeof(Tenant));
    ++dropped_;  // The index may have made room for it.
    return nullptr;
  }
  all_.push_front(*tenant);
  ++count_;
  return tenant;
}

[[gnu::noinline]] void Tenants::drop(Guard& guard, Tenant& tenant) noexcept {
  index_.update(guard, IdProbe(tenant.name), [](KeyState) { return KeyState(); });
  all_.erase(tenant);
  guard.free(&tenant, sizeof(Tenant));
  --count_;
  ++dropped_;
  ++version_;
}

bool Tenants::take_sweep(bool thorough) noexcept {
  const bool due = dropped_ > tuning::tolerated_garbage(count_, thorough);
  if (due) dropped_ = 0;
  return due;
}

}  // namespace reconq::detail
