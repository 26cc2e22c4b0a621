// Tracks how long another replica's Lease has gone unchanged, on this host's clock. The times in
// the Lease are not used, since hosts' clocks differ.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <string_view>

#include "kube/lease/lease_api.hpp"
#include "kube/lease/term.hpp"
#include "kube/resource_version.hpp"

namespace reconq::detail::kube {

class ObservedLease {
 public:
  /// `now` must be read after the reply. `lease` is null if there is none. One that was deleted
  /// while held must run out like any other, since its holder may not know yet.
  void note(const Object* lease, Moment now, LeaseClock::duration usual) {
    if (lease != nullptr ? exists_ && is_last(*lease) : !exists_) return;
    exists_ = lease != nullptr;
    if (exists_) {
      const std::string_view version = lease->resource_version();
      if (version == last_.resource_version() ||
          is_older_version(version, last_.resource_version())) {
        settles_ = std::max(settles_, now + std::max(lasts_, usual));
      }
      last_ = *lease;
    }
    // A bucket's Lease that was recreated, and has not been held since, says nothing about the old
    // holder.
    if (lease != nullptr && !(*lease)["spec"].members().empty()) {
      const std::int64_t seconds = (*lease)["spec"]["leaseDurationSeconds"].integer().value_or(0);
      lasts_ =
          seconds > 0 ? std::chrono::seconds(std::min<std::int64_t>(seconds, INT32_MAX)) : usual;
      if (holder_of(*lease).empty()) lasts_ = {};
    }
    restart(now);
  }

  void restart(Moment now) noexcept { expires_ = now + lasts_; }

  /// Whether the Lease is released or has expired. Read `asked` before sending the request, since
  /// the Lease is only known to have been unchanged until then.
  [[nodiscard]] bool free(Moment asked) const noexcept {
    return settled(asked) && (lasts_ == LeaseClock::duration() || asked >= expires_);
  }

  /// False for one lease duration after an etcd restore has rolled the Lease back. The holder from
  /// before the restore may not know yet, and the restored Lease does not name it.
  [[nodiscard]] bool settled(Moment asked) const noexcept { return asked >= settles_; }

 private:
  // Comparing resource versions is not enough, since a restored etcd reuses them.
  [[nodiscard]] bool is_last(const Object& lease) const {
    return lease.resource_version() == last_.resource_version() && lease["spec"] == last_["spec"];
  }

  Object last_;  // The last version that was seen to exist.
  bool exists_ = false;
  LeaseClock::duration lasts_{};
  Moment expires_{};
  Moment settles_ = Moment::min();
};

}  // namespace reconq::detail::kube
