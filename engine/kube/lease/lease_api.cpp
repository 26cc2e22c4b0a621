#include "kube/lease/lease_api.hpp"

#include <array>
#include <ctime>
#include <utility>

#include "kube/listing.hpp"
#include "kube/path.hpp"
#include "kube/transport.hpp"

namespace reconq::detail::kube {

std::string_view holder_of(const Object& lease) noexcept {
  return lease["spec"]["holderIdentity"].string().value_or("");
}

std::string micro_time(std::chrono::system_clock::time_point time) {
  const auto whole = std::chrono::floor<std::chrono::seconds>(time);
  const std::time_t seconds = std::chrono::system_clock::to_time_t(whole);
  std::tm fields{};
  gmtime_r(&seconds, &fields);
  std::array<char, 32> text{};
  const std::size_t length = std::strftime(text.data(), text.size(), "%FT%T.", &fields);
  const auto micros = std::chrono::floor<std::chrono::microseconds>(time - whole).count();
  return std::string(text.data(), length) + std::to_string(1'000'000 + micros).substr(1) + 'Z';
}

Object with_spec(const Object& lease, const std::string& members) {
  return lease.merged(Object::parse(R"({"spec":{)" + members + "}}"));
}

void throw_lost(const std::string& name) {
  throw Conflict("reconq: Lease " + name + " was taken or deleted", 409, "Conflict");
}

LeaseApi::LeaseApi(Client client, std::string namespace_name, Duration timeout)
    : client_(std::move(client)), namespace_(std::move(namespace_name)), timeout_(timeout) {}

std::string LeaseApi::path_of(std::string_view name) const {
  return object_path(resource_, namespace_ + '/' + std::string(name));
}

Object LeaseApi::blank(std::string_view name, const std::string& metadata) const {
  return Object::parse(R"({"apiVersion":"coordination.k8s.io/v1","kind":"Lease","metadata":{)"
                       R"("name":)" +
                       quote(name) + R"(,"namespace":)" + quote(namespace_) + metadata + "}}");
}

std::optional<Object> LeaseApi::get(std::string_view name, const std::stop_token& stop) const try {
  return Access::transport(client_).fetch(
      {.path = path_of(name), .stop = stop, .timeout = timeout_.nanoseconds().count()});
} catch (const NotFound&) {
  return std::nullopt;
}

std::vector<Object> LeaseApi::list(const std::string& labels, const std::stop_token& stop) const {
  std::vector<Object> leases;
  list_all(Access::transport(client_),
           {.path = selection_path(resource_, {.namespace_name = namespace_, .labels = labels}),
            .stop = stop,
            .page_timeout = timeout_.nanoseconds().count(),
            .on_item = [&](Object&& lease) { leases.push_back(std::move(lease)); },
            .on_restart = [&] { leases.clear(); }});
  return leases;
}

std::optional<Object> LeaseApi::swap(const Object& lease, const std::stop_token& stop) const {
  const bool exists = !lease.resource_version().empty();
  try {
    // An update carries the uid, so it conflicts where it would create a Lease that was deleted.
    return Access::transport(client_).fetch(
        {.method = exists ? "PUT" : "POST",
         .path = exists ? path_of(lease.name()) : collection_path(resource_, namespace_),
         .body = lease.dump(),
         .stop = stop,
         .timeout = timeout_.nanoseconds().count()});
  } catch (const Conflict&) {
    return std::nullopt;
  } catch (const NotFound&) {
    if (!exists) throw;  // The namespace is missing.
    return std::nullopt;
  }
}

void LeaseApi::remove(const Object& lease, const std::stop_token& stop) const try {
  Access::transport(client_).fetch(
      {.method = "DELETE",
       .path = path_of(lease.name()),
       .body = R"({"preconditions":{"resourceVersion":)" + quote(lease.resource_version()) + "}}",
       .stop = stop,
       .timeout = timeout_.nanoseconds().count()});
} catch (const Error& error) {
  if (error.status() != 404 && error.status() != 409) throw;  // Another member got in first.
}

}  // namespace reconq::detail::kube
