#include "program.hpp"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstddef>
#include <cstdlib>
#include <filesystem>
#include <system_error>
#include <thread>

namespace reconq::mirror_test {
namespace {

// Opened while this process may still be root: another user may not reach the build folder.
const int kExecutable = ::open(RECONQ_MIRROR, O_RDONLY | O_CLOEXEC);

int occurrences(const std::string& text, const std::string& part) {
  int count = 0;
  for (auto at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

/// The text of `file` for each entry of a folder in /proc/PID.
std::string read_all(pid_t pid, const std::string& folder, const std::string& file) {
  std::string all;
  const std::string path = "/proc/" + std::to_string(pid) + folder;
  for (const auto& entry : std::filesystem::directory_iterator(path)) {
    try {
      all += read_file(entry.path().string() + file);
    } catch (const std::system_error&) {
      all += "gone\n";
    }
  }
  return all;
}

}  // namespace

Program::Program(const std::string& folder, std::vector<std::string> arguments,
                 const std::function<void()>& before_exec)
    : out_(folder + "/stdout"), err_(folder + "/stderr") {
  write_file(out_, "");
  write_file(err_, "");
  arguments.insert(arguments.begin(), "mirror_directory");
  std::vector<char*> argv(arguments.size() + 1);
  for (std::size_t i = 0; i < arguments.size(); ++i) argv[i] = arguments[i].data();
  pid_ = must(::fork());
  if (pid_ != 0) return;
  try {
    must(::chdir(folder.c_str()));
    must(::dup2(::open(out_.c_str(), O_WRONLY | O_CLOEXEC), STDOUT_FILENO));
    must(::dup2(::open(err_.c_str(), O_WRONLY | O_CLOEXEC), STDERR_FILENO));
    must(::setresgid(::getegid(), ::getegid(), ::getegid()));
    must(::setresuid(::geteuid(), ::geteuid(), ::geteuid()));
    must(::prctl(PR_SET_PDEATHSIG, SIGKILL));
    std::signal(SIGPIPE, SIG_DFL);
    if (before_exec) before_exec();
    must(::fexecve(kExecutable, argv.data(), environ));
  } catch (const std::system_error& error) {
    std::fputs(error.what(), stderr);
  }
  std::_Exit(127);
}

Program::~Program() {
  if (status_) return;
  ::kill(pid_, SIGKILL);
  ::waitpid(pid_, nullptr, 0);
}

int Program::times_said(const std::string& text) const { return occurrences(err(), text); }

bool Program::says(const std::string& text) const {
  return eventually([&] { return times_said(text) != 0; });
}

void Program::signal(int number) const {
  if (!status_) must(::kill(pid_, number));
}

void Program::freeze() const {
  signal(SIGSTOP);
  siginfo_t info{};
  must(::waitid(P_PID, static_cast<id_t>(pid_), &info, WSTOPPED | WEXITED | WNOWAIT));
}

bool Program::has_exited() {
  int status = 0;
  if (!status_ && must(::waitpid(pid_, &status, WNOHANG)) != 0) {
    status_ = WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
  }
  return status_.has_value();
}

std::optional<int> Program::wait() {
  eventually([&] { return has_exited(); });
  return status_;
}

bool Program::falls_idle() const {
  // A thread's status holds its state and its counts of context switches.
  const auto activity = [&] {
    const std::string all = read_all(pid_, "/task", "/status");
    std::string lines;
    for (const char* field : {"State:", "ctxt_switches:"}) {
      for (auto at = all.find(field); at != std::string::npos; at = all.find(field, at + 1)) {
        lines += all.substr(at, all.find('\n', at) - at);
      }
    }
    return lines;
  };
  return eventually([&] {
    const std::string before = activity();
    if (occurrences(before, "State:") != occurrences(before, "(sleeping)")) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(80));
    return activity() == before;
  });
}

int Program::watch_count() const {
  return occurrences(read_all(pid_, "/fdinfo", ""), "inotify wd:");
}

std::int64_t Program::bytes_read() const {
  const std::string io = read_file("/proc/" + std::to_string(pid_) + "/io");
  return std::stoll(io.substr(io.find(' ')));
}

void fail_system_call(long number, std::uint32_t bits, int error) {
  std::array<sock_filter, 6> steps{{
      {BPF_LD | BPF_W | BPF_ABS, 0, 0, offsetof(seccomp_data, nr)},
      {BPF_JMP | BPF_JEQ | BPF_K, 0, 3, static_cast<std::uint32_t>(number)},
      {BPF_LD | BPF_W | BPF_ABS, 0, 0, offsetof(seccomp_data, args[2])},
      {BPF_JMP | BPF_JSET | BPF_K, 0, 1, bits},
      {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ERRNO | static_cast<std::uint32_t>(error)},
      {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ALLOW},
  }};
  const sock_fprog filter{steps.size(), steps.data()};
  must(::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
  must(::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter));
}

void MirrorTest::SetUp() {
  std::string pattern = testing::TempDir() + "reconq-mirror-XXXXXX";
  ASSERT_NE(::mkdtemp(pattern.data()), nullptr);
  folder = std::filesystem::canonical(pattern);
  source = folder + "/source";
  target = folder + "/target";
  outside = folder + "/outside";
  make_directory(source);
  make_directory(outside);
  write_file(outside + "/precious", "keep");
}

void MirrorTest::TearDown() {
  if (program) {
    program->thaw();
    program->signal(SIGTERM);
    EXPECT_EQ(program->wait(), 0) << program->err();
    program.reset();
  }
  if (!folder.empty()) remove_tree(folder);
}

void MirrorTest::launch(const std::function<void()>& before_exec) {
  std::vector<std::string> arguments{source, target};
  if (exists(target)) arguments.emplace_back("--overwrite");
  program.emplace(folder, arguments, before_exec);
}

void MirrorTest::start(const std::function<void()>& before_exec) {
  launch(before_exec);
  await_first_pass();
}

void MirrorTest::await_first_pass() {
  eventually([&] { return !program->out().empty() || program->has_exited(); });
  ASSERT_EQ(program->out(), "mirror_directory: first pass done\n") << program->err();
}

std::string MirrorTest::differences_now() const {
  return differences(snapshot(source), snapshot(target));
}

testing::AssertionResult MirrorTest::converges() const {
  if (eventually([&] { return differences_now().empty(); })) return testing::AssertionSuccess();
  return testing::AssertionFailure() << differences_now() << program->err();
}

}  // namespace reconq::mirror_test
