// Merges a client's own writes with what a source lists and watches. One thread at a time uses it.
//
// A write goes into the store at once, ahead of the watch. Until the watch has caught up with it,
// the older events of that key are skipped, so the store never goes back. The reply to a delete has
// no resource version, so there it is the events of the deleted UID that are skipped.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "kube/watch/feeder.hpp"

namespace reconq::detail::kube {

/// What one source should have under a key, after a write.
struct OwnWrite {
  enum class Kind : std::uint8_t {
    present,
    absent,             ///< It does not match the selectors, or does not exist.
    present_if_stored,  ///< It is not known whether it matches.
    deleted,            ///< The object with this identity is gone, as of no known version.
  };

  Kind kind = Kind::present;
  std::string key;
  std::uint64_t version = 0;
  /// If it is deleted, its final state or nothing.
  std::optional<Object> object{};
  std::size_t identity = kNoIdentity;
};

class WriteMerger {
 public:
  explicit WriteMerger(Receiver& receiver) noexcept : feeder(receiver), receiver_(receiver) {}

  /// False for the delete of an object that the source has not seen. The store, the list or the
  /// watch may then hold an earlier object of that name, so the caller must ask the server about
  /// the key.
  bool apply(const OwnWrite& write);
  /// An event of the watch, which may be a bookmark.
  void apply(WatchEvent&& event);

  /// Returns whether the list must be a current one, so that it has every write so far.
  bool begin_list();
  void drop_list() noexcept;
  void end_list(std::string_view version);

  /// The deletes for which no version is known by which the watch will have passed them.
  [[nodiscard]] std::size_t undated_deletes() const noexcept { return undated_.size(); }
  /// These two go before and after asking the server for its current version.
  void begin_dating_deletes() {
    dating_.merge(undated_);
    undated_.clear();
  }
  void date_deletes(std::string_view version);

  Feeder feeder;

 private:
  struct Ahead {
    std::uint64_t version = 0;
    bool present = false;
  };

  [[nodiscard]] bool is_deleted(const Object& object) const;
  [[nodiscard]] bool is_outdated(const WatchEvent& event, std::uint64_t version) const;
  /// Whether the key should have an object, where it had `before` at `position`. Nothing if the
  /// write is outdated.
  std::optional<bool> note_ahead(const OwnWrite& write, const Receiver::Stored& before,
                                 std::uint64_t position);
  /// Whether the deleted object is `before`, or the one whose transform has failed.
  bool note_delete(const OwnWrite& write, const Receiver::Stored& before);
  bool apply_delete(const OwnWrite& write);
  void apply_to_list(const OwnWrite& write, std::uint64_t list_version);
  void forget_passed();

  Receiver& receiver_;
  std::optional<std::uint64_t> position_;  // Of the watch. Nothing before the first list.
  std::unordered_map<std::string, Ahead> ahead_;
  std::multimap<std::uint64_t, std::string> ahead_by_version_;
  std::optional<std::vector<OwnWrite>> during_list_;  // Nothing while there is no list.

  // The identities of deleted objects. The watch is past those in `dated_` once it is at `date_`.
  std::unordered_set<std::size_t> undated_;
  std::unordered_set<std::size_t> dating_;
  std::unordered_set<std::size_t> dated_;
  std::uint64_t date_ = 0;

  // A ring of the identities in the watch's last deletes, since those often outrun the reply.
  std::array<std::size_t, 256> watched_deletes_{};
  std::size_t watched_delete_count_ = 0;
};

}  // namespace reconq::detail::kube
