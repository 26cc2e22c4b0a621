#pragma once

#include <reconq/kube/object.hpp>

namespace reconq::test {

/// Lets one expression look into a temporary.
inline const kube::Object& held(const kube::Object& object) {
  return object;  // NOLINT(bugprone-return-const-ref-from-parameter)
}

}  // namespace reconq::test
