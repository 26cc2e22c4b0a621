// A dispatcher's record of one object, and the typed half of finding it by its key.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <type_traits>

#include <reconq/detail/key_traits.hpp>
#include <reconq/detail/log.hpp>
#include <reconq/detail/stored_call.hpp>

namespace reconq::detail::dispatch {

/// An object's key in the controller. The high half is the hash of the user's key.
using RunId = std::uint64_t;

/// Its shard's mutex owns every field but the count. The controller owes it a run, or is in one,
/// exactly while it has a call or keeps its run.
struct Entry {
  [[nodiscard]] bool has_call() const noexcept { return executing || waiting; }

  Entry* next = nullptr;
  /// Renewed whenever it needs a new run, so that a run left over finds nothing.
  RunId id = 0;
  /// The call in flight, as later adds and syncs see it.
  CallRef executing{};
  /// The first of the calls that wait, which are linked in the order of their adds.
  CallRef waiting{};
  /// The table has one, and so has each thread that may have to log the key.
  std::atomic<std::uint32_t> references{1};
  bool backs_off : 1 = false;   // Its last attempt failed, and the next has yet to begin.
  bool superseded : 1 = false;  // A newer call replaces the one in flight, which is not retried.
  bool held : 1 = false;        // A thread is in merge or sync for it, and keeps it in the table.
  bool awaited : 1 = false;     // Others wait for their turn, and keep it there too.
  bool ran : 1 = false;         // A call was in flight at some time since the hold began.
  bool keeps_run : 1 = false;   // Its last call failed during the hold, and the delay is pending.
};

/// What can be done with an entry only by code that knows the type of its key.
struct EntryType {
  void (*release)(Entry*) noexcept;
  std::string (*key_text)(const Entry&) noexcept;
};

template <class Key>
struct KeyedEntry : Entry {
  explicit KeyedEntry(KeyView<Key> view) : key(view) {}

  static EntryType type() noexcept {
    return {.release =
                [](Entry* entry) noexcept {
                  // acq_rel: the last to let go sees all that the others did.
                  if (entry->references.fetch_sub(1, std::memory_order_acq_rel) != 1) return;
                  delete static_cast<KeyedEntry*>(entry);
                },
            .key_text =
                [](const Entry& entry) noexcept {
                  return detail::key_text(static_cast<const KeyedEntry&>(entry).key);
                }};
  }

  const Key key;
};

/// A key that a caller has named.
class KeyProbe {
 public:
  KeyProbe() = default;
  KeyProbe(const KeyProbe&) = delete;
  KeyProbe& operator=(const KeyProbe&) = delete;
  virtual ~KeyProbe() = default;

  [[nodiscard]] virtual std::uint64_t hash(std::uint64_t seed) const = 0;
  [[nodiscard]] virtual bool matches(const Entry& entry) const = 0;
  [[nodiscard]] virtual Entry* new_entry() const = 0;
  [[nodiscard]] virtual std::string text() const noexcept = 0;
};

std::uint64_t hash_bytes(std::string_view bytes, std::uint64_t seed) noexcept;
std::uint64_t hash_number(std::uint64_t number, std::uint64_t seed) noexcept;

template <class Key, class Hash, class Equal>
class TypedProbe final : public KeyProbe {
  static_assert(!std::is_same_v<Key, std::string_view>,
                "the dispatcher keeps its keys: use std::string, whose calls take a string_view");

 public:
  TypedProbe(KeyView<Key> key, const Hasher<Key, Hash>& hash, const Equal& equal) noexcept
      : key_(key), hash_(hash), equal_(equal) {}

  [[nodiscard]] std::uint64_t hash(std::uint64_t seed) const override {
    if constexpr (kIsString<Key> && std::is_same_v<Hash, std::hash<Key>>) {
      return hash_bytes(key_, seed);
    } else {
      return hash_number(hash_key<Key>(hash_, key_), seed);
    }
  }

  [[nodiscard]] bool matches(const Entry& entry) const override {
    return same_key<Key>(equal_, static_cast<const KeyedEntry<Key>&>(entry).key, key_);
  }

  [[nodiscard]] Entry* new_entry() const override { return new KeyedEntry<Key>(key_); }
  [[nodiscard]] std::string text() const noexcept override { return key_text(key_); }

 private:
  KeyView<Key> key_;
  const Hasher<Key, Hash>& hash_;
  const Equal& equal_;
};

}  // namespace reconq::detail::dispatch
