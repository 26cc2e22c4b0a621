// Signals and messages. Make it before any thread or descriptor; then any thread may call it.
#pragma once

#include <fcntl.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <csignal>
#include <cstddef>
#include <cstdio>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>

#include "entry.hpp"

namespace mirror {

class Console {
 public:
  Console() : signals_(take_signals()) {}

  /// Readable for good from the first SIGINT, SIGTERM or fail().
  [[nodiscard]] int stop_fd() const { return signals_.get(); }

  void say(int stream, std::string_view text) {
    const std::lock_guard lock(mutex_);
    write_line(stream, text);
  }

  /// Says what is wrong with a path, unless that was said last time.
  void complain(const std::string& path, const std::string& text) {
    const std::lock_guard lock(mutex_);
    std::string& last = complaints_[path];
    if (last != text) write_line(STDERR_FILENO, (path.empty() ? "." : path) + ": " + text);
    last = text;
  }

  void clear_complaint(const std::string& path) {
    const std::lock_guard lock(mutex_);
    complaints_.erase(path);
  }

  /// Stops the program. Only the first reason is shown.
  void fail(std::string_view reason) {
    const std::lock_guard lock(mutex_);
    if (!failed_) write_line(STDERR_FILENO, reason);
    failed_ = true;
    ::kill(::getpid(), SIGTERM);
  }

  [[nodiscard]] bool failed() {
    const std::lock_guard lock(mutex_);
    return failed_;
  }

 private:
  static Fd take_signals() {
    // If a standard stream were left closed, a copy could get its number, and our messages.
    for (int stream = 0; stream <= STDERR_FILENO; ++stream) {
      if (::fcntl(stream, F_GETFD) < 0) check(::open("/dev/null", O_RDWR), "cannot open /dev/null");
    }
    std::signal(SIGPIPE, SIG_IGN);
    std::signal(SIGXFSZ, SIG_IGN);
    sigset_t stops{};
    sigemptyset(&stops);
    sigaddset(&stops, SIGINT);
    sigaddset(&stops, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &stops, nullptr);
    return Fd(check(::signalfd(-1, &stops, SFD_CLOEXEC), "cannot wait for signals"));
  }

  void write_line(int stream, std::string_view text) const {
    std::string line = "mirror_directory: ";
    for (const char letter : text) {
      // A file's name may hold a newline, or a terminal's escape code.
      const auto byte = static_cast<unsigned char>(letter);
      std::array<char, 5> shown{letter};
      if (byte < ' ' || byte == 0x7f) std::snprintf(shown.data(), shown.size(), "\\x%02x", byte);
      line += shown.data();
    }
    line += '\n';
    // A pipe that nobody reads must not keep a signal from ending the program.
    for (std::string_view rest = line; !rest.empty();) {
      std::array<pollfd, 2> waits{{{stream, POLLOUT, 0}, {stop_fd(), POLLIN, 0}}};
      if (::poll(waits.data(), waits.size(), -1) < 0 && errno == EINTR) continue;
      if (!(waits[0].revents & POLLOUT)) return;
      const ssize_t size =
          ::write(stream, rest.data(), std::min<std::size_t>(rest.size(), PIPE_BUF));
      if (size < 0) return;
      rest.remove_prefix(static_cast<std::size_t>(size));
    }
  }

  Fd signals_;
  std::mutex mutex_;
  std::unordered_map<std::string, std::string> complaints_;
  bool failed_ = false;
};

}  // namespace mirror
