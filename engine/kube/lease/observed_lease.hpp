// How long another's Lease has gone unchanged. Hosts' clocks differ, so its own times are not used.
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
    // A bucket that was made again, and has never been held since, says nothing of the old holder.
    if (lease != nullptr && !(*lease)["spec"].members().empty()) {
      const std::int64_t seconds = (*lease)["spec"]["leaseDurationSeconds"].integer().value_or(0);
      lasts_ =
          seconds > 0 ? std::chrono::seconds(std::min<std::int64_t>(seconds, INT32_MAX)) : usual;
      if (holder_of(*lease).empty()) lasts_ = {};
    }
    restart(now);
  }

  void restart(Moment now) noexcept { expires_ = now + lasts_; }

  /// `asked` must be read before the request, for the Lease to have lasted unchanged until then.
  [[nodiscard]] bool free(Moment asked) const noexcept {
    return settled(asked) && (lasts_ == LeaseClock::duration() || asked >= expires_);
  }

  /// False for the time of a lease after a restore of etcd has set it back. Whoever held it just
  /// before may not know yet, and what it says now does not name them.
  [[nodiscard]] bool settled(Moment asked) const noexcept { return asked >= settles_; }

 private:
  // The version alone will not do, since a restored etcd gives the same ones out again.
  [[nodiscard]] bool is_last(const Object& lease) const {
    return lease.resource_version() == last_.resource_version() && lease["spec"] == last_["spec"];
  }

  Object last_;  // The last that existed.
  bool exists_ = false;
  LeaseClock::duration lasts_{};
  Moment expires_{};
  Moment settles_ = Moment::min();
};

}  // namespace reconq::detail::kube
