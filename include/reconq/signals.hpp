#pragma once

#include <stop_token>

namespace reconq {

/// Returns a token that fires at the first SIGINT or SIGTERM, to pass to Manager::run. A second
/// signal ends the process at once, with status 1.
///
/// The first call replaces the handlers of both signals and starts a thread, on which the token's
/// callbacks run. Later calls return the same token. Any thread may call it, at any time. Nothing
/// else in reconq touches signals. Throws std::system_error if the thread cannot start.
[[nodiscard]] std::stop_token stop_on_signals();

}  // namespace reconq
