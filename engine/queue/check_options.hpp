// Each check throws std::invalid_argument that names the field.
#pragma once

#include <reconq/add_options.hpp>
#include <reconq/key_info.hpp>
#include <reconq/queue_options.hpp>

#include "base/require.hpp"

namespace reconq::detail {

void check(const QueueOptions& options);
void check(const KeyInfo& info);

inline void check(const AddOptions& options) {
  require(options.priority <= Priority::high, "AddOptions::priority must be low, normal or high");
  require(options.tenant.size() <= max_tenant_size,
          "AddOptions::tenant must be at most 1024 bytes");
  require(options.deadline <= Deadline::latest,
          "AddOptions::deadline must be earliest, replace or latest");
}

}  // namespace reconq::detail
