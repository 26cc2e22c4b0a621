#pragma once

#include <stdexcept>
#include <string>
#include <utility>

#include <reconq/duration.hpp>
#include <reconq/result.hpp>

namespace reconq::kube {

/// A request that failed. No message holds a credential.
class Error : public std::runtime_error {
 public:
  Error(const std::string& message, int status, std::string reason, Duration retry_after = {})
      : std::runtime_error(message),
        status_(status),
        reason_(std::move(reason)),
        retry_after_(retry_after) {}

  /// The HTTP status, or 0 if the server gave none that explains it.
  [[nodiscard]] int status() const noexcept { return status_; }

  /// The server's reason, such as "Invalid" or "Expired", which may be empty. With status 0 it is
  /// one of "BadConfig", "Credentials", "Connection", "Timeout", "Cancelled" and "BadReply".
  [[nodiscard]] const std::string& reason() const noexcept { return reason_; }

  /// How long the server asked to be left alone, or zero.
  [[nodiscard]] Duration retry_after() const noexcept { return retry_after_; }

  /// For a reconciler or a dispatcher's call: give_up() if the request itself is wrong, and
  /// otherwise a retry that honours retry_after().
  [[nodiscard]] Result result() const noexcept {
    const bool hopeless = status_ == 400 || status_ == 405 || status_ == 406 || status_ == 413 ||
                          status_ == 415 || status_ == 422;
    return hopeless ? Result::give_up() : Result::retry().not_before(retry_after_);
  }

 private:
  int status_;
  std::string reason_;
  Duration retry_after_;
};

/// A kubeconfig or service account that cannot be used. The message names the file and the field.
class ConfigError : public Error {
 public:
  explicit ConfigError(const std::string& message) : Error(message, 0, "BadConfig") {}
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
/// From a create, the name is taken, and the reason is "AlreadyExists".
class Conflict : public Error {
 public:
  using Error::Error;
};

}  // namespace reconq::kube
