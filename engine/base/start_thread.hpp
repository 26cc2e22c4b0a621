#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <thread>

#include <reconq/queue_options.hpp>

namespace reconq::detail {

/// Starts a named thread that runs `on_start`, if set, and then `body`. Waits for `on_start`, and
/// if that throws, joins the thread and throws the same.
std::thread start_thread(const std::string& name,
                         const std::function<void(ThreadRole, std::size_t)>& on_start,
                         ThreadRole role, std::size_t index, std::function<void()> body);

}  // namespace reconq::detail
