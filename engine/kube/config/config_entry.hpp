// Reads the cluster and the user that a kubeconfig's context names. Both throw ConfigError.
#pragma once

#include "kube/config/config.hpp"
#include "kube/config/kubeconfig_node.hpp"

namespace reconq::detail::kube {

ClusterConfig read_cluster(const KubeconfigNode& cluster);
/// `cluster` is the entry that `server` was read from. Both are needed to describe the cluster to
/// an exec plugin.
UserConfig read_user(const KubeconfigNode& user, const KubeconfigNode& cluster,
                     const ClusterConfig& server);

}  // namespace reconq::detail::kube
