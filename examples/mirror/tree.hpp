// The two roots: what is checked before the start, and again by every run.
#pragma once

#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <system_error>
#include <tuple>
#include <utility>

#include "entry.hpp"
#include "watches.hpp"

namespace mirror {

namespace fs = std::filesystem;

/// Keeps no descriptor on its root: that would block an unmount, and hide a removal from inotify.
class Tree {
 public:
  Tree(std::string role, fs::path root)
      : role_(std::move(role)), root_(std::move(root)), identity_(identify(open_root())) {}

  /// Throws Fatal if the root is not the directory that it was at the start.
  [[nodiscard]] std::optional<Entry> find(const std::string& path) const {
    Entry root = open_root();
    if (identify(root) != identity_) throw lost();
    if (path.empty()) return root;
    return root.find(path);
  }

  [[nodiscard]] bool is_root(const Entry& entry) const {
    return entry.is_directory() && identify(entry) == identity_;
  }

  [[nodiscard]] Fatal lost() const {
    return Fatal(role_ + " " + root_.string() + " was removed, moved or unmounted");
  }

  Watches watches;

 private:
  // With the time of birth, since a new directory often gets the number of one just removed.
  using Identity = std::tuple<dev_t, ino_t, std::int64_t, std::uint32_t>;

  static Identity identify(const Entry& entry) {
    struct statfs system{};
    check(::fstatfs(entry.fd.get(), &system), "cannot stat");
    struct statx more{};
    if (system.f_type != OVERLAYFS_SUPER_MAGIC) {  // There, the first write is a new birth.
      check(::statx(entry.fd.get(), "", AT_EMPTY_PATH, STATX_BTIME, &more), "cannot stat");
    }
    return {entry.status.st_dev, entry.status.st_ino, more.stx_btime.tv_sec,
            more.stx_btime.tv_nsec};
  }

  [[nodiscard]] Entry open_root() const {
    const int fd = ::open(root_.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0 && (errno == ENOENT || errno == ENOTDIR)) throw lost();
    return Entry(Fd(check(fd, "cannot open the root")));
  }

  std::string role_;
  fs::path root_;
  Identity identity_;
};

/// By device and inode. `inner` holds no link, and need not exist.
inline bool is_within(fs::path inner, const fs::path& outer) {
  for (std::error_code missing;; inner = inner.parent_path()) {
    if (fs::equivalent(inner, outer, missing)) return true;
    if (!inner.has_relative_path()) return false;
  }
}

/// Resolves both paths, refuses what is not safe, and only then creates the target.
inline void prepare_roots(fs::path& source, fs::path& target, bool overwrite) {
  const auto require_readable = [](const std::string& role, const fs::path& path) {
    const std::string what = "cannot read " + role + " " + path.string();
    const Fd root(check(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC), what.c_str()));
    check(::access(root.path().c_str(), F_OK), "/proc must be mounted");
  };
  require_readable("SOURCE", source);
  // An openat2 that works rejects a size of 0 with EINVAL.
  const open_how how{};
  if (::syscall(SYS_openat2, AT_FDCWD, ".", &how, std::size_t{0}) < 0 && errno != EINVAL) {
    check(-1, "needs openat2 (Linux 5.6 or later, and a seccomp profile that allows it)");
  }
  source = fs::canonical(source);
  // Twice, since the first turns missing/../link into a link that it does not resolve.
  target = fs::weakly_canonical(fs::weakly_canonical(fs::absolute(target)));
  if (!target.has_filename()) target = target.parent_path();

  if (is_within(target, source) || is_within(source, target)) {
    throw Fatal("SOURCE and TARGET are the same directory, or one is inside the other");
  }
  if (!fs::exists(fs::symlink_status(target))) {
    fs::create_directories(target.parent_path());
    const std::string what = "cannot create TARGET " + target.string();
    check(::mkdir(target.c_str(), S_IRWXU), what.c_str());
  }
  require_readable("TARGET", target);
  if (!overwrite && !fs::is_empty(target)) {
    throw Fatal("TARGET " + target.string() +
                " is not empty: pass --overwrite to replace or delete all that is in it");
  }
}

}  // namespace mirror
