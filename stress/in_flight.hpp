// Counts the runs in flight against the caps and the async limit.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include <reconq/add_options.hpp>

#include "plan.hpp"
#include "run_limit.hpp"

namespace reconq::stress {

inline constexpr std::array<std::string_view, 6> kTenants{
    "", "a", "b", "kube-system", "a tenant whose name is too long to be stored inline", "c"};

/// The line that a key waits in.
struct Label {
  Priority priority = Priority::normal;
  std::uint8_t tenant = 0;  // In kTenants.
};

/// A run is counted from after its start to before its end, so no count is above the library's.
class InFlight {
 public:
  explicit InFlight(const Plan& plan) {
    const RunCaps& caps = plan.options.queue.max_running;
    priorities_[0].limit = caps.low;
    priorities_[1].limit = caps.normal;
    priorities_[2].limit = caps.high;
    for (std::size_t i = 1; i < tenants_.size(); ++i) tenants_[i].limit = caps.tenant;
    if (plan.async) async_.limit = plan.options.max_async_runs.value_or(1'024);
  }

  /// `label` is empty for a key whose priority and tenant depend on how calls interleave.
  void enter(const std::optional<Label>& label) {
    async_.enter("max_async_runs");
    if (!label) return;
    priorities_.at(static_cast<std::size_t>(label->priority)).enter("a priority's cap");
    tenants_.at(label->tenant).enter("a tenant's cap");
  }

  void leave(const std::optional<Label>& label) {
    async_.leave();
    if (!label) return;
    priorities_.at(static_cast<std::size_t>(label->priority)).leave();
    tenants_.at(label->tenant).leave();
  }

 private:
  std::array<RunLimit, 3> priorities_;
  std::array<RunLimit, kTenants.size()> tenants_;
  RunLimit async_;
};

}  // namespace reconq::stress
