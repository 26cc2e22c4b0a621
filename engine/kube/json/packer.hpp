// Turns parsed JSON into Objects. One thread uses a Packer at a time.
#pragma once

#include <simdjson.h>

#include <cstddef>
#include <stdexcept>
#include <string>
#include <string_view>

#include "kube/access.hpp"
#include "kube/json/json_repair.hpp"
#include "kube/json/packed_writer.hpp"

namespace reconq::detail::kube {

/// The deepest nesting that an Object may have. The API server takes 10,000 levels, and adds a few
/// in managedFields. No code that reads an Object may recurse this far.
inline constexpr std::size_t kMaxDepth = 20'000;

class TooDeep : public std::invalid_argument {
 public:
  TooDeep()
      : std::invalid_argument("it is nested over " + std::to_string(kMaxDepth) + " levels deep") {}
};

struct ParseOptions {
  /// Promises that SIMDJSON_PADDING more bytes may be read, and spares a copy.
  bool padded = false;
  /// The levels around the object, which do not count toward kMaxDepth.
  std::size_t envelope_depth = 0;
  Repair repair = Repair::all;
};

/// The apiVersion and kind, which the items of a list leave out.
struct TypeMeta {
  std::string api_version;
  std::string kind;
};

class Packer {
 public:
  /// Throws std::invalid_argument with only the cause, such as "it is not valid JSON". The result
  /// is valid until the next call.
  simdjson::dom::element parse(std::string_view text, const ParseOptions& options = {});

  /// Throws as parse() does. Each field of `type` that is not empty is added if the object lacks
  /// it.
  Object pack(simdjson::dom::element object, const TypeMeta& type = {});

 private:
  simdjson::dom::element parse_repaired(std::string_view text, const ParseOptions& options);

  simdjson::dom::parser parser_;           // With simdjson's own limit, of about 1,000 levels.
  simdjson::dom::parser repaired_parser_;  // Made anew for each text that the first refuses.
  packed::Writer out_;
};

}  // namespace reconq::detail::kube
