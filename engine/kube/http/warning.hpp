// The Warning header, in which the server tells of an unknown field or a deprecated API.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace reconq::detail::kube {

/// The texts in one header's value, such as `299 - "unknown field \"spec.size\""`. Codes other than
/// 299 are a cache's, and are left out. So is whatever follows a malformed warning.
std::vector<std::string> warnings_in(std::string_view header);

}  // namespace reconq::detail::kube
