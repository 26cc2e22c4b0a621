// The private parts of reconq::kube's public classes.
#pragma once

#include <string_view>

#include <reconq/kube/client.hpp>
#include <reconq/kube/object.hpp>

namespace reconq::detail::kube {

// The public names, which `kube::` would not find from in here.
using namespace reconq::kube;  // NOLINT(google-build-using-namespace)

/// LogRecord::source, for what the client itself logs.
inline constexpr std::string_view kLogSource = "kube client";

struct Access {
  static Transport& transport(const Client& client) noexcept { return *client.transport_; }
  static OwnWrites& own_writes(const Client& client) noexcept { return *client.own_writes_; }

  static Json json_at(const char* packed) noexcept { return Json(packed); }
  static const char* packed(Json json) noexcept { return json.at_; }

  static Object object_of(std::string_view packed) {
    Object object;
    object.bytes_.assign(packed.begin(), packed.end());
    return object;
  }
};

}  // namespace reconq::detail::kube
