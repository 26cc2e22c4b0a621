// The inotify source for one tree: a watch on each directory, known by its path.
//
// Any thread may call any function, but only one calls read(). Renames are not tracked. A moved
// directory is listed again at its new path, and its watch, which belongs to the inode, is refiled
// there. Until then its events name the old path, which costs a needless run and nothing else.
#pragma once

#include <sys/inotify.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <cstring>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "entry.hpp"

namespace mirror {

struct Event {
  std::string path;
  std::uint32_t mask = 0;
};

class Watches {
 public:
  struct Added {
    /// It was not watched at this path, or distrust() was called: events do not tell the story.
    bool needs_listing = false;
    /// Where it was watched before. The caller may be the one that is out of date, so that path
    /// needs a run.
    std::optional<std::string> taken_from{};
  };

  Watches()
      : fd_(check(::inotify_init1(IN_NONBLOCK | IN_CLOEXEC),
                  "cannot start inotify (see the sysctl fs.inotify.max_user_instances)")) {}

  [[nodiscard]] int fd() const { return fd_.get(); }

  Added add(const std::string& path, const Entry& directory) {
    // Without IN_MASK_ADD, the kernel can miss an event while it replaces a watch's mask.
    constexpr std::uint32_t kMask = IN_CREATE | IN_DELETE | IN_MOVE | IN_MODIFY | IN_CLOSE_WRITE |
                                    IN_ATTRIB | IN_MOVE_SELF | IN_EXCL_UNLINK | IN_MASK_ADD;
    const std::lock_guard lock(mutex_);
    const int id = ::inotify_add_watch(fd(), directory.fd.path().c_str(), kMask);
    if (id < 0 && errno == ENOSPC) {
      throw Fatal("out of inotify watches: raise the sysctl fs.inotify.max_user_watches");
    }
    check(id, "cannot watch");
    if (const auto old = by_path_.find(path); old != by_path_.end()) {
      if (old->second.id == id) return {!std::exchange(old->second.trusted, true)};
      release(old);
    }
    Added added{.needs_listing = true};
    if (const auto old = by_id_.find(id); old != by_id_.end()) {
      added.taken_from = old->second->first;
      by_path_.erase(old->second);
    }
    by_id_[id] = by_path_.emplace(path, Watch{id}).first;
    return added;
  }

  void distrust(const std::string& path) {
    const std::lock_guard lock(mutex_);
    if (const auto found = by_path_.find(path); found != by_path_.end()) {
      found->second.trusted = false;
    }
  }

  /// Drops the watches at and below a path that is no longer a directory.
  void remove(const std::string& path) {
    const std::string prefix = path + '/';
    const std::lock_guard lock(mutex_);
    if (const auto found = by_path_.find(path); found != by_path_.end()) release(found);
    auto next = by_path_.lower_bound(prefix);
    while (next != by_path_.end() && next->first.starts_with(prefix)) release(next++);
  }

  /// Some of the waiting events. An overflow comes as an event at the root.
  std::vector<Event> read() {
    std::array<char, 65'536> buffer;
    const ssize_t size = ::read(fd(), buffer.data(), buffer.size());
    if (size < 0 && errno == EAGAIN) return {};
    const char* const end = buffer.data() + check(size, "cannot read inotify's events");

    std::vector<Event> events;
    const std::lock_guard lock(mutex_);
    inotify_event event{};
    for (const char* at = buffer.data(); at < end; at += sizeof event + event.len) {
      std::memcpy(&event, at, sizeof event);
      if (event.mask & IN_Q_OVERFLOW) events.push_back({"", event.mask});
      const auto found = by_id_.find(event.wd);
      if (found == by_id_.end()) continue;
      const std::string& directory = found->second->first;
      // Below the root, the watch on the parent tells of a move or a removal.
      if (directory.empty() || !(event.mask & (IN_MOVE_SELF | IN_IGNORED))) {
        events.push_back({join(directory, event.len == 0 ? "" : at + sizeof event), event.mask});
      }
      if (event.mask & IN_IGNORED) release(found->second);
    }
    return events;
  }

 private:
  struct Watch {
    int id = -1;
    bool trusted = true;
  };
  using ByPath = std::map<std::string, Watch>;

  void release(ByPath::iterator watch) {
    ::inotify_rm_watch(fd(), watch->second.id);  // Fails if the kernel has dropped it already.
    by_id_.erase(watch->second.id);
    by_path_.erase(watch);
  }

  Fd fd_;
  std::mutex mutex_;
  ByPath by_path_;
  std::unordered_map<int, ByPath::iterator> by_id_;
};

}  // namespace mirror
