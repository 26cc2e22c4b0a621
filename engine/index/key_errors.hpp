// The last error of each key, with equal texts stored once. Lock-free, and any thread may call it.
//
// A key's record has no room for an error, so that keys which never fail pay nothing. Instead, the
// slabs keep a "side word" for the record, which holds a counted reference to the text. The thread
// that swaps a reference out of that word decrements the count. The word is seq_cst, as the hazard
// pointers require.
//
// The text is valid only while the key's state has_error(), so set it before the CAS that sets that
// bit. The caller must protect the key's record.
#pragma once

#include <cstdint>
#include <string_view>

#include "index/index.hpp"

namespace reconq::detail {

class KeyErrors {
 public:
  KeyErrors(RecordStore& keys, std::uint64_t seed);

  /// Valid until the client's next call.
  [[nodiscard]] std::string_view get(IndexClient& client, Record key) const noexcept;
  /// Sets the key's error. An empty text or a lack of memory clears it. Returns whether an old text
  /// was released.
  bool set(IndexClient& client, Record key, std::string_view text) noexcept;
  /// False if there is no memory, or if `from` has no text.
  bool copy(IndexClient& client, Record from, Record to) noexcept;

  /// Call after the key's state has lost its error. Returns whether a text was released.
  [[nodiscard]] bool forget(Record key) const noexcept;

  /// Housekeeping calls this, and then move_down() for each live key, to empty chunks that only a
  /// few texts keep in use. A text's record cannot move, so the text is interned again with a new
  /// generation number as its last byte.
  void begin_moving() noexcept { generation_.fetch_add(1, std::memory_order_relaxed); }
  void move_down(IndexClient& client, Record key) noexcept;

  Index index;

 private:
  /// The key's text, under the hazard pointer, or 0.
  Handle protect(IndexClient& client, Record key) const noexcept;
  /// Interns the text and adds a reference to it. Returns 0 if there is no memory.
  Handle acquire(IndexClient& client, std::string_view text) noexcept;
  [[nodiscard]] std::string_view text_of(Handle text) const noexcept;
  bool put(Record key, Handle text) const noexcept;

  RecordStore& keys_;
  Atomic<std::uint8_t> generation_{0};  // Relaxed: any value will do.
};

}  // namespace reconq::detail
