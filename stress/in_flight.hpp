// Counts the runs in flight against the caps and the async limit.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>

#include <reconq/add_options.hpp>

#include "common.hpp"
#include "plan.hpp"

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
  static constexpr std::size_t kNoLimit = std::numeric_limits<std::size_t>::max();

  /// With no limit it does not count, which keeps its fences out of the rounds that can do without.
  struct Count {
    std::size_t limit = kNoLimit;
    std::atomic<std::size_t> runs{0};

    void enter(const char* name) {
      if (limit != kNoLimit && runs.fetch_add(1, std::memory_order_relaxed) >= limit) {
        fail("more runs are in flight than " + std::string(name) + " of " + std::to_string(limit));
      }
    }
    void leave() {
      if (limit != kNoLimit) runs.fetch_sub(1, std::memory_order_relaxed);
    }
  };

  std::array<Count, 3> priorities_;
  std::array<Count, kTenants.size()> tenants_;
  Count async_;
};

}  // namespace reconq::stress
