// Reads the cluster and the user that a kubeconfig's context names. Both throw ConfigError.
#pragma once

#include "kube/config/config.hpp"
#include "kube/config/setting.hpp"

namespace reconq::detail::kube {

ClusterConfig read_cluster(const Setting& cluster);
/// A plugin may be told about `cluster`, which gave `server`.
UserConfig read_user(const Setting& user, const Setting& cluster, const ClusterConfig& server);

}  // namespace reconq::detail::kube
