// Which paths of the source share an inode. inotify reports a write only under the name that it
// went through, and reports nothing under the first name when a second is made.
//
// Any thread may call any function. An inode's key is a slash and its number, which no path can be.
#pragma once

#include <sys/types.h>

#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

namespace mirror {

class HardLinks {
 public:
  static bool is_key(const std::string& key) { return key.starts_with('/'); }

  /// Notes what is at `path` now. If that is news, returns the keys of the inodes that it left or
  /// joined: they may have been written through it unseen.
  std::vector<std::string> record(const std::string& path, std::optional<ino_t> inode) {
    std::vector<std::string> keys;
    const std::lock_guard lock(mutex_);
    if (const auto old = inodes_.find(path); old != inodes_.end()) {
      if (old->second == inode) return keys;
      if (is_shared(old->second)) keys.push_back(key_of(old->second));
      paths_.erase({old->second, path});
      inodes_.erase(old);
    }
    if (inode) {
      paths_.emplace(*inode, inodes_.emplace(path, *inode).first->first);
      if (is_shared(*inode)) keys.push_back(key_of(*inode));
    }
    return keys;
  }

  /// The key of the inode at `path`, if it has other names.
  std::optional<std::string> key_for(const std::string& path) {
    const std::lock_guard lock(mutex_);
    const auto found = inodes_.find(path);
    if (found == inodes_.end() || !is_shared(found->second)) return std::nullopt;
    return key_of(found->second);
  }

  std::vector<std::string> paths_of(const std::string& key) {
    const ino_t inode = std::stoull(key.substr(1));
    std::vector<std::string> paths;
    const std::lock_guard lock(mutex_);
    for (auto at = paths_.lower_bound({inode, ""}); at != paths_.end() && at->first == inode;
         ++at) {
      paths.emplace_back(at->second);
    }
    return paths;
  }

 private:
  static std::string key_of(ino_t inode) { return '/' + std::to_string(inode); }

  /// For an inode that has a path.
  [[nodiscard]] bool is_shared(ino_t inode) const {
    const auto second = ++paths_.lower_bound({inode, ""});
    return second != paths_.end() && second->first == inode;
  }

  std::mutex mutex_;
  std::unordered_map<std::string, ino_t> inodes_;
  std::set<std::pair<ino_t, std::string_view>> paths_;  // Views of the keys of inodes_.
};

}  // namespace mirror
