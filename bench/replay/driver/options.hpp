#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>

#include "reader/reader.hpp"

namespace reconq::replay {

struct Options {
  std::string path{};
  Format format = Format::detect;
  std::size_t workers = 4;
  std::size_t batch = 0;  ///< The most keys in a batch; 0 means a plain reconciler.
  std::size_t copies = 1;
  std::chrono::nanoseconds work{};
  std::uint32_t fail_first = 0;
  double fail_rate = 0;
  std::uint64_t seed = 1;
  double rate = 0;  ///< Events a second; 0 means as fast as they can be read.
  std::chrono::nanoseconds backoff_base = std::chrono::milliseconds(5);
  std::chrono::nanoseconds backoff_cap = std::chrono::seconds(1000);
  bool tenant_by_namespace = false;
  std::size_t tenant_cap = 0;                    ///< 0 means none.
  std::chrono::nanoseconds debounce{};           ///< 0 means none.
  std::chrono::nanoseconds debounce_max_wait{};  ///< 0 means the library's default.
  std::size_t show_namespaces = 5;
  bool json = false;
};

struct Command {
  Options options{};
  /// If not empty, the help or the version: print it instead of replaying.
  std::string answer{};
};

class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Throws UsageError.
[[nodiscard]] Command parse_command(int argc, const char* const* argv);

}  // namespace reconq::replay
