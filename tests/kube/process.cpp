#include "kube/process.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <future>
#include <stdexcept>
#include <utility>

namespace reconq::test {
namespace {

std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1);
  for (std::size_t i = 0; i < words.size(); ++i) pointers[i] = words[i].data();
  return pointers;
}

pid_t fork_and_run(char* const* command, char* const* environment, const char* log) {
  const pid_t test = ::getpid();
  const pid_t pid = ::fork();
  if (pid != 0) return pid;
  const int input = ::open("/dev/null", O_RDONLY | O_CLOEXEC);
  const int output = ::open(log, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
  if (::prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && ::getppid() == test &&
      ::dup2(input, STDIN_FILENO) >= 0 && ::dup2(output, STDOUT_FILENO) >= 0 &&
      ::dup2(output, STDERR_FILENO) >= 0) {
    ::execve(command[0], command, environment);
  }
  ::_exit(127);
}

}  // namespace

Process::Process(std::vector<std::string> command, const std::filesystem::path& log,
                 std::vector<std::string> environment) {
  const std::vector<char*> argv = pointers_to(command);
  const std::vector<char*> envp = pointers_to(environment);
  std::promise<pid_t> forked;
  std::future<pid_t> pid = forked.get_future();
  // The death signal comes when the forking thread ends, so that thread lives as long as the child.
  parent_ = std::thread([&, forked = std::move(forked)]() mutable {
    const pid_t child = fork_and_run(argv.data(), envp.data(), log.c_str());
    forked.set_value(child);
    // Not reaped here, so that signal() cannot hit a stranger with the same id.
    siginfo_t info{};
    while (child > 0 && ::waitid(P_PID, static_cast<id_t>(child), &info, WEXITED | WNOWAIT) != 0 &&
           errno == EINTR) {
    }
    ended_.store(true, std::memory_order_release);  // Pairs with running().
  });
  pid_ = pid.get();
  if (pid_ < 0) {
    parent_.join();
    throw std::runtime_error("cannot fork for " + command[0]);
  }
}

Process::~Process() {
  signal(SIGKILL);
  wait();
}

void Process::signal(int number) const {
  if (pid_ > 0) ::kill(pid_, number);
}

void Process::freeze() const {
  signal(SIGSTOP);
  siginfo_t info{};
  while (::waitid(P_PID, static_cast<id_t>(pid_), &info, WSTOPPED | WEXITED | WNOWAIT) != 0 &&
         errno == EINTR) {
  }
}

bool Process::running() const {
  return !ended_.load(std::memory_order_acquire);  // Pairs with the parent thread's store.
}

int Process::wait() {
  if (pid_ > 0) {
    parent_.join();
    int status = 0;
    ::waitpid(std::exchange(pid_, -1), &status, 0);
    status_ = WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
  }
  return status_;
}

}  // namespace reconq::test
