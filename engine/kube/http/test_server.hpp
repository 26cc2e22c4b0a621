// Stands in for the server where ClientOptions::respond is set.
#pragma once

#include "kube/config/config.hpp"
#include "kube/http/exchange.hpp"

namespace reconq::detail::kube {

Config test_config();

/// As Connection::exchange.
HttpReply exchange_in_test(const ClientOptions& options, const Request& request,
                           const RequestDeadline& deadline, const ReplyHandlers& handlers);

}  // namespace reconq::detail::kube
