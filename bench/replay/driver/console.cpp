#include "driver/console.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <chrono>
#include <utility>

#include "driver/process.hpp"

namespace reconq::replay {
namespace {

// Blanks erase on every terminal; escape sequences do not.
std::string fitted(std::string line) {
  winsize size{};
  const bool known = ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 1;
  line.resize(known ? size.ws_col - 1U : 79, ' ');
  return line;
}

}  // namespace

// If standard error cannot be written, there is nowhere left to say so.
void complain(std::string_view message) noexcept {
  write_all(STDERR_FILENO, "reconq-replay: ");
  write_all(STDERR_FILENO, message);
  write_all(STDERR_FILENO, "\n");
}

Console::Console(std::function<std::string()> status) : status_(std::move(status)) {
  if (status_ && ::isatty(STDERR_FILENO) == 1) drawer_ = std::thread([this] { draw_until_done(); });
}

Console::~Console() {
  if (!drawer_.joinable()) return;
  {
    const std::scoped_lock lock(mutex_);
    done_ = true;
  }
  wake_.notify_one();
  drawer_.join();
}

void Console::note(std::string_view message) {
  const std::scoped_lock lock(mutex_);
  erase();
  complain(message);
}

void Console::draw_until_done() {
  std::unique_lock lock(mutex_);
  for (bool done = false; !done;) {
    write_all(STDERR_FILENO, '\r' + fitted(status_()));
    drawn_ = true;
    done = wake_.wait_for(lock, std::chrono::milliseconds(200), [this] { return done_; });
  }
  erase();
}

void Console::erase() {
  if (std::exchange(drawn_, false)) write_all(STDERR_FILENO, '\r' + fitted("") + '\r');
}

}  // namespace reconq::replay
