// Every change to the target.
//
// Any thread may call any function. A directory is locked while it has a temporary name in it or
// borrowed permissions, so no other worker meets either. No thread holds two directories' locks.
#pragma once

#include <fcntl.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <ctime>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <tuple>
#include <unordered_map>

#include "contents.hpp"
#include "entry.hpp"

namespace mirror {

struct Attributes {
  mode_t mode = 0;
  std::time_t seconds = 0;
  long nanoseconds = 0;

  static Attributes of(const Entry& entry) {
    const struct stat& status = entry.status;
    return {status.st_mode & ALLPERMS, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
  }

  /// A copy belongs to this process's user, whose rights it must not lend, and who must read it.
  static Attributes for_copy_of(const Entry& entry) {
    Attributes wanted = of(entry);
    if (entry.is_file()) wanted.mode &= ~mode_t{S_ISUID | S_ISGID};
    if (::geteuid() != 0) wanted.mode |= entry.is_directory() ? S_IRUSR | S_IXUSR : S_IRUSR;
    return wanted;
  }

  /// For utimensat.
  [[nodiscard]] std::array<timespec, 2> times() const {
    return {{{0, UTIME_OMIT}, {seconds, nanoseconds}}};
  }

  friend bool operator==(const Attributes&, const Attributes&) = default;
};

class Writer {
 public:
  std::optional<Entry> find(const Entry& directory, const std::string& name) {
    const std::lock_guard lock(mutex_of(directory));
    return directory.find(name);
  }

  void make_directory(Entry& directory, const std::string& name) {
    const Editing editing(*this, directory);
    check(::mkdirat(directory.fd.get(), name.c_str(), S_IRWXU), "cannot create the copy");
  }

  /// False if `entry` is a directory that is not empty yet.
  bool remove(Entry& directory, const std::string& name, const Entry& entry) {
    const Editing editing(*this, directory);
    const int flags = entry.is_directory() ? AT_REMOVEDIR : 0;
    if (::unlinkat(directory.fd.get(), name.c_str(), flags) == 0) return true;
    if (errno != ENOTEMPTY) check(-1, "cannot remove the copy");
    return false;
  }

  /// Puts a copy of a file or link at `name` in one step. Nothing is written to what was there.
  void copy(const Entry& from, Entry& directory, const std::string& name,
            const std::stop_token& stop) {
    const int at = directory.fd.get();
    const Attributes wanted = Attributes::for_copy_of(from);
    if (from.is_link()) {
      return replace(directory, name, [&](const char* temporary) {
        check(::symlinkat(from.link_text().c_str(), at, temporary), "cannot create the copy");
        check(::utimensat(at, temporary, wanted.times().data(), AT_SYMLINK_NOFOLLOW),
              "cannot set the time");
      });
    }
    Reader reader(from, stop);
    const auto fill = [&](const Fd& file) {
      copy_contents(reader, file);
      check(::fchmod(file.get(), wanted.mode), "cannot set the permissions");
      check(::futimens(file.get(), wanted.times().data()), "cannot set the time");
    };
    if (const std::optional<Fd> file = create_unnamed(directory)) {
      fill(*file);
      return replace(directory, name, [&](const char* temporary) {
        check(::linkat(AT_FDCWD, file->path().c_str(), at, temporary, AT_SYMLINK_FOLLOW),
              "cannot create the copy");
      });
    }
    replace(directory, name, [&](const char* temporary) {
      fill(Fd(check(::openat(at, temporary, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0600),
                    "cannot create the copy")));
    });
  }

  /// Gives the owner these permissions, until set_attributes.
  void grant(Entry& directory, mode_t bits) {
    const std::lock_guard lock(mutex_of(directory));
    add_bits(directory, bits);
  }

