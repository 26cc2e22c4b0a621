// The paths of requests. A bad resource, name or namespace throws std::invalid_argument.
#pragma once

#include <string>
#include <string_view>

#include "kube/access.hpp"

namespace reconq::detail::kube {

/// Such as "apps" for "apps/v1". It is empty for "v1".
std::string_view group_of(std::string_view api_version) noexcept;

/// With no namespace, that of the whole cluster.
std::string collection_path(const Resource& resource, std::string_view namespace_name);
std::string object_path(const Resource& resource, std::string_view key,
                        std::string_view subresource = {});
/// The collection's path, with the selectors in its query.
std::string selection_path(const Resource& resource, const Selection& selection);
/// Escapes the value. Adds nothing if it is empty.
void add_query(std::string& path, std::string_view name, std::string_view value);

}  // namespace reconq::detail::kube
