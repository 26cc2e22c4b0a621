// An index can keep one copy of each string, as it does for tenants' names and for errors.
// Lock-free.
//
// A string's state holds its reference count. Once RecordStore::count_reference() takes that to
// zero, the index may drop the string like an idle key.
#pragma once

#include <string_view>
#include <utility>

#include "index/index.hpp"

namespace reconq::detail {

/// Returns the string's record, with one more reference counted. `prepare(record)` fills in the
/// fields of a new one, and returns its state. Throws std::bad_alloc.
Handle intern(Index& index, IndexClient& client, std::string_view text, auto prepare) {
  const KeyRef key{text.data(), text.size()};
  const std::uint32_t hash = index.records.hash<KeyKind::bytes>(key);
  NewRecord fresh(index.records);
  // Both return 0 if another call changed the record or the index first.
  const auto if_found = [](Record record, KeyState state) {
    const bool counted = record.replace(state, state.published().with_link(state.link() + 1));
    return counted ? record.handle() : Handle{0};
  };
  const auto if_absent = [&](Index::Vacancy vacancy) {
    if (!fresh.record) {
      client.recycle();
      fresh.record = index.records.make<KeyKind::bytes>(client.cache, key, false);
      fresh.record.store(prepare(fresh.record).with_link(1).as_unpublished());
    }
    if (!index.insert(client, vacancy, hash, fresh.record)) return Handle{0};
    const Record record = std::exchange(fresh.record, {});
    for (KeyState state = record.load(); !record.replace(state, state.published());) {
      state = record.load();
    }
    return record.handle();
  };
  Handle found = 0;
  while (found == 0) found = index.search<KeyKind::bytes>(client, key, hash, if_found, if_absent);
  return found;
}

}  // namespace reconq::detail