  /// Each change raises an event and so another run: it must end by changing nothing.
  void set_attributes(const std::string& path, Entry& to, const Attributes& wanted) {
    const std::lock_guard lock(mutex_of(to));
    to.refresh();
    const Attributes before = Attributes::of(to);
    if (before == wanted || is_best_effort(path, effort(wanted, to))) return;
    if (before.mode != wanted.mode && !to.is_link()) {
      check(::chmod(to.fd.path().c_str(), wanted.mode), "cannot set the permissions");
    }
    check(::utimensat(AT_FDCWD, to.fd.path().c_str(), wanted.times().data(), 0),
          "cannot set the time");
    to.refresh();
    if (Attributes::of(to) != before) return;
    // The file system rounds the time, or drops a bit of the mode.
    const std::lock_guard efforts_lock(efforts_mutex_);
    best_efforts_[path] = effort(wanted, to);
  }

  void forget(const std::string& path) {
    const std::lock_guard lock(efforts_mutex_);
    best_efforts_.erase(path);
  }

 private:
  /// What was wanted, what came of it, and when. Another program that undoes a change at once looks
  /// like a file system that cannot make it, so an effort counts only until the next change.
  using Effort = std::tuple<Attributes, Attributes, std::time_t, long>;

  static Effort effort(const Attributes& wanted, const Entry& to) {
    return {wanted, Attributes::of(to), to.status.st_ctim.tv_sec, to.status.st_ctim.tv_nsec};
  }

  /// Locks a directory, and makes it writable meanwhile.
  class Editing {
   public:
    Editing(Writer& writer, Entry& directory)
        : lock_(writer.mutex_of(directory)),
          path_(directory.fd.path()),
          old_mode_(add_bits(directory, S_IRWXU)) {}
    ~Editing() {
      if (old_mode_) ::chmod(path_.c_str(), *old_mode_);
    }

   private:
    std::lock_guard<std::mutex> lock_;
    std::string path_;
    std::optional<mode_t> old_mode_;
  };

  /// Returns the old mode, if it had to change.
  static std::optional<mode_t> add_bits(Entry& directory, mode_t bits) {
    directory.refresh();
    const mode_t mode = Attributes::of(directory).mode;
    if ((mode & bits) == bits || ::geteuid() == 0) return std::nullopt;
    check(::chmod(directory.fd.path().c_str(), mode | bits), "cannot set the permissions");
    return mode;
  }

  /// A file that needs no lock while it is filled, and that not even SIGKILL leaves behind.
  /// Nothing if the file system has no such files.
  std::optional<Fd> create_unnamed(Entry& directory) {
    const Editing editing(*this, directory);
    const int fd = ::openat(directory.fd.get(), ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
    if (fd < 0 && errno == EOPNOTSUPP) return std::nullopt;
    return Fd(check(fd, "cannot create the copy"));
  }

  template <class Create>
  void replace(Entry& directory, const std::string& name, Create create) {
    std::array<std::uint64_t, 2> random{};
    check(::getrandom(random.data(), sizeof random, 0), "cannot draw a temporary name");
    const std::string temporary =
        ".mirror-" + std::to_string(random[0]) + std::to_string(random[1]);
    const int at = directory.fd.get();
    const Editing editing(*this, directory);
    try {
      create(temporary.c_str());
      check(::renameat(at, temporary.c_str(), at, name.c_str()), "cannot replace the copy");
    } catch (...) {
      ::unlinkat(at, temporary.c_str(), 0);
      throw;
    }
  }

  bool is_best_effort(const std::string& path, const Effort& effort) {
    const std::lock_guard lock(efforts_mutex_);
    const auto found = best_efforts_.find(path);
    return found != best_efforts_.end() && found->second == effort;
  }

  std::mutex& mutex_of(const Entry& entry) {
    return mutexes_[entry.status.st_ino % mutexes_.size()];
  }

  std::array<std::mutex, 251> mutexes_;
  std::mutex efforts_mutex_;
  std::unordered_map<std::string, Effort> best_efforts_;
};

}  // namespace mirror
