#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace reconq {

/// While all three have keys ready, they are served 1:4:16.
enum class Priority : std::uint8_t { low, normal, high };

/// Which deadline stands when an add meets a pending delay. An add with no delay is due now.
enum class Deadline : std::uint8_t { earliest, replace, latest };

/// A longer tenant throws std::invalid_argument.
inline constexpr std::size_t max_tenant_size = 1024;

/// docs/scheduling.md says what happens where two of these meet.
struct AddOptions {
  /// Can raise a live key's priority, and never lowers it. Unset keeps a live key's, else normal.
  std::optional<Priority> priority{};
  /// Tenants take turns within a priority. It is copied, and a live key keeps its first.
  std::string_view tenant{};
  Deadline deadline = Deadline::earliest;
  /// Clears the failure count, and ends a wait for backoff.
  bool reset_backoff = false;
  /// Asks a run in progress to stop, and ignores its Result.
  bool supersede = false;
  /// Says that nothing has changed, so this run waits at low priority and cuts no backoff short.
  /// A live key keeps its own priority for its other runs. With a delay, `deadline`,
  /// `reset_backoff` or `supersede`, the add is an ordinary one.
  bool resync = false;
  /// Bits of your own that say why. The next run to start gets those of all adds since the last.
  std::uint16_t reasons = 0;
};

namespace detail {
/// Whether they set no more than a priority, a tenant and reasons.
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
