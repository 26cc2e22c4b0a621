#include "reader/file_source.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

namespace reconq::replay {

FileSource::FileSource(const std::string& path)
    : owned_(path != "-"),
      name_(owned_ ? path : "<stdin>"),
      descriptor_(owned_ ? ::open(path.c_str(), O_RDONLY | O_CLOEXEC) : STDIN_FILENO) {
  if (descriptor_ < 0) {
    const int error = errno;
    throw SourceError(name_ + ": cannot open: " + std::generic_category().message(error));
  }
  struct stat status{};
  if (::fstat(descriptor_, &status) == 0 && S_ISDIR(status.st_mode)) {
    if (owned_) ::close(descriptor_);
    throw SourceError(name_ + ": is a directory; name a file in it");
  }
}

FileSource::~FileSource() {
  if (owned_) ::close(descriptor_);
}

std::size_t FileSource::read(std::span<char> out) {
  for (;;) {
    const ssize_t count = ::read(descriptor_, out.data(), out.size());
    if (count >= 0) return static_cast<std::size_t>(count);
    const int error = errno;
    if (error == EAGAIN) {
      // An inherited pipe may be non-blocking. If poll fails, the next read says why.
      pollfd wanted{.fd = descriptor_, .events = POLLIN, .revents = 0};
      ::poll(&wanted, 1, -1);
    } else if (error != EINTR) {
      throw SourceError("cannot read: " + std::generic_category().message(error));
    }
  }
}

}  // namespace reconq::replay
