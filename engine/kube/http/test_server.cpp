#include "kube/http/test_server.hpp"

#include <reconq/kube/values.hpp>

#include "base/sleep.hpp"

namespace reconq::detail::kube {
namespace {

/// The Status that a server would send.
Object status_for(const TestRequest& request, int code) {
  const char* reason = "";
  if (code == 404) reason = "NotFound";
  if (code == 409) reason = request.method == "POST" ? "AlreadyExists" : "Conflict";
  return to_object({{"kind", "Status"},
                    {"code", code},
                    {"reason", reason},
                    {"details", {{"name", request.path.substr(request.path.rfind('/') + 1)}}}});
}

}  // namespace

Config test_config() {
  Config config;
  config.cluster.address.label = "test";
  config.default_namespace = "default";
  return config;
}

HttpReply exchange_in_test(const ClientOptions& options, const Request& request,
                           const RequestDeadline& deadline, const ReplyHandlers& handlers) {
  const std::size_t mark = request.path.find('?');
  const TestRequest given{.method = request.method,
                          .path = request.path.substr(0, mark),
                          .query = mark == std::string::npos ? "" : request.path.substr(mark + 1),
                          .content_type = request.body.empty() ? "" : request.content_type,
                          .body = request.body.empty() ? Object() : Object::parse(request.body)};
  const bool watches = ('&' + given.query).find("&watch=true") != std::string::npos;
  const TestReply answer = watches ? TestReply() : options.respond(given);

  HttpReply reply;
  reply.status = answer.status;
  if (answer.retry_after.count() > 0)
    reply.retry_after = std::to_string(answer.retry_after.count());
  handlers.on_headers(reply);
  if (answer.status / 100 != 2) {
    reply.body = (answer.body == Object() ? status_for(given, answer.status) : answer.body).dump();
    return reply;
  }
  handlers.on_data({});
  if (watches) {
    sleep_unless_stopped(deadline.at - RequestDeadline::now(), deadline.stop);
    deadline.check("the server");
  } else {
    handlers.on_data(answer.body.dump());
  }
  handlers.on_data({});
  return reply;
}

}  // namespace reconq::detail::kube
