// Makes one path of the target equal to the same path of the source, from what is there now.
//
// Any number of threads may call sync(), for different keys. A run never descends: it adds the
// keys of a directory's entries. It may act on what is no longer so, but both trees are watched
// before they are listed, so whatever changed under it brings another run.
#pragma once

#include <sys/stat.h>

#include <atomic>
#include <cstdint>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <utility>

#include "contents.hpp"
#include "entry.hpp"
#include "grace.hpp"
#include "hard_links.hpp"
#include "tree.hpp"
#include "writer.hpp"

namespace mirror {

class Reconciler {
 public:
  enum class Outcome : std::uint8_t { mirrored, skipped, held };

  Reconciler(Tree& source, Tree& target, HardLinks& links, const Grace& grace,
             std::function<void(const std::string&)> add)
      : source_(source), target_(target), links_(links), grace_(grace), add_(std::move(add)) {}

  Outcome sync(const std::string& key, const std::stop_token& stop) {
    if (HardLinks::is_key(key)) {
      for (const std::string& path : links_.paths_of(key)) add_(path);
      return Outcome::mirrored;
    }
    std::optional<Entry> from = source_.find(key);
    if (key.empty()) {
      std::optional<Entry> to = target_.find(key);
      sync_directory(key, *from, *to);
      return Outcome::mirrored;
    }
    if (!from && grace_.holds() && target_.find(key)) return Outcome::held;
    const bool special = from && !from->is_directory() && !from->is_file() && !from->is_link();
    if (special) from.reset();
    note(key, from);
    // If the parent has no copy, its own run makes one and adds this key again.
    if (std::optional<Entry> parent = target_.find(parent_of(key)); is_directory(parent)) {
      sync_entry(key, from, *parent, stop);
    }
    return special ? Outcome::skipped : Outcome::mirrored;
  }

  /// Has the next run of a directory look at all that is below it.
  void relist(const std::string& path) { target_.watches.distrust(path); }

  /// Grows whenever a run has added keys that may add more.
  [[nodiscard]] std::uint64_t discoveries() const {
    return discoveries_.load(std::memory_order_acquire);  // Pairs with discovered().
  }

 private:
  static bool is_directory(const std::optional<Entry>& entry) {
    return entry && entry->is_directory();
  }

  void note(const std::string& path, std::optional<Entry>& from) {
    std::optional<ino_t> inode;
    if (from && !from->is_directory()) inode = from->status.st_ino;
    for (const std::string& key : links_.record(path, inode)) add_(key);
    if (inode) from->refresh();  // Only from now on does a write through another name reach us.
    if (!is_directory(from)) source_.watches.remove(path);
    if (!from) writer_.forget(path);
  }

  void sync_entry(const std::string& path, std::optional<Entry>& from, Entry& parent,
                  const std::stop_token& stop) {
    const std::string name = name_of(path);
    std::optional<Entry> to = writer_.find(parent, name);
    if ((from && target_.is_root(*from)) || (to && source_.is_root(*to))) {
      throw Fatal("one of SOURCE and TARGET is inside the other, at " + path);
    }
    const bool in_the_way = to && (!from || from->is_directory() != to->is_directory());
    if (in_the_way) {
      if (!remove(path, parent, *to)) return;
      to.reset();
    }
    if (!is_directory(to)) target_.watches.remove(path);

    if (!from) {
      add_(parent_of(path));  // It may be waiting to be empty.
    } else if (from->is_directory()) {
      if (!to) {
        writer_.make_directory(parent, name);
        add_(parent_of(path));  // Its time has changed.
        to = writer_.find(parent, name);
      }
      if (is_directory(to)) sync_directory(path, *from, *to);
    } else if (to && to->status.st_nlink == 1 && same_contents(*from, *to, stop)) {
      // With a second name, which may be outside the target, it must not be changed in place.
      writer_.set_attributes(path, *to, Attributes::for_copy_of(*from));
    } else {
      writer_.copy(*from, parent, name, stop);
      add_(parent_of(path));
    }
  }

  void sync_directory(const std::string& path, const Entry& from, Entry& to) {
    writer_.grant(to, S_IRUSR | S_IXUSR);
    watch_and_list(path, &from, to);
    writer_.set_attributes(path, to, Attributes::for_copy_of(from));
  }

  /// False if a directory has to wait for its entries. Each adds it again when it goes.
  bool remove(const std::string& path, Entry& parent, Entry& to) {
    if (to.is_directory()) {
      writer_.grant(to, S_IRWXU);
      watch_and_list(path, nullptr, to);
    }
    if (!writer_.remove(parent, name_of(path), to)) return false;
    add_(parent_of(path));
    discovered();
    return true;
  }

  void watch_and_list(const std::string& path, const Entry* from, const Entry& to) {
    try {
      const bool source_is_new = from != nullptr && watch(source_, path, *from);
      if (!watch(target_, path, to) && !source_is_new) return;
      if (from != nullptr) add_entries(path, *from);
      add_entries(path, to);
      discovered();
    } catch (...) {
      relist(path);
      throw;
    }
  }

  /// True if the directory needs listing.
  bool watch(Tree& tree, const std::string& path, const Entry& directory) {
    const Watches::Added added = tree.watches.add(path, directory);
    if (added.taken_from) add_(*added.taken_from);
    return added.needs_listing;
  }

  void add_entries(const std::string& path, const Entry& directory) {
    for (const std::string& name : directory.names()) {
      const std::string entry = join(path, name);
      relist(entry);
      add_(entry);
    }
  }

  // The release pairs with discoveries(), whose caller then finds the added keys in the queue.
  void discovered() { discoveries_.fetch_add(1, std::memory_order_release); }

  Tree& source_;
  Tree& target_;
  HardLinks& links_;
  const Grace& grace_;
  std::function<void(const std::string&)> add_;
  Writer writer_;
  std::atomic<std::uint64_t> discoveries_{0};
};

}  // namespace mirror
