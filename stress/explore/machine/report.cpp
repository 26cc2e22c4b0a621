#include "machine/report.hpp"

#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <map>
#include <set>
#include <sstream>
#include <vector>

#include "machine/mode.hpp"

namespace reconq::explore {
namespace {

struct TraceLine {
  ThreadId thread;
  std::string what;
  Site site;
};

std::vector<TraceLine> trace_lines;

std::map<Site, std::string> look_up(const std::set<Site>& sites) {
  std::ostringstream command;
  command << "addr2line -a -i -e /proc/" << getpid() << "/exe </dev/null" << std::hex;
  for (const Site site : sites) command << ' ' << site - 1;

  std::map<Site, std::string> sources;
  // NOLINTNEXTLINE(bugprone-command-processor): it holds only addresses and a process id.
  std::FILE* output = popen(command.str().c_str(), "r");
  if (output == nullptr) return sources;
  std::string* source = nullptr;
  for (std::array<char, 1024> buffer{}; std::fgets(buffer.data(), buffer.size(), output);) {
    const std::string line = buffer.data();
    if (line.starts_with("0x")) {
      source = &sources[static_cast<Site>(std::stoul(line, nullptr, 16)) + 1];
    } else if (source != nullptr && line.find("/c++/") == std::string::npos) {
      const std::string place = line.substr(line.rfind('/') + 1);
      *source += (source->empty() ? "" : " < ") + place.substr(0, place.find_first_of(" \n"));
    }
  }
  pclose(output);
  return sources;
}

}  // namespace

void fail(const std::string& what) {
  const AsHost host;
  print_trace();
  std::cerr << "reconq-explore: FAILED: " << what << '\n';
  if (describe_execution) std::cerr << describe_execution() << '\n';
  std::_Exit(EXIT_FAILURE);
}

void catch_crashes() {
  struct sigaction action{};
  action.sa_handler = [](int signal) {
    guest_runs = false;
    // NOLINTNEXTLINE(bugprone-signal-handler): it exits, and the guest holds no real lock.
    fail("crash with signal " + std::to_string(signal));
  };
  action.sa_flags = static_cast<int>(SA_RESETHAND);
  for (const int signal : {SIGSEGV, SIGBUS, SIGABRT, SIGILL, SIGFPE}) {
    sigaction(signal, &action, nullptr);
  }
}

void trace(ThreadId thread, const std::string& what, Site site) {
  trace_lines.push_back({thread, what, site});
}

void print_trace() {
  if (trace_lines.empty()) return;
  std::set<Site> sites;
  for (const TraceLine& line : trace_lines) {
    if (line.site != 0) sites.insert(line.site);
  }
  std::map<Site, std::string> sources = look_up(sites);
  for (const TraceLine& line : trace_lines) {
    std::cout << 'T' << line.thread << ' ' << line.what << "  " << sources[line.site] << '\n';
  }
  std::cout.flush();
  trace_lines.clear();
}

std::string source_of(Site site) {
  const std::string source = look_up({site})[site];
  return source.empty() ? "the standard library" : source;
}

}  // namespace reconq::explore
