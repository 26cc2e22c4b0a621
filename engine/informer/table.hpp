// The objects of one snapshot and the changes since, with their indexes. It takes no lock: const
// calls may overlap each other and advance(), and all other calls need exclusive access.
//
// A Scan lists the objects as they were when it began, though the table changes between its steps.
// Before the writer changes, moves or removes an entry that a scan has yet to reach, it hands that
// entry to the scan itself, and stamps it so that the scan passes over it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <reconq/detail/informer_core.hpp>

#include "base/try_lock.hpp"
#include "informer/key_table.hpp"

namespace reconq::detail::cache {

struct Bucket;

/// An entry's place in a bucket. Only the writer reads it.
struct Link {
  Bucket* bucket = nullptr;
  std::uint32_t position = 0;
  std::uint32_t count = 0;  ///< How many links the entry has. They are sorted by bucket.
};
using Links = std::unique_ptr<Link[]>;

struct Entry {
  static constexpr unsigned kStampBits = 56;

  void set_stamp(std::uint64_t epoch) noexcept { stamp = epoch & ((1ULL << kStampBits) - 1); }

  Erased object;
  Links links;
  std::uint64_t stamp : kStampBits = 0;  ///< The table's epoch when it last changed or moved.
  TryLock object_lock;                   ///< For SharedStore.
  std::uint32_t position = 0;
  std::uint32_t key_size = 0;
};
static_assert(sizeof(Entry) == 40);

/// A removed member is replaced by the last one, so a member only ever moves to a lower position.
using Members = std::vector<Entry*>;

/// The entries under one value of an index. It is never empty.
struct Bucket {
  Members members;
  KeyTable<Bucket>* home = nullptr;
  Hash hash = 0;
  std::uint32_t key_size = 0;
};

struct Index {
  std::string name;
  KeyTable<Bucket> buckets{nullptr};
};

struct Scan {
  Collector& out;
  const Bucket* bucket;  ///< Null for all entries. It may be gone once `owed` is 0.
  std::size_t unreached = 0;
  std::size_t owed = 0;
  std::uint64_t epoch = 0;
  std::exception_ptr error{};  ///< What `out` threw, if anything.
};

class Table {
 public:
  using Owned = KeyTable<Entry>::Owned;

  /// An index over every entry, which is not yet part of the table.
  struct Draft {
    std::unique_ptr<Index> index;
    /// Each entry's new links, by position. Null if its links do not change.
    std::vector<Links> links;
  };

  explicit Table(const KeyOps* ops) noexcept : entries_(ops) {}
  Table(const Table&) = delete;
  Table& operator=(const Table&) = delete;
  ~Table() { entries_.free_in_order(all_); }

  [[nodiscard]] const Members& all() const noexcept { return all_; }
  [[nodiscard]] const KeyTable<Entry>& entries() const noexcept { return entries_; }
  /// Null if there is no such index.
  [[nodiscard]] const Index* index(std::string_view name) const noexcept;

  /// These three have no effect if they throw, and destroy no key or object.
  Entry& insert(Owned& entry, Hash hash, const IndexValues& values);
  /// Leaves the old object in `object`. It may overlap a find in entries().
  void update(Entry& entry, Erased& object, const IndexValues& values);
  Owned extract(Entry& entry, Hash hash) noexcept;

  /// A blank is a snapshot's entry with no object, which stands for the version that is stored.
  void note_blank() noexcept { has_blanks_ = true; }
  /// Gives each blank the object that `stored` has for its key, and removes those that get none.
  void fill_blanks(const Table& stored);

  /// Updates the indexes so that the entry is listed under exactly `values`.
  void refile(Entry& entry, const IndexValues& values);

  /// An index is added in three steps, with no change in between. Only publish() needs readers
  /// locked out.
  [[nodiscard]] Draft draft_index(
      std::string name, const std::function<const IndexValues&(const Entry&)>& values_of) const;
  void publish(std::unique_ptr<Index> index) { indexes_.push_back(std::move(index)); }
  void adopt(std::vector<Links>& links) noexcept;

  /// These two may overlap const calls and advance(), but not each other.
  void begin(Scan& scan);
  void end(Scan& scan) noexcept;
  /// Looks at up to `limit` entries. True if the scan is complete.
  bool advance(Scan& scan, std::size_t limit) const noexcept;

 private:
  void stamp(Entry& entry) noexcept;
  void leave(Members& members, const Bucket* bucket, std::uint32_t position) noexcept;
  void leave(const Link& link) noexcept;

  KeyTable<Entry> entries_;
  Members all_;
  std::vector<std::unique_ptr<Index>> indexes_;
  // Scratch for refile(), which writes it for each update while gets read the fields above.
  alignas(kCacheLine) std::vector<Bucket*> wanted_;
  std::vector<Scan*> scans_;
  std::uint64_t epoch_ = 0;  // Greater than the epoch of every scan.
  bool has_blanks_ = false;
};

}  // namespace reconq::detail::cache
