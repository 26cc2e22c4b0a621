// Turns parsed JSON into Objects. One thread uses a Packer at a time.
#pragma once

#include <simdjson.h>

#include <cstddef>
#include <string>
#include <string_view>

#include "kube/access.hpp"
#include "kube/packed_writer.hpp"

namespace reconq::detail::kube {

/// Of an Object. Code that reads one may recurse this far.
inline constexpr std::size_t kMaxDepth = 1000;

/// What the items of a list leave out.
struct TypeMeta {
  std::string api_version;
  std::string kind;
};

class Packer {
 public:
  /// Throws std::invalid_argument with the cause alone, such as "it is nested over 1000 levels
  /// deep". The result is valid until the next call. `padded` promises that SIMDJSON_PADDING more
  /// bytes may be read, and spares a copy.
  simdjson::dom::element parse(std::string_view text, bool padded = false);

  /// Throws likewise. Each field of `type` that is not empty is added if the object lacks it.
  Object pack(simdjson::dom::element object, const TypeMeta& type = {});

 private:
  simdjson::dom::parser parser_;
  packed::Writer out_;
};

}  // namespace reconq::detail::kube
