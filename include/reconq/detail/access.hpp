// The private parts of public classes that reconq's other components need.
#pragma once

namespace reconq::detail {

struct Access {
  /// Of a Queue or a Controller.
  static const auto& core(const auto& subject) noexcept { return subject.core_; }
};

}  // namespace reconq::detail
