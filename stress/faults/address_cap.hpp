// Sets RLIMIT_AS for this process.
#pragma once

#include <sys/resource.h>
#include <unistd.h>

#include <cstddef>
#include <fstream>

#include "check.hpp"

namespace reconq::stress::faults {

inline void allow_only(std::size_t more_bytes) {
  std::size_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  rlimit limit{};
  getrlimit(RLIMIT_AS, &limit);
  limit.rlim_cur = pages * static_cast<std::size_t>(sysconf(_SC_PAGESIZE)) + more_bytes;
  expect(pages != 0 && setrlimit(RLIMIT_AS, &limit) == 0, "cannot cap the address space");
}

inline void lift_cap() {
  rlimit limit{};
  getrlimit(RLIMIT_AS, &limit);
  limit.rlim_cur = limit.rlim_max;
  expect(setrlimit(RLIMIT_AS, &limit) == 0, "cannot lift the cap");
}

}  // namespace reconq::stress::faults
