#include "informer/user_code.hpp"

namespace reconq::detail::cache {

void UserCode::report(Error error) noexcept {
  errors_[static_cast<std::size_t>(error.origin)].add();
  if (!on_error_) return;
  if (error.name.empty()) error.name = name_;
  const Inside inside(*this);
  try {
    on_error_(error);
  } catch (...) {  // NOLINT(bugprone-empty-catch): there is nobody left to tell.
  }
}

}  // namespace reconq::detail::cache
