#include "index/key_errors.hpp"

#include <array>
#include <new>

#include "index/intern.hpp"

namespace reconq::detail {

KeyErrors::KeyErrors(RecordStore& keys, std::uint64_t seed)
    : index(keys.slabs(), {.kind = KeyKind::bytes}, seed, 0), keys_(keys) {
  keys.set_before_free([this](Record key) { put(key, 0); });
}

Handle KeyErrors::protect(IndexClient& client, Record key) const noexcept {
  const Atomic<Handle>* word = keys_.slabs().side_word<Handle>(key.handle());
  if (word == nullptr) return 0;
  for (;;) {  // Repeats when the error was replaced.
    const Handle text = word->load(std::memory_order_seq_cst);
    if (text == 0) return 0;
    client.hazards.record.protect(text);
    if (word->load(std::memory_order_seq_cst) == text) return text;
  }
}

std::string_view KeyErrors::text_of(Handle text) const noexcept {
  if (text == 0) return {};
  const KeyRef bytes = index.records.key_of(index.records.at(text));
  return {static_cast<const char*>(bytes.data), bytes.number - 1};
}

Handle KeyErrors::acquire(IndexClient& client, std::string_view text) noexcept {
  std::array<char, max_error_size + 1> bytes;
  const std::size_t size = text.copy(bytes.data(), max_error_size);
  bytes[size] = static_cast<char>(generation_.load(std::memory_order_relaxed));
  try {
    return intern(index, client, {bytes.data(), size + 1},
                  [](Record) { return KeyState::idle(false); });
  } catch (const std::bad_alloc&) {
    return 0;
  }
}

std::string_view KeyErrors::get(IndexClient& client, Record key) const noexcept {
  return text_of(protect(client, key));
}

[[gnu::noinline]] bool KeyErrors::set(IndexClient& client, Record key,
                                      std::string_view text) noexcept {
  if (get(client, key) == text) return false;
  if (text.empty() || !client.cache.make_side_word<Handle>(key.handle())) return put(key, 0);
  keys_.enable_before_free();
  return put(key, acquire(client, text));
}

bool KeyErrors::copy(IndexClient& client, Record from, Record to) noexcept {
  const std::string_view text = get(client, from);
  if (text.empty()) return false;
  const Handle shared =
      client.cache.make_side_word<Handle>(to.handle()) ? acquire(client, text) : 0;
  put(to, shared);
  return shared != 0;
}

bool KeyErrors::forget(Record key) const noexcept {
  Atomic<Handle>* word = keys_.slabs().side_word<Handle>(key.handle());
  const Handle old = word == nullptr ? 0 : word->exchange(0, std::memory_order_seq_cst);
  if (old == 0) return false;
  // A run that is ending may rely on this text for a CAS that it has yet to make. If so, put it
  // back.
  const KeyState state = key.load_whole();
  Handle none = 0;
  if ((state.running() || state.has_error()) &&
      word->compare_exchange_strong(none, old, std::memory_order_seq_cst,
                                    std::memory_order_seq_cst)) {
    return false;
  }
  index.records.count_reference(old, -1);
  return true;
}

void KeyErrors::move_down(IndexClient& client, Record key) noexcept {
  const Handle old = protect(client, key);
  if (old == 0 || !keys_.slabs().is_sparse(old)) return;
  // Interning reuses the hazard pointer, so hold a reference to the old text. Otherwise its handle
  // could belong to another text by the time of the CAS.
  const Record record = index.records.at(old);
  const KeyState state = record.load();
  if (!state.in_index() || !record.replace(state, state.with_link(state.link() + 1))) return;
  Handle unused = acquire(client, text_of(old));
  Handle expected = old;
  if (unused != 0 && keys_.slabs()
                         .side_word<Handle>(key.handle())
                         ->compare_exchange_strong(expected, unused, std::memory_order_seq_cst,
                                                   std::memory_order_seq_cst)) {
    unused = old;
  }
  if (unused != 0) index.records.count_reference(unused, -1);
  index.records.count_reference(old, -1);
}

bool KeyErrors::put(Record key, Handle text) const noexcept {
  Atomic<Handle>* word = keys_.slabs().side_word<Handle>(key.handle());
  if (word == nullptr || (text == 0 && word->load(std::memory_order_seq_cst) == 0)) return false;
  const Handle old = word->exchange(text, std::memory_order_seq_cst);
  if (old != 0) index.records.count_reference(old, -1);
  return old != 0;
}

}  // namespace reconq::detail
