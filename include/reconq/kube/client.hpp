// Requests to a Kubernetes API server.
//
// Any thread may call any function. Copies of a Client share its credentials and connections. Each
// request blocks its caller, and has a connection to itself, which is reused afterwards.
//
// When a write returns, its result is in the store of each informer whose source uses this client,
// unless SourceOptions::read_own_writes is off.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include <reconq/detail/access.hpp>
#include <reconq/duration.hpp>
#include <reconq/kube/error.hpp>
#include <reconq/kube/object.hpp>

namespace reconq::detail::kube {
class OwnWrites;
class Transport;
/// The last part of argv[0].
std::string program_name();
}  // namespace reconq::detail::kube

namespace reconq::kube {

/// A request, as ClientOptions::respond gets it.
struct TestRequest {
  /// GET, POST, PUT, PATCH or DELETE.
  std::string method{};
  /// Such as "/api/v1/namespaces/shop/configmaps/settings".
  std::string path{};
  /// What follows the question mark, as it would be sent.
  std::string query{};
  /// The Content-Type header, which distinguishes a merge patch from an apply.
  std::string content_type{};
  Object body{};
};

/// A reply, as ClientOptions::respond returns it.
struct TestReply {
  /// The HTTP status. For any status except 2xx, the client throws the matching Error.
  int status = 200;
  /// For an error it may be left out, or be a Status.
  Object body{};
  /// As in a Retry-After header.
  std::chrono::seconds retry_after{};
};

struct ClientOptions {
  /// The path of a kubeconfig file, which must exist. If empty, the client reads the files in
  /// $KUBECONFIG, or else ~/.kube/config. If those name no cluster, it uses the pod's service
  /// account.
  std::string kubeconfig{};
  /// The kubeconfig context. If empty, the current context is used.
  std::string context{};
  std::string service_account_directory = "/var/run/secrets/kubernetes.io/serviceaccount";
  /// The User-Agent header. The part before its first slash is also the field manager of each
  /// write, which owns the fields that the write sets. It must start with a name, and have no
  /// control characters. The default is the name of the program's file.
  std::string user_agent = detail::kube::program_name();
  /// The time limit for a whole request, including getting credentials and waiting for Retry-After.
  /// For a list, it limits how long the server may send nothing. It does not apply to watches.
  Duration timeout = std::chrono::seconds(30);
  /// The size limit for one object's JSON text. A list may be of any length.
  std::size_t max_object_bytes = std::size_t{32} << 20U;
  /// For unit tests: answers each request in place of a server, on the caller's thread. The client
  /// then reads no kubeconfig and opens no connection, and its watches stay silent.
  std::function<TestReply(const TestRequest&)> respond{};
};

/// An API resource, such as `{"v1", "configmaps"}` or `{"apps/v1", "deployments"}`.
struct Resource {
  std::string api_version;
  std::string plural;
};

/// Which objects to list or watch.
struct Selection {
  /// If empty, all namespaces are selected. It must be empty for a cluster-scoped resource.
  std::string namespace_name{};
  /// Label and field selectors, written as for kubectl's --selector and --field-selector.
  std::string labels{};
  std::string fields{};
};

/// What the server does about an unknown or repeated field in a write.
enum class FieldValidation : std::uint8_t {
  server_default,  ///< It drops the field and sends a warning, which the client logs.
  ignore,          ///< It drops the field in silence.
  strict,          ///< It refuses the write.
};

struct RequestOptions {
  /// Cancels the request at once, with an Error of kind cancelled. The server may still apply a
  /// write.
  std::stop_token stop{};
  /// Such as "status" or "scale".
  std::string subresource{};
  /// Overrides ClientOptions::timeout.
  std::optional<Duration> timeout{};
  /// For create, update and patch.
  FieldValidation field_validation = FieldValidation::server_default;
};

struct ListOptions {
  std::stop_token stop{};
  /// The time limit for all pages together. By default, only ClientOptions::timeout applies, to
  /// each wait for data.
  std::optional<Duration> timeout{};
};

struct ApplyOptions {
  std::stop_token stop{};
  std::string subresource{};
  /// If empty, ClientOptions::user_agent up to its first slash. An apply removes the fields that
  /// its manager last applied and now leaves out, so each writer of an object needs a name of its
  /// own.
  std::string field_manager{};
  /// Takes over the fields that other managers own, instead of throwing Conflict.
  bool force = false;
  std::optional<Duration> timeout{};
  FieldValidation field_validation = FieldValidation::server_default;
};

/// What happens to a deleted object's dependents: Kubernetes' propagationPolicy.
enum class Propagation : std::uint8_t { server_default, background, foreground, orphan };

struct RemoveOptions {
  std::stop_token stop{};
  /// Preconditions. Each that is not empty must match, or the call throws Conflict.
  std::string uid{};
  std::string resource_version{};
  Propagation propagation = Propagation::server_default;
  std::optional<Duration> timeout{};
};

/// One series of client-go's rest_client_requests_total.
struct RequestCount {
  /// The HTTP status, or "<error>" if no reply came.
  std::string code;
  /// Such as "GET".
  std::string method;
  /// The server's host, with its port if its URL has one.
  std::string host;
  std::uint64_t count = 0;
};

/// A key is `namespace/name`, or a name alone for a cluster-scoped resource. A call that takes a
/// whole object reads both from its metadata. A bad key, resource or body throws
/// std::invalid_argument with nothing sent, and every other failure throws Error.
class Client {
 public:
  /// Throws ConfigError, or std::invalid_argument for a bad option. It connects to nothing yet.
  explicit Client(const ClientOptions& options = {});

