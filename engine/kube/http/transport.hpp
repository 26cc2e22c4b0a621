// HTTP requests to one API server, with its credentials. Any thread may call it.
#pragma once

#include <functional>
#include <memory>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "base/ticks.hpp"
#include "kube/access.hpp"

namespace reconq::detail::kube {

struct Request {
  const char* method = "GET";
  std::string path;  ///< Escaped, with its query.
  const char* content_type = "application/json";
  std::string_view body{};  ///< A write must have one, which keeps it from being sent twice.
  std::stop_token stop{};
  /// The time limits for the whole request, and for each wait for data. Exceeding either throws an
  /// Error of kind timeout.
  Nanos timeout = kForever;
  Nanos max_silence = kForever;
  /// Whether to wait out a Retry-After and send it again, if the timeout leaves time.
  bool patient = true;
  std::string_view key{};  ///< The object's key, for the log.
};

/// Such as "GET /api/v1/pods", for messages.
std::string request_label(const Request& request);

/// A 404 for a missing object, as opposed to one for a resource that the server lacks, or one from
/// a proxy.
class NoSuchObject : public NotFound {
 public:
  using NotFound::NotFound;
};

class Transport {
 public:
  explicit Transport(const ClientOptions& options);
  Transport(const Transport&) = delete;
  Transport& operator=(const Transport&) = delete;
  ~Transport();

  [[nodiscard]] const ClientOptions& options() const noexcept;
  /// The user agent up to its first slash.
  [[nodiscard]] std::string program() const;
  [[nodiscard]] const std::string& default_namespace() const noexcept;
  [[nodiscard]] std::vector<RequestCount> request_counts() const;

  /// Passes the body of a 2xx reply to `on_data` as it arrives. `on_data` also gets an empty piece
  /// after the headers, and whenever no more data is available yet, including at the end. If it
  /// throws, the request ends and the exception propagates. Any other reply throws its Error.
  void stream(const Request& request, const std::function<void(std::string_view)>& on_data);

  /// The same, for a reply that is one object.
  Object fetch(const Request& request);

  /// Throws the Error for a Status object, of the type that its code calls for. `during` is such
  /// as "GET /api/v1/pods".
  [[noreturn]] void throw_status(Json status, std::string_view during) const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace reconq::detail::kube
