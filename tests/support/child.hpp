// Runs a program as a child of the test.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace reconq::test {

struct Exit {
  int status = 0;  ///< The signal's number, negated, if one ended it.
  std::string out;
  std::string err;
};

enum class Wiring : std::uint8_t {
  pipes,
  terminal_stderr,
  closed_stdin,
  closed_stdout,
  unread_stdout,  ///< A pipe whose reader has gone.
};

/// What it writes to standard output before it closes standard error must fit in a pipe.
class Child {
 public:
  Child(const std::string& program, std::vector<std::string> arguments,
        Wiring wiring = Wiring::pipes);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  void send(std::string_view bytes) const;
  void close_input();
  void signal(int number) const;
  /// Waits until standard error has shown `text`. False if it ends first.
  bool await_error_output(std::string_view text);
  bool await_output(std::string_view text);
  /// Waits for the exit, leaving standard input as it is.
  Exit wait();

 private:
  pid_t pid_ = -1;
  int in_ = -1;
  int out_ = -1;
  int err_ = -1;
  Exit exit_;
};

Exit run_child(const std::string& program, std::vector<std::string> arguments,
               std::string_view input = {}, Wiring wiring = Wiring::pipes);

}  // namespace reconq::test
