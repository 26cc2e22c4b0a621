#include <reconq/detail/log.hpp>
#include <reconq/kube/error.hpp>

#include "kube/access.hpp"

namespace reconq::kube {

Result Error::result() const noexcept {
  // A Result carries no cause, so the key would otherwise retry in silence.
  const bool routine = status_ == 409 || kind_ == Kind::cancelled;
  if (!routine) detail::log(LogLevel::warning, detail::kube::kLogSource, "", what());
  return Result::retry().not_before(retry_after());
}

}  // namespace reconq::kube
