// Rewrites JSON that the API server accepts, and that simdjson refuses. It is the slow path.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace reconq::detail::kube {

enum class Repair : std::uint8_t {
  /// An integer of over 64 bits becomes a real. Go writes a float such as 1e20 that way.
  integers,
  /// Also repairs what the server passes through in a raw field. As in Go, each byte that is not
  /// UTF-8 and each lone surrogate becomes U+FFFD. A number beyond a double becomes the largest
  /// one.
  all,
};

struct RepairedJson {
  std::string text;
  std::size_t depth = 0;  ///< The nesting depth of the deepest container.
};

/// It leaves all other checks to the parser.
RepairedJson repair_json(std::string_view text, Repair repair);

}  // namespace reconq::detail::kube
