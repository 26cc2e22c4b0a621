#include "index/key_errors.hpp"

#include <array>
#include <new>

#include "index/intern.hpp"

namespace reconq::detail {

KeyErrors::KeyErrors(RecordStore& keys, std::uint64_t seed)
    : index(keys.slabs(), {.kind = KeyKind::bytes}, seed, 0), keys_(keys) {
  keys.set_before_free([this](Record key) { put(key, 0); });
}

std::string_view KeyErrors::get(IndexClient& client, Record key) const noexcept {
  const Atomic<Handle>* word = keys_.slabs().side_word(key.handle());
  if (word == nullptr) return {};
  for (;;) {  // Repeats when the error was replaced.
    const Handle text = word->load(std::memory_order_seq_cst);
    if (text == 0) return {};
    client.hazards.record.protect(text);
    if (word->load(std::memory_order_seq_cst) != text) continue;
    const KeyRef bytes = index.records.key_of(index.records.at(text));
    return {static_cast<const char*>(bytes.data), bytes.number};
  }
}

[[gnu::noinline]] bool KeyErrors::set(IndexClient& client, Record key,
                                      std::string_view text) noexcept {
  if (get(client, key) == text) return false;
  if (text.empty() || !client.cache.make_side_word(key.handle())) return put(key, 0);
  keys_.enable_before_free();
  try {
    return put(key, intern(index, client, text, [](Record) { return KeyState::idle(false); }));
  } catch (const std::bad_alloc&) {
    return put(key, 0);
  }
}

bool KeyErrors::copy(IndexClient& client, Record from, Record to) noexcept {
  // Interning moves the hazard pointer, so it needs a copy of the text.
  std::array<char, max_error_size> bytes;
  const std::string_view text(bytes.data(), get(client, from).copy(bytes.data(), bytes.size()));
  set(client, to, text);
  return get(client, to) == text;
}

bool KeyErrors::put(Record key, Handle text) const noexcept {
  Atomic<Handle>* word = keys_.slabs().side_word(key.handle());
  if (word == nullptr || (text == 0 && word->load(std::memory_order_seq_cst) == 0)) return false;
  const Handle old = word->exchange(text, std::memory_order_seq_cst);
  if (old != 0) index.records.count_reference(old, -1);
  return old != 0;
}

}  // namespace reconq::detail
