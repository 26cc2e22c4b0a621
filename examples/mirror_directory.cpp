// Keeps one directory tree equal to another. A key is a path, inotify is the source of events, and
// each run makes one entry of the target match. docs/mirror.md has the rules and limits.
#include <poll.h>
#include <sys/inotify.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <cstdint>
#include <exception>
#include <iostream>
#include <stop_token>
#include <string>
#include <string_view>
#include <system_error>
#include <thread>
#include <vector>

#include <reconq/reconq.hpp>

#include "mirror/console.hpp"
#include "mirror/reconciler.hpp"

namespace mirror {
namespace {

using namespace std::chrono_literals;

constexpr auto kForever = std::chrono::hours::max();
constexpr auto kChangeDelay = 20ms;  // The events of one save merge into one run.

class Mirror {
 public:
  Mirror(Console& console, const fs::path& source, const fs::path& target)
      : console_(console), source_("SOURCE", source), target_("TARGET", target) {}

  void run() {
    controller_.add("");
    controller_.start();
    std::jthread announcer([this](const std::stop_token& stop) { announce_first_pass(stop); });
    try {
      read_events_until_stopped();
    } catch (const std::exception& error) {
      console_.fail(error.what());
    }
    announcer.request_stop();
    controller_.shutdown(reconq::Shutdown::finish_running, kForever);
  }

 private:
  reconq::Result reconcile(const std::string& key, const reconq::Context& context) {
    try {
      const Reconciler::Outcome outcome = reconciler_.sync(key, context.stop_token());
      if (outcome == Reconciler::Outcome::held) return reconq::Result::after(Grace::kQuiet);
      if (outcome == Reconciler::Outcome::skipped) {
        console_.complain(key, "skipped: not a file, a directory or a symbolic link");
      } else {
        console_.clear_complaint(key);
      }
      return reconq::Result::done();
    } catch (const std::system_error& error) {
      // A tree that changes under a run causes these. They are news only if they last.
      const int code = error.code().value();
      const bool race = code == ENOENT || code == EEXIST || code == EISDIR || code == ENOTDIR ||
                        code == EPERM;  // From ext4, for O_TMPFILE in a removed directory.
      if (code != ECANCELED && (!race || context.failures() >= 5)) {
        console_.complain(key, std::string(error.what()) + "; will retry");
      }
      return reconq::Result::retry();
    } catch (const std::exception& error) {
      console_.fail(error.what());
      return reconq::Result::give_up();
    }
  }

  void read_events_until_stopped() {
    std::array<pollfd, 3> waits{{{console_.stop_fd(), POLLIN, 0},
                                 {source_.watches.fd(), POLLIN, 0},
                                 {target_.watches.fd(), POLLIN, 0}}};
    while (waits[0].revents == 0) {
      for (const Event& event : source_.watches.read()) on_event(source_, event);
      for (const Event& event : target_.watches.read()) on_event(target_, event);
      if (::poll(waits.data(), waits.size(), -1) < 0 && errno != EINTR) check(-1, "cannot poll");
    }
  }

  void on_event(const Tree& tree, const Event& event) {
    const auto& [path, mask] = event;
    if (mask & (IN_MOVE_SELF | IN_IGNORED)) throw tree.lost();
    if (mask & IN_Q_OVERFLOW) {
      console_.say(STDERR_FILENO, "inotify's queue overflowed; comparing both trees again");
      reconciler_.relist("");
    }
    if ((mask & IN_ISDIR) && (mask & (IN_MOVE | IN_DELETE))) reconciler_.relist(path);

    const bool in_source = &tree == &source_;
    const bool removed = in_source && (mask & IN_DELETE);
    if (removed) grace_.on_removal();
    const auto delay = removed ? Grace::kQuiet : kChangeDelay;
    controller_.add_after(path, delay);
    if (mask & (IN_CREATE | IN_DELETE | IN_MOVE)) controller_.add_after(parent_of(path), delay);
    if (!in_source) return;
    if (const auto inode = links_.key_for(path)) controller_.add_after(*inode, delay);
  }

  // A barrier covers the keys known so far, and their runs find more. Unlike wait_settled, this
  // ends even if a file that is written all the time keeps a worker busy.
  void announce_first_pass(const std::stop_token& stop) {
    std::uint64_t before = 0;
    do {
      before = reconciler_.discoveries();
    } while (controller_.barrier().wait(kForever) && reconciler_.discoveries() != before);
    // The last copies added their directories, whose times they changed.
    if (controller_.barrier().wait(kForever) && !stop.stop_requested() && !console_.failed()) {
      console_.say(STDOUT_FILENO, "first pass done");
    }
  }

  Console& console_;
  Tree source_;
  Tree target_;
  HardLinks links_;
  Grace grace_;
  Reconciler reconciler_{source_, target_, links_, grace_,
                         [this](const std::string& key) { controller_.add(key); }};
  reconq::Controller<std::string> controller_{
      [this](std::string_view key, reconq::Context& context) {
        return reconcile(std::string(key), context);
      },
      {.name = "mirror",
       .workers = 4,
       .queue = {.backoff = reconq::Backoff::exponential(10ms, 30s),
                 // A run sees all that came before it, so it serves the events still delayed.
                 .pending_delay = reconq::PendingDelay::clear}}};
};

constexpr std::string_view kUsage = "usage: mirror_directory [--overwrite] [--] SOURCE TARGET\n";
constexpr std::string_view kHelp =
    "Keeps the directory TARGET equal to SOURCE, until SIGINT or SIGTERM.\n"
    "  --overwrite  Accept a TARGET that is not empty, and delete from it what SOURCE lacks.\n";

}  // namespace
}  // namespace mirror

int main(int argc, char** argv) {
  std::vector<mirror::fs::path> roots;
  bool overwrite = false;
  bool options_ended = false;
  for (int i = 1; i < argc; ++i) {
    const std::string_view argument = argv[i];
    if (options_ended || !argument.starts_with('-')) {
      roots.emplace_back(argument);
    } else if (argument == "--") {
      options_ended = true;
    } else if (argument == "--overwrite") {
      overwrite = true;
    } else if (argument == "--help" || argument == "-h") {
      std::cout << mirror::kUsage << mirror::kHelp;
      return 0;
    } else {
      std::cerr << "mirror_directory: unknown option " << argument << '\n' << mirror::kUsage;
      return 2;
    }
  }
  if (roots.size() != 2 || roots[0].empty() || roots[1].empty()) {
    std::cerr << mirror::kUsage;
    return 2;
  }

  mirror::Console console;
  try {
    mirror::prepare_roots(roots[0], roots[1], overwrite);
    mirror::Mirror(console, roots[0], roots[1]).run();
  } catch (const std::exception& error) {
    console.fail(error.what());
  }
  return console.failed() ? 1 : 0;
}