  /// The context's namespace, or the pod's, or "default".
  [[nodiscard]] const std::string& default_namespace() const noexcept;

  /// The requests of this client and its copies, those of sources and Leases included. A request
  /// that is sent again counts each time, and a watch counts when its reply begins.
  [[nodiscard]] std::vector<RequestCount> request_counts() const;

  [[nodiscard]] Object get(const Resource& resource, std::string_view key,
                           const RequestOptions& options = {}) const;
  /// Returns the selected objects, as they were at one moment during the call.
  [[nodiscard]] std::vector<Object> list(const Resource& resource, const Selection& selection = {},
                                         const ListOptions& options = {}) const;

  // Each write returns the object as the server stored it, which a caller may well ignore.
  // NOLINTBEGIN(modernize-use-nodiscard)
  Object create(const Resource& resource, const Object& object,
                const RequestOptions& options = {}) const;
  /// Throws Conflict unless the object's resource version is current. With no version, the server
  /// replaces an object of most built-in resources, but refuses a custom resource or a Lease.
  Object update(const Resource& resource, const Object& object,
                const RequestOptions& options = {}) const;
  /// Applies `changes` as a JSON merge patch.
  Object patch(const Resource& resource, std::string_view key, const Object& changes,
               const RequestOptions& options = {}) const;
  /// Server-side apply, which creates the object if need be.
  Object apply(const Resource& resource, const Object& object,
               const ApplyOptions& options = {}) const;
  /// Writes the difference between `object` and `change(object)`, on the condition that the object
  /// has not changed on the server. After a conflict it reads the object and calls `change` again,
  /// for five tries in all. With no difference it sends nothing, and returns what it has. Throws
  /// NotFound if the object has gone, even if another has taken its name.
  Object edit(const Resource& resource, const Object& object,
              const std::function<Object(const Object&)>& change,
              const RequestOptions& options = {}) const;
  /// Deletes an object. Returns false if there was no such object, but throws NotFound if there is
  /// no such resource. An object with finalizers stays until they are removed.
  bool remove(const Resource& resource, std::string_view key,
              const RemoveOptions& options = {}) const;
  // NOLINTEND(modernize-use-nodiscard)

 private:
  friend struct detail::Access;
  friend struct detail::kube::Access;

  std::shared_ptr<detail::kube::Transport> transport_;
  std::shared_ptr<detail::kube::OwnWrites> own_writes_;
};

}  // namespace reconq::kube
