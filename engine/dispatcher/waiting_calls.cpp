#include "dispatcher/waiting_calls.hpp"

#include <cstddef>
#include <utility>

#include "dispatcher/call_types.hpp"

namespace reconq::detail::dispatch {

Comparison compare(const Entry& entry, const CallType& type) noexcept {
  const auto comparable = [&](const StoredCall& call) {
    return call.type == &type || (call.type->relevance && type.relevance);
  };
  StoredCall* last = entry.executing.get();
  StoredCall* newest = last != nullptr && comparable(*last) ? last : nullptr;
  std::size_t comparable_waiting = 0;
  for (StoredCall* call = entry.waiting.get(); call != nullptr; call = call->pending.next.get()) {
    last = call;
    if (!comparable(*call)) continue;
    newest = call;
    ++comparable_waiting;
  }
  if (newest == nullptr) return {};
  return {.less_relevant = type.relevance < newest->type->relevance,
          .replaces = newest == last || comparable_waiting >= 2 ? newest : nullptr};
}

CallRef& link_to(Entry& entry, const StoredCall* call) noexcept {
  CallRef* link = &entry.waiting;
  while (*link && link->get() != call) link = &(*link)->pending.next;
  return *link;
}

void put_waiting(CallRef& link, CallRef call) noexcept {
  call->type->pending.raise();
  call->pending.next = std::move(link);
  link = std::move(call);
}

CallRef take_waiting(CallRef& link) noexcept {
  CallRef call = std::move(link);
  if (!call) return nullptr;
  call->type->pending.lower();
  link = std::move(call->pending.next);
  return call;
}

CallRef take_waiting_through(Entry& entry, const StoredCall* last) noexcept {
  CallRef taken;
  for (CallRef* end = &taken; entry.waiting; end = &(*end)->pending.next) {
    *end = take_waiting(entry.waiting);
    if (end->get() == last) break;
  }
  return taken;
}

}  // namespace reconq::detail::dispatch
