// A program that runs beside a test, and cannot outlive it.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <filesystem>
#include <string>
#include <thread>
#include <vector>

namespace reconq::test {

/// The kernel kills it when the test's process ends, however that ends.
class Process {
 public:
  /// `command[0]` is a path. Both outputs are appended to `log`. It inherits no environment: each
  /// of `environment` is `NAME=VALUE`.
  Process(std::vector<std::string> command, const std::filesystem::path& log,
          std::vector<std::string> environment = {});
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  /// Kills it, and waits.
  ~Process();

  void signal(int number) const;
  /// Sends SIGSTOP, and waits until it has stopped.
  void freeze() const;
  [[nodiscard]] bool running() const;
  /// The exit status, or the signal's number, negated. 127 if it could not be run.
  int wait();

 private:
  pid_t pid_ = -1;
  int status_ = 0;
  std::atomic<bool> ended_{false};
  std::thread parent_;
};

}  // namespace reconq::test
