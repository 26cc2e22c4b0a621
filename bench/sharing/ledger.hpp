// Follows each cache line from thread to thread, as caches of unlimited size would.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <source_location>
#include <unordered_map>

namespace reconq::sharing {

enum class Op : std::uint8_t { add, merged_add, add_after, get, try_get, done, empty_try_get };
inline constexpr std::array kOpNames{"add",     "merged add", "add_after",    "get",
                                     "try_get", "done",       "empty try_get"};

struct Counts {
  std::uint64_t calls = 0;
  std::uint64_t writes = 0;
  std::uint64_t transfers = 0;    ///< Writes to a line that another thread wrote last.
  std::uint64_t read_misses = 0;  ///< Loads of a line that another thread has written since.
};

struct Report {
  std::array<Counts, kOpNames.size()> by_op{};
  /// Without empty try_gets, so that polling cannot dilute a share.
  std::uint64_t operations = 0;
  std::uint64_t hottest = 0;  ///< The transfers of the line that has most.
  std::source_location hottest_site;
  /// The same within each window, summed. It shows a crowd that moves from line to line.
  std::uint64_t hottest_by_window = 0;

  [[nodiscard]] double share(std::uint64_t transfers) const {
    return static_cast<double>(transfers) / static_cast<double>(operations);
  }
};

/// For one thread at a time.
class Ledger {
 public:
  static constexpr std::size_t kMaxThreads = 64;
  static constexpr std::uint64_t kWindow = 64;  ///< In operations.

  /// What a thread accesses between these two is one call.
  void begin(std::size_t thread) noexcept;
  void end(Op op) noexcept;

  /// Returns the counts and clears them. Lines stay where they are.
  Report take_report();

  void read(const void* address);
  void write(const void* address, std::source_location site);

 private:
  struct Line {
    std::uint64_t writer = 0;  // Both have a bit for each thread.
    std::uint64_t holders = 0;
    std::uint64_t transfers = 0;
  };

  std::unordered_map<std::uintptr_t, Line> lines_;
  std::unordered_map<const Line*, std::uint64_t> window_;
  std::uint64_t hottest_in_window_ = 0;
  Report report_;
};

}  // namespace reconq::sharing
