#include "informer/user_code.hpp"

namespace reconq::detail::cache {

std::string message_of(const std::exception_ptr& exception) {
  if (!exception) return "no exception";
  try {
    std::rethrow_exception(exception);
  } catch (const std::exception& error) {
    return error.what();
  } catch (...) {
    return "an exception that is not a std::exception";
  }
}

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
