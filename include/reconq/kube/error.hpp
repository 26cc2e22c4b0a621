#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include <reconq/detail/expected_failure.hpp>
#include <reconq/duration.hpp>
#include <reconq/result.hpp>

namespace reconq::kube {

/// A request that failed. Its message never contains a credential, and copying it never throws.
///
/// A reconciler need not catch it. Its key is then retried no sooner than retry_after(), and the
/// metrics count an error, but nothing in controller_runtime_reconcile_panics_total.
class Error : public std::runtime_error, public detail::ExpectedFailure {
 public:
  enum class Kind : std::uint8_t {
    server,  ///< The server answered with status().
    connection,
    timeout,
    cancelled,
    credentials,
    bad_reply,
    bad_config,
  };

  /// Makes an error of Kind::server.
  Error(const std::string& message, int status, std::string reason, Duration retry_after = {})
      : std::runtime_error(message),
        ExpectedFailure(retry_after),
        status_(status),
        reason_(std::make_shared<const std::string>(std::move(reason))) {}

  Error(const std::string& message, Kind kind) : std::runtime_error(message), kind_(kind) {}

  [[nodiscard]] Kind kind() const noexcept { return kind_; }

  /// The HTTP status, or 0 for any kind but `server`.
  [[nodiscard]] int status() const noexcept { return status_; }

  /// The server's reason, such as "Invalid" or "Expired". It is empty if it gave none.
  [[nodiscard]] std::string reason() const { return reason_ ? *reason_ : std::string(); }

  /// How long the server asked the client to wait (Retry-After), or zero.
  [[nodiscard]] std::chrono::nanoseconds retry_after() const noexcept {
    return asked_delay().nanoseconds();
  }

  /// The Result for a reconciler or a dispatcher's call to return: a retry with backoff, no sooner
  /// than retry_after(). Even a 400 or 422 is retried, since it may succeed once a webhook, a
  /// policy or another object has changed. Logs the error as a warning, unless it is a conflict or
  /// the request was cancelled.
  [[nodiscard]] Result result() const noexcept;

 private:
  Kind kind_ = Kind::server;
  int status_ = 0;
  std::shared_ptr<const std::string> reason_;
};

/// A kubeconfig or service account that cannot be used. The message names the file and the field.
class ConfigError : public Error {
 public:
  explicit ConfigError(const std::string& message) : Error(message, Kind::bad_config) {}
};

/// 403.
class Forbidden : public Error {
 public:
  using Error::Error;
};

/// 404: no such object, namespace or resource.
class NotFound : public Error {
 public:
  using Error::Error;
};

/// 409: the object has changed, a precondition failed, or another manager owns an applied field.
class Conflict : public Error {
 public:
  using Error::Error;
};

/// 409 from a create: the name is taken.
class AlreadyExists : public Conflict {
 public:
  using Conflict::Conflict;
};

}  // namespace reconq::kube
