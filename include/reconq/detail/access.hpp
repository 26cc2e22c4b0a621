// The private parts of public classes that reconq's other components need.
#pragma once

namespace reconq::detail {

struct Access {
  /// Of a Queue, a Controller or a Dispatcher.
  static const auto& core(const auto& subject) noexcept { return subject.core_; }
};

}  // namespace reconq::detail
