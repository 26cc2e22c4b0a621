// Gets credentials from an exec plugin.
#pragma once

#include <stdexcept>

#include "kube/config.hpp"
#include "kube/login.hpp"
#include "kube/patience.hpp"

namespace reconq::detail::kube {

/// The cause alone, which quotes nothing that the plugin wrote.
class PluginFailure : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Throws PluginFailure, or the Error for a request that is cancelled or late.
Login run_plugin(const PluginConfig& plugin, const Patience& patience);

}  // namespace reconq::detail::kube
