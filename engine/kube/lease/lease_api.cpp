#include "kube/lease/lease_api.hpp"

#include <utility>

#include "kube/text.hpp"
#include "kube/watch/listing.hpp"

namespace reconq::detail::kube {

std::string_view holder_of(const Object& lease) noexcept {
  return lease["spec"]["holderIdentity"].string().value_or("");
}

std::string micro_time(std::chrono::system_clock::time_point time) {
  return timestamp(time, "%Y-%m-%dT%H:%M:%E6SZ");
}

Object with_spec(const Object& lease, const std::string& members) {
  return lease.merged(Object::parse(R"({"spec":{)" + members + "}}"));
}

void throw_lost(const std::string& name) {
  throw Conflict("reconq: Lease " + name + " was taken or deleted", 409, "Conflict");
}

LeaseApi::LeaseApi(Client client, std::string namespace_name, Duration timeout)
    : client_(std::move(client)), namespace_(std::move(namespace_name)), timeout_(timeout) {}

Object LeaseApi::blank(std::string_view name, const std::string& metadata) const {
  return Object::parse(R"({"apiVersion":"coordination.k8s.io/v1","kind":"Lease","metadata":{)"
                       R"("name":)" +
                       quote(name) + R"(,"namespace":)" + quote(namespace_) + metadata + "}}");
}

std::optional<Object> LeaseApi::get(std::string_view name, const std::stop_token& stop) const try {
  return client_.get(resource_, namespace_ + '/' + std::string(name),
                     {.stop = stop, .timeout = timeout_});
} catch (const NotFound&) {
  return std::nullopt;
}

std::vector<Object> LeaseApi::list(const std::string& labels, std::size_t buckets,
                                   const std::stop_token& stop) const {
  const std::size_t pages = 1 + (2 * buckets / kPageSize);
  return client_.list(resource_, {.namespace_name = namespace_, .labels = labels},
                      {.stop = stop, .timeout = timeout_.nanoseconds() * pages});
}

std::optional<Object> LeaseApi::compare_and_swap(const Object& lease,
                                                 const std::stop_token& stop) const {
  const bool exists = !lease.resource_version().empty();
  const RequestOptions options{.stop = stop, .timeout = timeout_};
  try {
    // An update carries the uid, so it fails with a conflict instead of recreating a deleted Lease.
    return exists ? client_.update(resource_, lease, options)
                  : client_.create(resource_, lease, options);
  } catch (const Conflict&) {
    return std::nullopt;
  } catch (const NotFound&) {
    if (!exists) throw;  // The namespace is missing.
    return std::nullopt;
  }
}

void LeaseApi::remove(const Object& lease, const std::stop_token& stop) const try {
  client_.remove(resource_, lease.key(),
                 {.stop = stop,
                  .resource_version = std::string(lease.resource_version()),
                  .timeout = timeout_});
} catch (const Conflict&) {  // NOLINT(bugprone-empty-catch): another member got in first.
}

}  // namespace reconq::detail::kube
