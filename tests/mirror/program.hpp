// mirror_directory as a child process, and a fixture with folders for it.
#pragma once

#include <gtest/gtest.h>
#include <sys/types.h>

#include <csignal>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "trees.hpp"

namespace reconq::mirror_test {

class Program {
 public:
  /// Runs in `folder`, and logs there. `before_exec` runs in the child.
  Program(const std::string& folder, std::vector<std::string> arguments,
          const std::function<void()>& before_exec = {});
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program();

  [[nodiscard]] std::string out() const { return read_file(out_); }
  [[nodiscard]] std::string err() const { return read_file(err_); }
  [[nodiscard]] int times_said(const std::string& text) const;
  /// Waits for `text` on standard error.
  [[nodiscard]] bool says(const std::string& text) const;

  void signal(int number) const;
  /// Returns once every thread has stopped.
  void freeze() const;
  void thaw() const { signal(SIGCONT); }
  [[nodiscard]] bool has_exited();
  /// The exit status, a signal's number negated, or nothing if it does not end.
  std::optional<int> wait();

  /// Waits for a spell in which no thread runs, and that is longer than a change's delay.
  [[nodiscard]] bool falls_idle() const;
  [[nodiscard]] int watch_count() const;
  [[nodiscard]] std::int64_t bytes_read() const;

 private:
  std::string out_;
  std::string err_;
  pid_t pid_ = -1;
  std::optional<int> status_;
};

/// For `before_exec`: makes a system call fail, if its third argument has any of `bits`.
void fail_system_call(long number, std::uint32_t bits, int error);

class MirrorTest : public testing::Test {
 protected:
  void SetUp() override;
  void TearDown() override;

  /// Starts it on source and target, with --overwrite if the target exists.
  void launch(const std::function<void()>& before_exec = {});
  /// The same, and waits for the first pass.
  void start(const std::function<void()>& before_exec = {});
  void await_first_pass();
  [[nodiscard]] std::string differences_now() const;
  [[nodiscard]] testing::AssertionResult converges() const;

  std::string folder;
  std::string source;
  std::string target;
  std::string outside;  ///< Holds one file, "precious".
  std::optional<Program> program;
};

}  // namespace reconq::mirror_test
