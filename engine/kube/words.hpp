// The field names and values that Kubernetes objects have in common. Any thread may call these.
#pragma once

#include <string_view>

namespace reconq::detail::kube {

inline constexpr unsigned kNoWord = ~0U;

/// Below 2^15, or kNoWord. Each word is also known with the "f:" that it has in managedFields.
unsigned number_of_word(std::string_view text) noexcept;

/// The text lasts as long as the process.
std::string_view word_numbered(unsigned number) noexcept;

}  // namespace reconq::detail::kube
