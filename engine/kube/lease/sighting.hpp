// How long another's Lease has gone unchanged. Hosts' clocks differ, so its own times are not used.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <string>

#include "kube/lease/lease_api.hpp"
#include "kube/lease/term.hpp"

namespace reconq::detail::kube {

class Sighting {
 public:
  /// `now` must be read after the reply. `lease` is null if there is none. One that was deleted
  /// while held must run out like any other, since its holder may not know yet.
  void note(const Object* lease, Moment now, LeaseClock::duration usual) {
    const std::string_view version = lease != nullptr ? lease->resource_version() : "";
    if (version == version_) return;
    version_ = version;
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
    return lasts_ == LeaseClock::duration() || asked >= expires_;
  }

 private:
  std::string version_;
  LeaseClock::duration lasts_{};
  Moment expires_{};
};

}  // namespace reconq::detail::kube
