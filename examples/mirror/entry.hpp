// File calls that work from descriptors, so that none follows a symbolic link.
#pragma once

#include <dirent.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <cstddef>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

namespace mirror {

/// An error that ends the program. A std::system_error fails only its key.
struct Fatal : std::runtime_error {
  using std::runtime_error::runtime_error;
};

template <class Number>
Number check(Number result, const char* what) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), what);
  return result;
}

// A path is relative to the root of its tree, and the root's own is empty.
inline std::string join(const std::string& directory, std::string_view name) {
  return std::string(directory).append(directory.empty() || name.empty() ? "" : "/").append(name);
}
inline std::string name_of(const std::string& path) { return path.substr(path.rfind('/') + 1); }
inline std::string parent_of(const std::string& path) {
  return path.substr(0, path.find('/') == std::string::npos ? 0 : path.rfind('/'));
}

class Fd {
 public:
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Fd& operator=(Fd&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Fd() {
    if (fd_ >= 0) ::close(fd_);
  }

  [[nodiscard]] int get() const { return fd_; }
  /// Names this very inode, wherever it has moved, for the calls that take only a path.
  [[nodiscard]] std::string path() const { return "/proc/self/fd/" + std::to_string(fd_); }

 private:
  int fd_;
};

/// An inode of any type. O_PATH holds it without opening it, which could block on a FIFO.
struct Entry {
  Fd fd;
  struct stat status{};

  explicit Entry(Fd held) : fd(std::move(held)) { refresh(); }

  void refresh() { check(::fstat(fd.get(), &status), "cannot stat"); }
  [[nodiscard]] bool is_directory() const { return S_ISDIR(status.st_mode); }
  [[nodiscard]] bool is_file() const { return S_ISREG(status.st_mode); }
  [[nodiscard]] bool is_link() const { return S_ISLNK(status.st_mode); }

  /// The entry at `path` below this one. Nothing if it is missing, or if a step on the way is not
  /// a real directory. Any other failure throws, so that it is never taken for a removal.
  [[nodiscard]] std::optional<Entry> find(std::string_view path) const {
    const std::size_t cut = path.size() < PATH_MAX ? path.size() : path.rfind('/', PATH_MAX - 1);
    const std::string head(path.substr(0, cut));
    open_how how{.flags = O_PATH | O_NOFOLLOW | O_CLOEXEC,
                 .mode = 0,
                 .resolve = RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV};
    const long found = ::syscall(SYS_openat2, fd.get(), head.c_str(), &how, sizeof how);
    if (found < 0) {
      if (errno == ENOENT || errno == ENOTDIR || errno == ELOOP) return std::nullopt;
      check(found, errno == EXDEV ? "will not enter a mount point" : "cannot look up");
    }
    Entry entry{Fd(static_cast<int>(found))};
    if (cut < path.size()) return entry.find(path.substr(cut + 1));
    return entry;
  }

  [[nodiscard]] std::vector<std::string> names() const {
    const auto close = [](DIR* open) { ::closedir(open); };
    const std::unique_ptr<DIR, decltype(close)> stream(::opendir(fd.path().c_str()), close);
    if (!stream) check(-1, "cannot list");
    std::vector<std::string> all;
    while (true) {
      errno = 0;
      const dirent* next = ::readdir(stream.get());  // NOLINT(concurrency-mt-unsafe): not shared.
      if (next == nullptr) break;
      const std::string_view name = next->d_name;
      if (name != "." && name != "..") all.emplace_back(name);
    }
    if (errno != 0) check(-1, "cannot list");
    return all;
  }

  [[nodiscard]] std::string link_text() const {
    std::string text(PATH_MAX, '\0');
    const ssize_t size = ::readlinkat(fd.get(), "", text.data(), text.size());
    text.resize(static_cast<std::size_t>(check(size, "cannot read the link")));
    return text;
  }
};

}  // namespace mirror
