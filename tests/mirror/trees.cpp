#include "trees.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <filesystem>
#include <system_error>
#include <thread>
#include <vector>

namespace reconq::mirror_test {
namespace {

struct Opened {
  int fd;

  Opened(int at, const std::string& path, int flags)
      : fd(::openat(at, path.c_str(), flags | O_NOFOLLOW | O_CLOEXEC, 0644)) {}
  Opened(const Opened&) = delete;
  Opened& operator=(const Opened&) = delete;
  ~Opened() {
    if (fd >= 0) ::close(fd);
  }
};

std::string read_at(int at, const std::string& path) {
  const Opened file(at, path, O_RDONLY | O_NONBLOCK);
  std::string contents;
  std::array<char, 16'384> buffer;
  while (const int size = must(::read(must(file.fd), buffer.data(), buffer.size()))) {
    contents.append(buffer.data(), static_cast<std::size_t>(size));
  }
  return contents;
}

std::vector<std::string> names_in(const Opened& directory) {
  std::vector<std::string> names;
  const std::string path = "/proc/self/fd/" + std::to_string(must(directory.fd));
  for (const auto& entry : std::filesystem::directory_iterator(path)) {
    names.push_back(entry.path().filename());
  }
  return names;
}

void describe(int at, const std::string& name, const std::string& path, Snapshot& all) {
  std::string& text = all[path];
  try {
    struct stat status{};
    must(::fstatat(at, name.c_str(), &status, AT_SYMLINK_NOFOLLOW));
    text = "mode " + std::to_string(status.st_mode) + ", time " +
           std::to_string(status.st_mtim.tv_sec) + "+" + std::to_string(status.st_mtim.tv_nsec);
    if (S_ISREG(status.st_mode)) {
      text += ", " + std::to_string(status.st_size) + " bytes, hash " +
              std::to_string(std::hash<std::string>{}(read_at(at, name)));
    } else if (S_ISLNK(status.st_mode)) {
      std::array<char, PATH_MAX + 1> link{};
      must(::readlinkat(at, name.c_str(), link.data(), PATH_MAX));
      text.append(", link to ").append(link.data());
    } else if (S_ISDIR(status.st_mode)) {
      const Opened directory(at, name, O_RDONLY | O_DIRECTORY);
      const std::string prefix = path + "/";
      for (const auto& entry : names_in(directory)) {
        describe(directory.fd, entry, prefix + entry, all);
      }
    }
  } catch (const std::system_error& error) {
    // The program may be changing it. With the root's name, two failures never look equal.
    text = std::string(error.what()) + " below " + all.at("root");
  }
}

void remove_at(int at, const std::string& name) {
  if (::unlinkat(at, name.c_str(), 0) == 0 || errno == ENOENT) return;
  must(::fchmodat(at, name.c_str(), S_IRWXU, AT_SYMLINK_NOFOLLOW));
  const Opened directory(at, name, O_RDONLY | O_DIRECTORY);
  for (const std::string& entry : names_in(directory)) remove_at(directory.fd, entry);
  must(::unlinkat(at, name.c_str(), AT_REMOVEDIR));
}

}  // namespace

int must(long result) {
  if (result < 0) throw std::system_error(errno, std::generic_category());
  return static_cast<int>(result);
}

std::string read_file(const std::string& path) { return read_at(AT_FDCWD, path); }

void write_file(const std::string& path, std::string_view contents) {
  const Opened file(AT_FDCWD, path, O_WRONLY | O_CREAT | O_NONBLOCK);
  must(::write(must(file.fd), contents.data(), contents.size()));
  must(::ftruncate(file.fd, std::ssize(contents)));
}

void make_directory(const std::string& path) { std::filesystem::create_directories(path); }

void make_link(const std::string& path, const std::string& text) {
  must(::symlink(text.c_str(), path.c_str()));
}

void move(const std::string& from, const std::string& to) { std::filesystem::rename(from, to); }

void set_mode(const std::string& path, mode_t mode) { must(::chmod(path.c_str(), mode)); }

void set_time(const std::string& path, timespec time) {
  must(::utimensat(AT_FDCWD, path.c_str(), std::array{time, time}.data(), AT_SYMLINK_NOFOLLOW));
}

struct stat status_of(const std::string& path) {
  struct stat status{};
  must(::lstat(path.c_str(), &status));
  return status;
}

bool exists(const std::string& path) {
  struct stat status{};
  return ::lstat(path.c_str(), &status) == 0;
}

void remove_tree(const std::string& path) { remove_at(AT_FDCWD, path); }

Snapshot snapshot(const std::string& root) {
  Snapshot all{{"root", root}};
  describe(AT_FDCWD, root, ".", all);
  all.erase("root");
  return all;
}

std::string differences(const Snapshot& wanted, const Snapshot& found) {
  std::string text;
  for (const auto& [path, description] : wanted) {
    const auto other = found.find(path);
    if (other != found.end() && other->second == description) continue;
    text.append(path).append(": wanted ").append(description).append("; found ");
    text.append(other == found.end() ? "nothing" : other->second).append("\n");
    if (text.size() > 2'000) return text;
  }
  for (const auto& [path, description] : found) {
    if (!wanted.contains(path)) text.append(path).append(": unwanted\n");
    if (text.size() > 2'000) break;
  }
  return text;
}

bool eventually(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(45);
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return true;
}

}  // namespace reconq::mirror_test
