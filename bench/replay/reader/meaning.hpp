// Kubernetes' rules: what a record stands for, given its fields.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "reader/json_fields.hpp"

namespace reconq::replay {

struct Meaning {
  enum class Kind : std::uint8_t { event, bookmark, list, invalid };

  Kind kind = Kind::invalid;
  /// An event's key, or why the record is invalid.
  std::string text{};
  /// Whether this is about what a watch event wraps.
  bool wrapped = false;
};

/// Whether a record of this kind, which is empty if unknown, could be a list or a watch event.
[[nodiscard]] bool may_be_list(std::string_view kind) noexcept;
[[nodiscard]] bool may_be_watch_event(std::string_view kind) noexcept;

/// `has_named_items` says that the record's items array held Kubernetes objects.
[[nodiscard]] Meaning meaning_of(const RecordFields& record, bool has_named_items);

}  // namespace reconq::replay
