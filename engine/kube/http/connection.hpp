// One HTTP/1.1 connection, made when first needed. One thread uses it at a time.
#pragma once

#include <curl/curl.h>

#include <array>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "kube/config/config.hpp"
#include "kube/config/credential.hpp"
#include "kube/http/exchange.hpp"
#include "kube/http/transport.hpp"
#include "kube/request_deadline.hpp"

namespace reconq::detail::kube {

class Connection {
 public:
  /// `cluster` must outlive it. Every request has `headers`.
  Connection(const ClusterConfig& cluster, std::vector<std::string> headers);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  /// Rethrows an exception from a handler, and throws Error if the request is cancelled, times out
  /// or stalls. After any exception the connection must be destroyed.
  HttpReply exchange(const Request& request, const Credential& credential,
                     const std::string& authority, const RequestDeadline& deadline,
                     const ReplyHandlers& handlers);

  /// Whether the last exchange ended well, and the server has not hung up since.
  [[nodiscard]] bool reusable() const noexcept;

 private:
  template <class Value>
  void set(CURLoption option, Value value);
  void set_pem(CURLoption option, const std::string& pem);
  void configure();
  void prepare(Exchange& exchange, const Credential& credential, const std::string& authority);
  CURLcode run(Exchange& exchange, const RequestDeadline& deadline);

  const ClusterConfig& cluster_;
  std::vector<std::string> fixed_headers_;
  std::string origin_;
  std::array<char, CURL_ERROR_SIZE> error_{};
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> route_{nullptr, curl_slist_free_all};
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers_{nullptr, curl_slist_free_all};
  std::unique_ptr<CURLM, CURLMcode (*)(CURLM*)> multi_{nullptr, curl_multi_cleanup};
  std::unique_ptr<CURL, void (*)(CURL*)> easy_{nullptr, curl_easy_cleanup};
  curl_socket_t socket_ = CURL_SOCKET_BAD;
  // Set while a libcurl older than 7.87 looks a name up. Ending the request would block on the
  // lookup, so the destructor leaves that to another thread.
  bool held_by_lookup_ = false;
};

}  // namespace reconq::detail::kube
