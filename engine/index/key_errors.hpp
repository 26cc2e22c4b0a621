// The last error of each key, with equal texts stored once. Lock-free, and any thread may call it.
//
// A key's record has no room for an error, so that keys which never fail pay nothing. The slabs
// keep a word beside the record instead, which holds a counted reference to the text. Whoever swaps
// a reference out of that word takes it off the count. The word is seq_cst, for the hazard
// pointers.
//
// The text counts only while the key's state has_error(), so set it before the swap that says so.
// The caller must protect the key's record.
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
  /// An empty text clears the error, as does a lack of memory. Returns whether it let go of one.
  bool set(IndexClient& client, Record key, std::string_view text) noexcept;
  /// False if there is no memory, or if `from` has no text.
  bool copy(IndexClient& client, Record from, Record to) noexcept;

  /// For a key whose state has just lost its error. Returns whether it let go of one.
  [[nodiscard]] bool forget(Record key) const noexcept;

  /// Housekeeping calls this, and then move_down() for each live key, to empty the chunks that a
  /// few texts hold. A text's record cannot move, so it is interned again, under a new last byte.
  void begin_moving() noexcept { generation_.fetch_add(1, std::memory_order_relaxed); }
  void move_down(IndexClient& client, Record key) noexcept;

  Index index;

 private:
  /// The key's text, under the hazard pointer, or 0.
  Handle protect(IndexClient& client, Record key) const noexcept;
  /// Counts a reference. 0 if there is no memory.
  Handle acquire(IndexClient& client, std::string_view text) noexcept;
  [[nodiscard]] std::string_view text_of(Handle text) const noexcept;
  bool put(Record key, Handle text) const noexcept;

  RecordStore& keys_;
  Atomic<std::uint8_t> generation_{0};  // Relaxed: any value will do.
};

}  // namespace reconq::detail
