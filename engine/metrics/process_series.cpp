#include "metrics/process_series.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <exception>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <sstream>
#include <stdexcept>
#include <string>
#include <system_error>
#include <vector>

#include <reconq/detail/log.hpp>

namespace reconq::detail {
namespace {

/// The words after the last `marker` in a file.
std::vector<std::string> words_after(const char* path, const std::string& marker) {
  std::ifstream file(path);
  if (!file) throw std::system_error(errno, std::generic_category(), path);
  std::ostringstream content;
  content << file.rdbuf();
  const std::string text = std::move(content).str();
  const std::size_t found = text.rfind(marker);
  if (found == std::string::npos) throw std::runtime_error(path + std::string(" is malformed"));
  std::istringstream rest(text.substr(found + marker.size()));
  return {std::istream_iterator<std::string>(rest), {}};
}

void add_usage(Families& out) {
  // proc(5) numbers the fields from 1. The second is a name in parentheses, which may hold more.
  const std::vector<std::string> words = words_after("/proc/self/stat", ")");
  const auto field = [&](std::size_t number) { return std::stod(words.at(number - 3)); };
  const auto ticks_a_second = static_cast<double>(sysconf(_SC_CLK_TCK));
  const auto page_bytes = static_cast<double>(sysconf(_SC_PAGESIZE));
  const double boot_time = std::stod(words_after("/proc/stat", "\nbtime").at(0));

  out.counter({"process_cpu_seconds_total", "User and system CPU time."}, {},
              (field(14) + field(15)) / ticks_a_second);
  out.gauge({"process_start_time_seconds", "When the process started, since the Unix epoch."}, {},
            boot_time + field(22) / ticks_a_second);
  out.gauge({"process_virtual_memory_bytes", "The size of the address space."}, {}, field(23));
  out.gauge({"process_resident_memory_bytes", "Resident memory."}, {}, field(24) * page_bytes);
}

void add_descriptors(Families& out) {
  const auto listed = std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
  out.gauge({"process_open_fds", "Open file descriptors."}, {}, static_cast<double>(listed));
  if (rlimit limit{}; getrlimit(RLIMIT_NOFILE, &limit) == 0) {
    out.gauge({"process_max_fds", "The limit on open file descriptors."}, {},
              static_cast<double>(limit.rlim_cur));
  }
}

}  // namespace

void add_process_series(Families& out) {
  try {
    add_usage(out);
    add_descriptors(out);
  } catch (...) {
    log_exception("metrics server", {}, "cannot read the process's series",
                  std::current_exception());
  }
}

}  // namespace reconq::detail
