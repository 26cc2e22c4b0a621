// Reads the cluster and the user that a kubeconfig's context names. Both throw ConfigError.
#pragma once

#include "kube/config/config.hpp"
#include "kube/config/kubeconfig_node.hpp"

namespace reconq::detail::kube {

ClusterConfig read_cluster(const KubeconfigNode& cluster);
/// A plugin may be told about `cluster`, which gave `server`.
UserConfig read_user(const KubeconfigNode& user, const KubeconfigNode& cluster,
                     const ClusterConfig& server);

}  // namespace reconq::detail::kube
