// What the ledger knows of each namespace, whether or not the queue is told of them.
//
// One thread, the feeder, uses the table. Runs reach a Namespace through their key's row, and touch
// only its `running` and `waits`. Namespaces never move, and are freed only with the table.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "driver/histogram.hpp"
#include "driver/wait_log.hpp"

namespace reconq::replay {

/// What comes before the key's first slash. Empty if it has none.
[[nodiscard]] std::string_view namespace_of(std::string_view key) noexcept;

struct Namespace {
  std::string_view name;   ///< Empty for the keys that have none.
  std::size_t number = 0;  ///< In order of first appearance.
  std::uint64_t keys = 0;
  std::atomic<std::uint32_t> running{0};  ///< Counted only under a cap.
  WaitLog waits;
};

/// The name, or if that is over `max_bytes`, a short one that no other namespace has. The result
/// may point into `spare`.
[[nodiscard]] std::string_view tenant_of(const Namespace& name_space, std::size_t max_bytes,
                                         std::string& spare);

/// The figures of one namespace, or of several together.
struct GroupWaits {
  std::uint64_t keys = 0;
  Waits waits{};
};

struct NamedWaits {
  std::string name{};
  GroupWaits group{};
};

/// Each key is in one of the three parts.
struct NamespaceReport {
  std::size_t count = 0;            ///< Of namespaces, listed or not.
  std::vector<NamedWaits> worst{};  ///< By longest wait, and then by name.
  std::optional<GroupWaits> others{};
  std::optional<GroupWaits> no_namespace{};
};

class NamespaceTable {
 public:
  /// Counts new keys towards the namespace of `key`, whose bytes must outlive the table.
  Namespace& add_keys(std::string_view key, std::size_t count);

  /// Names at most `listed` namespaces.
  [[nodiscard]] NamespaceReport report(std::size_t listed) const;
  /// Leaves out the allocator's overhead.
  [[nodiscard]] std::size_t bytes() const noexcept;

 private:
  std::deque<Namespace> all_;
  std::unordered_map<std::string_view, Namespace*> by_name_;
};

}  // namespace reconq::replay
