#include "kube/config/plugin.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <map>
#include <optional>
#include <stdexcept>
#include <system_error>
#include <utility>
#include <vector>

#include "kube/request_deadline.hpp"
#include "kube/text.hpp"

namespace reconq::detail::kube {
namespace {

constexpr std::size_t kMaxPluginOutput = std::size_t{1} << 20U;
// How soon an exit or a stop is noticed. Waiting without polling would need SIGCHLD or a newer
// kernel.
constexpr int kPluginPollMilliseconds = 10;

void check_spawn_step(int error) {
  if (error != 0) throw std::system_error(error, std::generic_category());
}

std::string exec_info(const PluginConfig& plugin, const std::string& authority) {
  std::string cluster;
  if (!plugin.cluster_info.empty()) {
    cluster = R"("cluster":{)" + plugin.cluster_info;
    if (!authority.empty()) {
      cluster += R"(,"certificate-authority-data":)" + quote(to_base64(authority));
    }
    cluster += "},";
  }
  return concat({R"({"kind":"ExecCredential","apiVersion":)", quote(plugin.api_version),
                 R"(,"spec":{)", cluster, R"("interactive":false}})"});
}

std::vector<std::string> plugin_environment(const PluginConfig& plugin, std::string_view info) {
  std::map<std::string_view, std::string_view> values;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const std::size_t equals = text.find('=');
    if (equals == std::string_view::npos) continue;
    values.emplace(text.substr(0, equals), text.substr(equals + 1));
  }
  for (const auto& [name, value] : plugin.environment) values[name] = value;
  values["KUBERNETES_EXEC_INFO"] = info;
  std::vector<std::string> entries;
  entries.reserve(values.size());
  for (const auto& [name, value] : values) entries.push_back(concat({name, "=", value}));
  return entries;
}

std::vector<char*> null_terminated(std::vector<std::string>& strings) {
  std::vector<char*> pointers(strings.size() + 1, nullptr);
  std::ranges::transform(strings, pointers.begin(), [](std::string& text) { return text.data(); });
  return pointers;
}

/// A plugin's child process. The destructor kills it if it is still running.
class PluginProcess {
 public:
  PluginProcess() = default;
  PluginProcess(const PluginProcess&) = delete;
  PluginProcess& operator=(const PluginProcess&) = delete;

  ~PluginProcess() {
    for (const int end : pipe_) {
      if (end >= 0) close(end);
    }
    if (pid_ <= 0) return;
    kill(-pid_, SIGKILL);
    kill(pid_, SIGKILL);  // It may have left its group.
    while (waitpid(pid_, nullptr, 0) < 0 && errno == EINTR) {
    }
  }

  /// Throws std::system_error.
  void start(const PluginConfig& plugin, std::string_view info) {
    std::vector<std::string> arguments = plugin.arguments;
    arguments.insert(arguments.begin(), plugin.command);
    std::vector<std::string> environment = plugin_environment(plugin, info);
    if (pipe2(pipe_.data(), O_CLOEXEC) != 0) check_spawn_step(errno);

    posix_spawn_file_actions_t actions;
    check_spawn_step(posix_spawn_file_actions_init(&actions));
    const std::unique_ptr<posix_spawn_file_actions_t, int (*)(posix_spawn_file_actions_t*)>
        actions_owner(&actions, posix_spawn_file_actions_destroy);
    check_spawn_step(posix_spawn_file_actions_adddup2(&actions, pipe_[1], STDOUT_FILENO));
    check_spawn_step(
        posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0));
    check_spawn_step(posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1));

    // The plugin gets its own process group, so that its children are killed with it. It inherits
    // none of this program's signal settings.
    posix_spawnattr_t attributes;
    check_spawn_step(posix_spawnattr_init(&attributes));
    const std::unique_ptr<posix_spawnattr_t, int (*)(posix_spawnattr_t*)> attributes_owner(
        &attributes, posix_spawnattr_destroy);
    sigset_t signals;
    sigemptyset(&signals);
    check_spawn_step(posix_spawnattr_setsigmask(&attributes, &signals));
    sigfillset(&signals);
    check_spawn_step(posix_spawnattr_setsigdefault(&attributes, &signals));
    check_spawn_step(posix_spawnattr_setflags(
        &attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF));

