// Gets credentials from an exec plugin.
#pragma once

#include <stop_token>
#include <string>

#include "base/ticks.hpp"
#include "kube/config/config.hpp"
#include "kube/config/credential.hpp"

namespace reconq::detail::kube {

/// Kills the plugin once it has run for `limit`, or `stop` fires. A failure throws
/// std::runtime_error, which quotes nothing that the plugin wrote or was given.
Credential run_plugin(const PluginConfig& plugin, const std::string& authority, Nanos limit,
                      const std::stop_token& stop);

}  // namespace reconq::detail::kube
