#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace reconq {

/// When all three have ready keys, low, normal and high keys start in the ratio 1:4:16.
enum class Priority : std::uint8_t { low, normal, high };

/// A key has at most one pending delay. This chooses its deadline when the key is added again: the
/// earlier of the two, the new one, or the later. An add with no delay counts as due now.
enum class Deadline : std::uint8_t { earliest, replace, latest };

/// The longest tenant name, in bytes. An add with a longer one throws std::invalid_argument.
inline constexpr std::size_t max_tenant_size = 1024;

/// Options for one add. docs/scheduling.md describes how they combine.
struct AddOptions {
  /// Can raise the priority of a live key, but never lowers it. If unset, a live key keeps its
  /// priority and a new key gets Priority::normal.
  std::optional<Priority> priority{};
  /// The group that the key belongs to, such as its namespace. Within a priority, tenants take
  /// turns. The name is copied. A live key keeps the tenant that it was first added with.
  std::string_view tenant{};
  Deadline deadline = Deadline::earliest;
  /// Clears the failure count, and ends a wait for backoff.
  bool reset_backoff = false;
  /// If the key is running, fires that run's stop token and ignores its Result.
  bool supersede = false;
  /// Marks a resync: nothing has changed, so the run waits at low priority and does not cut a
  /// backoff short. A live key keeps its own priority for its other runs. Ignored if the add also
  /// has a delay, `deadline`, `reset_backoff` or `supersede`.
  bool resync = false;
  /// Flags of your own that say why the key was added. The next run reads the bitwise OR of all
  /// adds since the previous run began, from Context::reasons.
  std::uint16_t reasons = 0;
};

namespace detail {
/// Whether the options set no more than a priority, a tenant and reasons.
constexpr bool only_labels(const AddOptions& options) noexcept {
  return options.deadline == Deadline::earliest && !options.reset_backoff && !options.supersede &&
         !options.resync;
}
constexpr bool is_plain(const AddOptions& options) noexcept {
  return !options.priority && options.tenant.empty() && options.reasons == 0 &&
         only_labels(options);
}
}  // namespace detail

}  // namespace reconq