    pid_t pid = 0;
    check_spawn_step(posix_spawnp(&pid, plugin.command.c_str(), &actions, &attributes,
                                  null_terminated(arguments).data(),
                                  null_terminated(environment).data()));
    pid_ = pid;
    close(std::exchange(pipe_[1], -1));
  }

  /// Reads until the plugin exits, not until the pipe closes: a daemon that it started may keep the
  /// pipe open.
  std::string output(Nanos limit, const std::stop_token& stop) {
    const Nanos deadline = RequestDeadline::after(limit);
    std::string text;
    int status = 0;  // Stays 0 if the program ignores SIGCHLD, or reaps every child itself.
    for (;;) {
      if (stop.stop_requested()) throw std::runtime_error("was stopped");
      if (RequestDeadline::now() >= deadline) {
        throw std::runtime_error("was killed after " + std::to_string(limit / 1'000'000) + " ms");
      }
      if (pid_ > 0 && waitpid(pid_, &status, WNOHANG) != 0) pid_ = 0;
      pollfd readable{.fd = pipe_[0], .events = POLLIN, .revents = 0};
      const int ready = poll(&readable, 1, pid_ > 0 ? kPluginPollMilliseconds : 0);
      if (ready == 0 && pid_ == 0) break;
      if (ready > 0) read_into(text);
    }
    if (WIFSIGNALED(status)) {
      throw std::runtime_error("was killed by signal " + std::to_string(WTERMSIG(status)));
    }
    if (WEXITSTATUS(status) != 0) {
      throw std::runtime_error("exited with status " + std::to_string(WEXITSTATUS(status)));
    }
    return text;
  }

 private:
  void read_into(std::string& text) {
    std::array<char, 4096> block{};
    const ssize_t count = read(pipe_[0], block.data(), block.size());
    if (count > 0) {
      text.append(block.data(), static_cast<std::size_t>(count));
      if (text.size() > kMaxPluginOutput) throw std::runtime_error("wrote more than 1 MiB");
    } else if (count == 0 || errno != EINTR) {
      close(std::exchange(pipe_[0], -1));
    }
  }

  std::array<int, 2> pipe_{-1, -1};
  pid_t pid_ = 0;
};

std::string plugin_field(Json status, std::string_view name, CredentialCheck check) {
  try {
    if (status[name].has_value() && !status[name].string())
      throw std::runtime_error("is not a string");
    const std::string_view value = status[name].string().value_or("");
    return value.empty() ? "" : check(value);
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(concat({"gave a status.", name, " that ", error.what()}));
  }
}

Credential read_credential(const PluginConfig& plugin, std::string_view output) {
  Object reply;
  try {
    reply = Object::parse(output);
  } catch (const std::invalid_argument&) {
    throw std::runtime_error("did not write one JSON object");
  }
  if (reply.kind() != "ExecCredential" || reply.api_version() != plugin.api_version) {
    throw std::runtime_error("did not write an ExecCredential of " + plugin.api_version);
  }
  const Json status = reply["status"];
  Credential credential{
      .token = plugin_field(status, "token", checked_token),
      .certificate = plugin_field(status, "clientCertificateData", checked_certificate),
      .key = plugin_field(status, "clientKeyData", checked_key)};
  if (credential.certificate.empty() != credential.key.empty() ||
      (credential.token.empty() && credential.key.empty())) {
    throw std::runtime_error("must give a token, or a certificate with its key");
  }
  if (const Json expiry = status["expirationTimestamp"]; expiry.has_value()) {
    const auto seconds = seconds_since_1970(expiry.string().value_or(""));
    if (!seconds) throw std::runtime_error("gave an expirationTimestamp that is not RFC 3339");
    credential.expiry = *seconds;
  }
  return credential;
}

}  // namespace

Credential run_plugin(const PluginConfig& plugin, const std::string& authority, Nanos limit,
                      const std::stop_token& stop) {
  // A command may have been written with its arguments or variables, which may be secrets.
  const std::string shown = plugin.command.substr(0, plugin.command.find_first_of(" ="));
  const std::string who =
      concat({"the exec plugin ", printable(shown, 300), shown == plugin.command ? " " : " ... "});
  try {
    PluginProcess process;
    process.start(plugin, exec_info(plugin, authority));
    return read_credential(plugin, process.output(limit, stop));
  } catch (const std::system_error& error) {
    const bool hint =
        error.code() == std::errc::no_such_file_or_directory && !plugin.install_hint.empty();
    throw std::runtime_error(
        concat({who, "cannot be run: ", error.code().message(), hint ? ". " : "",
                hint ? printable(without_blanks(plugin.install_hint)) : ""}));
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(who + error.what());
  }
}

}  // namespace reconq::detail::kube
