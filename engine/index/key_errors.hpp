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
  /// False if there is no memory.
  bool copy(IndexClient& client, Record from, Record to) noexcept;

  Index index;

 private:
  bool put(Record key, Handle text) const noexcept;

  RecordStore& keys_;
};

}  // namespace reconq::detail
