// A whole list, page by page.
#pragma once

#include <cstddef>
#include <exception>
#include <functional>
#include <stop_token>
#include <string>

#include "kube/http/transport.hpp"

namespace reconq::detail::kube {

inline constexpr std::size_t kPageSize = 500;

struct Listing {
  std::string path;  ///< With its selectors.
  std::size_t page_size = kPageSize;
  /// A resource version. If it is empty, or the server cannot serve it, the list is current.
  std::string not_older_than{};
  /// Some resources, such as metrics, have none, and cannot be watched.
  bool needs_version = true;
  std::stop_token stop{};
  Nanos timeout = kForever;
  /// Allowed even if the client's timeout is shorter.
  Nanos least_silence = 0;
  std::function<void(Object&&)> on_item;
  /// As ListReader::OnUnreadable.
  std::function<void(const Object&, const std::exception_ptr&)> on_unreadable;
  /// The items so far are void, and the list starts again.
  std::function<void()> on_restart;
};

/// Returns the list's resource version. If it throws, the items so far are void.
std::string list_all(Transport& transport, const Listing& listing);

/// The resource version that a list would have now. It fetches at most one item, and does not
/// wait out a refusal, which may be a sign of a restore.
std::string current_version(Transport& transport, const std::string& path, Nanos least_silence,
                            const std::stop_token& stop);

/// Whether the server is behind the resource version that it was asked for.
bool is_version_too_large(const Error& error) noexcept;

}  // namespace reconq::detail::kube
