// Compares and copies bytes, a chunk at a time, so that a huge file does not hold up a shutdown.
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <cstring>
#include <stop_token>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include "entry.hpp"

namespace mirror {

/// Reads a regular file up to the size that it had when found. What comes later has its own event.
class Reader {
 public:
  Reader(const Entry& file, std::stop_token stop)
      // Without O_NONBLOCK, this would wait for the holder of a lease.
      : fd_(check(::open(file.fd.path().c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC),
                  "cannot read")),
        left_(static_cast<std::size_t>(file.status.st_size)),
        buffer_(std::min<std::size_t>(left_, 65'536), '\0'),
        stop_(std::move(stop)) {}

  /// Empty at the end.
  std::string_view next() {
    if (stop_.stop_requested()) throw std::system_error(ECANCELED, std::generic_category());
    const auto size = static_cast<std::size_t>(
        check(::read(fd_.get(), buffer_.data(), std::min(left_, buffer_.size())), "cannot read"));
    left_ -= size;
    return {buffer_.data(), size};
  }

 private:
  Fd fd_;
  std::size_t left_;
  std::string buffer_;
  std::stop_token stop_;
};

/// Equal sizes and times prove nothing: two writes can fall within one tick of the clock.
inline bool same_contents(const Entry& from, const Entry& to, const std::stop_token& stop) {
  if (from.is_link()) return to.is_link() && from.link_text() == to.link_text();
  if (!to.is_file() || from.status.st_size != to.status.st_size) return false;
  if (::access(to.fd.path().c_str(), R_OK) != 0) return false;
  Reader original(from, stop);
  Reader copy(to, stop);
  while (true) {
    const std::string_view chunk = original.next();
    if (chunk != copy.next()) return false;
    if (chunk.empty()) return true;
  }
}

/// Leaves a hole for each chunk of zeros, so that a sparse file stays small.
inline void copy_contents(Reader& from, const Fd& to) {
  off_t end = 0;
  for (std::string_view chunk = from.next(); !chunk.empty(); chunk = from.next()) {
    const bool zeros =
        chunk[0] == 0 && std::memcmp(&chunk[0], &chunk[0] + 1, chunk.size() - 1) == 0;
    while (!chunk.empty()) {
      const ssize_t size =
          zeros ? std::ssize(chunk) : ::pwrite(to.get(), chunk.data(), chunk.size(), end);
      end += check(size, "cannot write the copy");
      chunk.remove_prefix(static_cast<std::size_t>(size));
    }
  }
  check(::ftruncate(to.get(), end), "cannot write the copy");
}

}  // namespace mirror
