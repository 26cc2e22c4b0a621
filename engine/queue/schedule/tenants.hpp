// The tenants that have keys in line or runs in flight, found by name. One thread at a time, under
// a Guard, except where a call says otherwise.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/linked_list.hpp"
#include "index/index.hpp"
#include "index/plan_store.hpp"
#include "queue/schedule/id_line.hpp"
#include "queue/schedule/rota.hpp"

namespace reconq::detail {

struct Tenant;

/// One tenant's ready keys of one priority. Unless it is empty or passed over, it is in that
/// priority's round.
struct TenantLine : Links<TenantLine> {
  TenantLine(Tenant& owner, Priority level) noexcept : tenant(owner), priority(level) {}

  Tenant& tenant;
  IdLine ids;
  Priority priority;
  bool in_round = false;
  /// Its turn came and it did not run, because of the tenant's cap.
  bool passed_over = false;
};

/// One run that counts against a tenant's cap.
struct Permit {
  Tenant* tenant = nullptr;  ///< Null if it is not in use.
  Permit* next_ended = nullptr;
  Priority priority = Priority::normal;
};

struct Tenant : Links<Tenant> {
  Tenant() noexcept
      : lines{TenantLine(*this, Priority::low), TenantLine(*this, Priority::normal),
              TenantLine(*this, Priority::high)} {}

  [[nodiscard]] PrioritySet waiting() const noexcept {
    PrioritySet set;
    for (const TenantLine& line : lines) set = set.with(line.priority, !line.ids.empty());
    return set;
  }

  KeyId name = 0;
  std::size_t running = 0;  ///< Kept only under a cap for tenants, and not for nobody.
  Rota rota;
  Permit permit;  ///< So that one run at a time needs no memory.
  ByPriority<TenantLine> lines;
};

class Tenants {
 public:
  explicit Tenants(const KeyStore& names) noexcept : names_(names), index_(names, 0) {
    all_.push_front(nobody_);
  }

  /// Has the keys with no tenant, and is never dropped.
  [[nodiscard]] Tenant& nobody() noexcept { return nobody_; }
  /// The newest. Each links to the next older one.
  [[nodiscard]] Tenant* first() const noexcept { return all_.front(); }

  /// Null if it is new and there is no memory.
  Tenant* find_or_make(Guard& guard, const TenantName& name) noexcept;
  void drop(Guard& guard, Tenant& tenant) noexcept;

  /// Whether so many have been dropped since this last said so that sweep() is worth its time.
  bool take_sweep(bool thorough) noexcept;
  /// As Index::sweep. It may overlap any call.
  bool sweep(Guard& guard, Index::Cursor& cursor) noexcept { return index_.sweep(guard, cursor); }

 private:
  Tenant* look_up(Guard& guard, KeyRef key, std::uint32_t hash) noexcept;

  const KeyStore& names_;
  Index index_;  // A name's word is its tenant's address. It grows in steps of bounded size.
  Tenant nobody_;
  LinkedList<Tenant> all_;
  std::uint64_t version_ = 1;  // A memo is good until any tenant is dropped.
  std::int64_t count_ = 0;
  std::int64_t dropped_ = 0;
};

}  // namespace reconq::detail
