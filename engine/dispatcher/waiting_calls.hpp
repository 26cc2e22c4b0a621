// The calls that wait for one object, and which of them a new call replaces. Every function needs
// the shard's mutex, and none runs the user's code.
//
// Two calls are comparable if they have the same type, or if the relevance table names both types.
// A new call always goes last, so calls execute in the order of their adds. It replaces the newest
// comparable call if that is the object's last, or if two comparable calls wait already. So the
// list has at most two calls of each type, besides one that is back for a retry. The first of the
// two is never moved behind another type, so a steady stream of adds starves no type.
#pragma once

#include <reconq/detail/object_entry.hpp>

namespace reconq::detail::dispatch {

struct Comparison {
  /// The table ranks the new call below the newest comparable one.
  bool less_relevant = false;
  /// The call that the new one replaces, which may be in flight. Null if there is none.
  StoredCall* replaces = nullptr;
};

[[nodiscard]] Comparison compare(const Entry& entry, const CallType& type) noexcept;

/// The link that holds `call`. For a call that does not wait, it is the empty link at the end.
[[nodiscard]] CallRef& link_to(Entry& entry, const StoredCall* call) noexcept;

/// Puts `call` before the call that `link` holds, if there is one.
void put_waiting(CallRef& link, CallRef call) noexcept;
/// Takes out the call that `link` holds. Null for an empty link.
[[nodiscard]] CallRef take_waiting(CallRef& link) noexcept;
/// Takes out the calls from the first up to and including `last`, still linked. Null takes all.
[[nodiscard]] CallRef take_waiting_through(Entry& entry, const StoredCall* last) noexcept;

}  // namespace reconq::detail::dispatch
