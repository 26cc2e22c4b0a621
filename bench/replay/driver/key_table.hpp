// The ledger's memory: a row for each key of the input, and in it an account for each copy.
//
// One thread, the feeder, may call anything. Any thread may call find, which takes no lock and
// writes nothing. Rows never move and are freed only with the table, so memory follows the number
// of keys seen.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory_resource>
#include <span>
#include <string_view>
#include <vector>

#include "driver/namespaces.hpp"

namespace reconq::replay {

/// What is known of one queue key. ledger.hpp says why each access is relaxed.
struct Account {
  /// When the oldest event that no run has begun after was added, or 0. The feeder writes it only
  /// while it is 0, and runs only while it is not.
  std::atomic<std::int64_t> waiting_since_ns{0};
  std::atomic<std::uint32_t> events{0};  ///< Written by the feeder. It may wrap.
  std::atomic<std::uint32_t> served{0};  ///< `events` as the last successful run began.
  std::atomic<std::uint32_t> runs{0};
  std::atomic<std::uint32_t> running{0};
};

/// Constant once published, but for the contents of the accounts and the namespace.
struct Row {
  std::size_t hash;
  std::string_view key;
  std::span<Account> accounts;
  Namespace* name_space;  ///< Shared by all copies.
};

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): it keeps two cache lines apart.
class KeyTable {
 public:
  explicit KeyTable(std::size_t copies);

  /// Finds the row or makes it.
  const Row& insert(std::string_view key);
  /// Finds every key whose insert happens-before this call. Null for an unknown key.
  [[nodiscard]] const Row* find(std::string_view key) const noexcept;

  [[nodiscard]] const std::deque<Row>& rows() const noexcept { return rows_; }
  [[nodiscard]] const NamespaceTable& namespaces() const noexcept { return namespaces_; }
  /// Leaves out the allocator's overhead.
  [[nodiscard]] std::size_t bytes() const noexcept { return bytes_ + namespaces_.bytes(); }

 private:
  using Index = std::vector<std::atomic<const Row*>>;

  [[nodiscard]] const Row* find(std::string_view key, std::size_t hash) const noexcept;
  void grow(std::size_t slots);
  static void place(Index& index, const Row& row) noexcept;

  std::atomic<const Index*> current_{nullptr};

  // The rest is the feeder's, and kept off the cache line that every run reads.
  alignas(64) std::size_t copies_;
  std::size_t bytes_ = 0;
  std::pmr::monotonic_buffer_resource arena_;
  NamespaceTable namespaces_;
  std::deque<Row> rows_;
  // Outgrown ones stay, since a run may be reading one. Together they are smaller than the last.
  std::deque<Index> indexes_;
};

}  // namespace reconq::replay
