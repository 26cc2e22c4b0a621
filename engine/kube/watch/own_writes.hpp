// Passes each write of a client on to the sources that run on it. Any thread may call it.
#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "kube/http/transport.hpp"
#include "kube/watch/follower.hpp"

namespace reconq::detail::kube {

/// A write that the server has carried out.
struct Written {
  const Resource& resource;
  std::string_view key;  ///< With no name, if the server is to choose one.
  const Object& reply;
  const RequestDeadline& deadline;
  std::string_view subresource{};
  bool is_delete = false;
};

class OwnWrites {
 public:
  /// Follows writes for as long as it lives, unless it is not `wanted`.
  class Subscription {
   public:
    Subscription(OwnWrites& writes, std::shared_ptr<Follower> follower, bool wanted);
    Subscription(const Subscription&) = delete;
    Subscription& operator=(const Subscription&) = delete;
    ~Subscription();

   private:
    OwnWrites& writes_;
    std::shared_ptr<Follower> follower_;
  };

  /// Returns once each source of that resource has the write, or something newer.
  void publish(Transport& transport, const Written& written);

 private:
  std::mutex mutex_;
  std::vector<std::shared_ptr<Follower>> followers_;
};

}  // namespace reconq::detail::kube
