#include "support/child.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <system_error>
#include <utility>

namespace reconq::test {
namespace {

struct Channel {
  int read_end;
  int write_end;
};

int checked(int result) {
  if (result < 0) throw std::system_error(errno, std::generic_category());
  return result;
}

Channel open_pipe() {
  std::array<int, 2> ends{};
  checked(::pipe2(ends.data(), O_CLOEXEC));
  return {ends[0], ends[1]};
}

Channel open_terminal() {
  const int screen = checked(::posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC));
  checked(::unlockpt(screen));
  std::array<char, 128> name{};
  if (::ptsname_r(screen, name.data(), name.size()) != 0) checked(-1);
  return {screen, checked(::open(name.data(), O_RDWR | O_NOCTTY | O_CLOEXEC))};
}

void close_once(int& descriptor) {
  if (descriptor >= 0) ::close(std::exchange(descriptor, -1));
}

// A terminal whose other end has closed gives an error instead of 0.
bool read_some(int descriptor, std::string& text) {
  if (descriptor < 0) return false;
  std::array<char, 4096> buffer{};
  const ssize_t count = ::read(descriptor, buffer.data(), buffer.size());
  if (count > 0) text.append(buffer.data(), static_cast<std::size_t>(count));
  return count > 0;
}

bool read_until(int descriptor, std::string& seen, std::string_view text) {
  while (seen.find(text) == std::string::npos) {
    if (!read_some(descriptor, seen)) return false;
  }
  return true;
}

pid_t spawn(const std::string& program, std::vector<std::string> arguments,
            const posix_spawn_file_actions_t& actions) {
  arguments.insert(arguments.begin(), program);
  std::vector<char*> argv(arguments.size() + 1);
  for (std::size_t i = 0; i < arguments.size(); ++i) argv[i] = arguments[i].data();

  // The child must not inherit signals that this process ignores.
  sigset_t defaults{};
  sigemptyset(&defaults);
  sigaddset(&defaults, SIGINT);
  sigaddset(&defaults, SIGPIPE);
  posix_spawnattr_t attributes{};
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigdefault(&attributes, &defaults);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);
  pid_t pid = -1;
  const int error = posix_spawn(&pid, program.c_str(), &actions, &attributes, argv.data(), environ);
  posix_spawnattr_destroy(&attributes);
  if (error != 0) throw std::system_error(error, std::generic_category(), program);
  return pid;
}

}  // namespace

Child::Child(const std::string& program, std::vector<std::string> arguments, Wiring wiring) {
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));  // The child may not read its input.
  const Channel in = open_pipe();
  const Channel out = open_pipe();
  const Channel err = wiring == Wiring::terminal_stderr ? open_terminal() : open_pipe();
  in_ = in.write_end;
  out_ = out.read_end;
  err_ = err.read_end;
  if (wiring == Wiring::unread_stdout) close_once(out_);

  posix_spawn_file_actions_t actions{};
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, in.read_end, STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, out.write_end, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, err.write_end, STDERR_FILENO);
  if (wiring == Wiring::closed_stdin) posix_spawn_file_actions_addclose(&actions, STDIN_FILENO);
  if (wiring == Wiring::closed_stdout) posix_spawn_file_actions_addclose(&actions, STDOUT_FILENO);
  pid_ = spawn(program, std::move(arguments), actions);
  posix_spawn_file_actions_destroy(&actions);
  for (const int theirs : {in.read_end, out.write_end, err.write_end}) ::close(theirs);
}

Child::~Child() {
  if (pid_ > 0) {
    ::kill(pid_, SIGKILL);
    ::waitpid(pid_, nullptr, 0);
  }
  close_once(in_);
  close_once(out_);
  close_once(err_);
}

void Child::send(std::string_view bytes) const {
  for (ssize_t count = 0;
       !bytes.empty() && (count = ::write(in_, bytes.data(), bytes.size())) > 0;) {
    bytes.remove_prefix(static_cast<std::size_t>(count));
  }
}

void Child::close_input() { close_once(in_); }

void Child::signal(int number) const {
  if (pid_ > 0) checked(::kill(pid_, number));
}

bool Child::await_error_output(std::string_view text) { return read_until(err_, exit_.err, text); }

bool Child::await_output(std::string_view text) { return read_until(out_, exit_.out, text); }

Exit Child::wait() {
  while (read_some(err_, exit_.err)) {
  }
  while (read_some(out_, exit_.out)) {
  }
  int status = 0;
  checked(::waitpid(std::exchange(pid_, -1), &status, 0));
  exit_.status = WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
  return exit_;
}

Exit run_child(const std::string& program, std::vector<std::string> arguments,
               std::string_view input, Wiring wiring) {
  Child process(program, std::move(arguments), wiring);
  process.send(input);
  process.close_input();
  return process.wait();
}

}  // namespace reconq::test
