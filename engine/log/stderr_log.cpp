#include "log/stderr_log.hpp"

#include <poll.h>
#include <pthread.h>
#include <unistd.h>

#include <cstdlib>
#include <mutex>
#include <new>
#include <stop_token>
#include <thread>
#include <utility>

#include "base/sleep.hpp"
#include "log/throttled_log.hpp"

namespace reconq::detail {
namespace {

// A write to a full pipe would block, and one to a pipe with no reader would raise SIGPIPE.
bool write_if_stderr_has_room(std::string_view line) {
  pollfd file{.fd = STDERR_FILENO, .events = POLLOUT, .revents = 0};
  return ::poll(&file, 1, 0) == 1 && file.revents == POLLOUT &&
         ::write(STDERR_FILENO, line.data(), line.size()) > 0;
}

class StderrLog {
 public:
  // Never destroyed, since a static controller may log while the process exits.
  static StderrLog& instance() {
    static auto* const log = [] {
      made_ = new StderrLog;
      std::atexit([] { made_->close(); });
      // A forked child starts with a new log, since the thread, the counts and perhaps the lock
      // belong to the parent.
      pthread_atfork(nullptr, nullptr, [] { ::new (made_) StderrLog; });
      return made_;
    }();
    return *log;
  }

  void add(const LogRecord& record) {
    const std::lock_guard lock(mutex_);
    if (lines_.add(record, std::chrono::steady_clock::now())) return;
    has_new_counts_ = true;
    if (counting_ || exiting_) return;
    counter_ =
        std::jthread([this](const std::stop_token& stop) { write_counts_until_quiet(stop); });
    counting_ = true;
  }

 private:
  StderrLog() = default;

  // The thread ends after a second with no new count, so a stderr that is closed for good costs no
  // CPU.
  void write_counts_until_quiet(const std::stop_token& stop) noexcept {
    constexpr Nanos kSecond = 1'000'000'000;
    pthread_setname_np(pthread_self(), "reconq-log");
    while (sleep_unless_stopped(kSecond, stop)) {
      const std::lock_guard lock(mutex_);
      write_counts();
      counting_ = std::exchange(has_new_counts_, false);
      if (!counting_) return;
    }
  }

  void close() noexcept {
    std::jthread counter;  // Joined once the lock is free.
    const std::lock_guard lock(mutex_);
    exiting_ = true;
    counter = std::move(counter_);
    write_counts();
  }

  void write_counts() noexcept {
    try {
      lines_.write_counts();
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the counts are kept.
    }
  }

  // The atexit and atfork handlers use this rather than instance(), since a child may be forked
  // during the first call of instance().
  static inline StderrLog* made_ = nullptr;

  std::mutex mutex_;  // Owns the fields below.
  ThrottledLog lines_{write_if_stderr_has_room};
  std::jthread counter_;
  bool counting_ = false;  // True until the thread's last use of the lock.
  bool has_new_counts_ = false;
  bool exiting_ = false;
};

}  // namespace

void log_to_stderr(const LogRecord& record) { StderrLog::instance().add(record); }

}  // namespace reconq::detail
