#include <cerrno>
#include <stdexcept>
#include <utility>

#include <reconq/kube/client.hpp>

#include "kube/http/transport.hpp"
#include "kube/path.hpp"
#include "kube/request_deadline.hpp"
#include "kube/text.hpp"
#include "kube/watch/own_writes.hpp"

namespace reconq {

std::string detail::kube::program_name() {
  // The server takes a field manager of up to 128 printable characters.
  const std::string name = printable(without_blanks(program_invocation_short_name), 100);
  return name.empty() ? "unknown" : name;
}

}  // namespace reconq

namespace reconq::kube {
namespace {

using detail::kube::add_query;
using detail::kube::collection_path;
using detail::kube::concat;
using detail::kube::object_path;

detail::Nanos timeout_of(const detail::kube::Transport& transport, const auto& options) {
  return detail::kube::timeout_or(options.timeout,
                                  transport.options().timeout.nanoseconds().count());
}

Object send_request(detail::kube::Transport& transport, const auto& options,
                    detail::kube::Request request) {
  request.stop = options.stop;
  request.timeout = timeout_of(transport, options);
  return transport.fetch(request);
}

const char* field_validation_value(FieldValidation validation) {
  switch (validation) {
    case FieldValidation::server_default:
      return "";
    case FieldValidation::ignore:
      return "Ignore";
    case FieldValidation::strict:
      return "Strict";
  }
  throw std::invalid_argument("reconq: field_validation is not one of its values");
}

/// Sends a request that changes an object, and passes the change on to the client's informers.
Object send_change(const Client& client, const Resource& resource, std::string_view subresource,
                   const auto& options, const detail::kube::Request& request) {
  detail::kube::Transport& transport = detail::kube::Access::transport(client);
  const detail::kube::RequestDeadline deadline{
      .during = detail::kube::request_label(request),
      .stop = options.stop,
      .at = detail::kube::RequestDeadline::after(timeout_of(transport, options))};
  Object reply = send_request(transport, options, request);
  detail::kube::Access::own_writes(client).publish(
      transport, {.resource = resource,
                  .key = request.key,
                  .reply = reply,
                  .deadline = deadline,
                  .subresource = subresource,
                  .is_delete = std::string_view(request.method) == "DELETE"});
  return reply;
}

Object send_write(const Client& client, const Resource& resource, const auto& options,
                  detail::kube::Request request) {
  add_query(request.path, "fieldValidation", field_validation_value(options.field_validation));
  return send_change(client, resource, options.subresource, options, request);
}

std::string path_of_object(const Resource& resource, const Object& object,
                           std::string_view subresource) {
  if (object.name().empty()) throw std::invalid_argument("reconq: the object has no metadata.name");
  // It would pass for a key, and name an object in some other namespace.
  if (object.name().find('/') != std::string_view::npos) {
    throw std::invalid_argument("reconq: the object's metadata.name has a slash");
  }
  return object_path(resource, object.key(), subresource);
}

/// The server reads an apply as YAML, which refuses these characters or takes them for line breaks
/// unless they are escaped: U+007F to U+009F, U+2028, U+2029, U+FFFE and U+FFFF.
std::string json_for_yaml(std::string_view json) {
  std::string out;
  out.reserve(json.size());
  while (!json.empty()) {
    // An Object's text is valid UTF-8.
    const auto lead = static_cast<unsigned char>(json.front());
    const std::size_t size = lead >= 0xe0 && lead < 0xf0 ? 3 : lead == 0xc2 ? 2 : 1;
    const std::string_view bytes = json.substr(0, size);
    json.remove_prefix(bytes.size());
    unsigned code = size == 1 ? lead : lead & 0x1fU;
    for (const char c : bytes.substr(1))
      code = code << 6U | (static_cast<unsigned char>(c) & 0x3fU);
    if (code == 0x7f || (size == 2 && code <= 0x9f) || code == 0x2028 || code == 0x2029 ||
        code >= 0xfffe) {
      out += "\\u";
      out += detail::kube::hex_of(static_cast<char>(code >> 8U));
      out += detail::kube::hex_of(static_cast<char>(code & 0xffU));
    } else {
      out += bytes;
    }
  }
  return out;
}

const char* propagation_policy(Propagation propagation) {
  switch (propagation) {
    case Propagation::server_default:
      return "null";
    case Propagation::background:
      return R"("Background")";
    case Propagation::foreground:
      return R"("Foreground")";
    case Propagation::orphan:
      return R"("Orphan")";
  }
  throw std::invalid_argument("reconq: RemoveOptions::propagation is not one of its values");
}

}  // namespace

Client::Client(const ClientOptions& options)
    : transport_(std::make_shared<detail::kube::Transport>(options)),
      own_writes_(std::make_shared<detail::kube::OwnWrites>()) {}

const std::string& Client::default_namespace() const noexcept {
  return transport_->default_namespace();
}

std::vector<RequestCount> Client::request_counts() const { return transport_->request_counts(); }

Object Client::get(const Resource& resource, std::string_view key,
                   const RequestOptions& options) const {
  return send_request(*transport_, options,
                      {.path = object_path(resource, key, options.subresource), .key = key});
}

Object Client::create(const Resource& resource, const Object& object,
                      const RequestOptions& options) const {
  std::string path = options.subresource.empty()
                         ? collection_path(resource, object.namespace_name())
                         : path_of_object(resource, object, options.subresource);
  return send_write(
      *this, resource, options,
      {.method = "POST", .path = std::move(path), .body = object.dump(), .key = object.key()});
}

Object Client::update(const Resource& resource, const Object& object,
                      const RequestOptions& options) const {
  return send_write(*this, resource, options,
                    {.method = "PUT",
                     .path = path_of_object(resource, object, options.subresource),
                     .body = object.dump(),
                     .key = object.key()});
}

Object Client::patch(const Resource& resource, std::string_view key, const Object& changes,
                     const RequestOptions& options) const {
  return send_write(*this, resource, options,
                    {.method = "PATCH",
                     .path = object_path(resource, key, options.subresource),
                     .content_type = "application/merge-patch+json",
                     .body = changes.dump(),
                     .key = key});
}

Object Client::apply(const Resource& resource, const Object& object,
                     const ApplyOptions& options) const {
  std::string path = path_of_object(resource, object, options.subresource);
  if (object.api_version().empty() || object.kind().empty()) {
    throw std::invalid_argument("reconq: an object to apply needs its apiVersion and kind");
  }
  add_query(path, "fieldManager",
            options.field_manager.empty() ? transport_->program() : options.field_manager);
  if (options.force) add_query(path, "force", "true");
  return send_write(*this, resource, options,
                    {.method = "PATCH",
                     .path = std::move(path),
                     .content_type = "application/apply-patch+yaml",
                     .body = json_for_yaml(object.dump()),
                     .key = object.key()});
}

bool Client::remove(const Resource& resource, std::string_view key,
                    const RemoveOptions& options) const {
  const auto or_null = [](const std::string& text) { return text.empty() ? "null" : quote(text); };
  const std::string body = concat(
      {R"({"apiVersion":"v1","kind":"DeleteOptions","propagationPolicy":)",
       propagation_policy(options.propagation), R"(,"preconditions":{"uid":)", or_null(options.uid),
       R"(,"resourceVersion":)", or_null(options.resource_version), "}}"});
  try {
    send_change(*this, resource, {}, options,
                {.method = "DELETE", .path = object_path(resource, key), .body = body, .key = key});
    return true;
  } catch (const detail::kube::NoSuchObject&) {
    return false;
  }
}

}  // namespace reconq::kube
