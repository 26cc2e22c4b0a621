// What leader election and shards share: one thread tries to acquire a Lease. While it is held,
// which is called a term, other threads renew it, stop the runs and watch for an overrun. Any
// thread may call start() and stop().
#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <thread>
#include <utility>

#include <reconq/kube/lease_options.hpp>

#include "kube/lease/lease_api.hpp"
#include "kube/lease/term.hpp"

namespace reconq::detail::kube {

/// Sixteen hexadecimal digits.
std::string random_token();

class LeaseRenewer {
 public:
  LeaseRenewer(const Client& client, const LeaseOptions& given, std::size_t bucket_count);
  LeaseRenewer(const LeaseRenewer&) = delete;
  LeaseRenewer& operator=(const LeaseRenewer&) = delete;
  /// Call finish() first.
  virtual ~LeaseRenewer() = default;

  void start();
  void stop();
  /// Like stop(), but also joins the threads. Only those threads may make other calls meanwhile.
  void finish();
  /// Calls `action`, or throws std::logic_error once started.
  void before_start(const std::function<void()>& action);

  const LeaseOptions options;  ///< With the defaults filled in.
  const std::size_t buckets;
  const std::shared_ptr<LeaseGate> gate = std::make_shared<LeaseGate>();

 protected:
  /// Makes one attempt to acquire the Lease, and on success serves the whole term.
  virtual void campaign(const std::stop_token& stop) = 0;

  /// Writes this replica in as the holder. If no other write came first, it keeps the Lease for a
  /// term, which ends at the latest when `serve` returns. The Lease is released once the runs have
  /// ended.
  void hold(const Object& lease, const std::stop_token& stop,
            const std::function<void(Term&)>& serve);

  /// Whether the Lease is the one that the last hold() wrote, and no run from that term is left.
  [[nodiscard]] bool is_own(const Object& lease) const;

  /// Calls `action`. If that throws, reports the error and returns false.
  bool attempt(const std::function<void()>& action) const noexcept;
  void tell_of_change(std::size_t held) const noexcept;

  const LeaseApi api_;

 private:
  /// A write's time, and the earliest moment at which another candidate can have seen it.
  struct Stamp {
    std::string text;
    Moment sent;
  };

  void run(const std::stop_token& stop) noexcept;
  Stamp stamp();
  /// Writes this replica in. Returns the Lease and the write's moment, unless another got in first.
  std::optional<std::pair<Object, Moment>> acquire(const Object& lease,
                                                   const std::stop_token& stop);
  void keep_renewed(Object lease, Term& term, const std::stop_token& stop) noexcept;
  /// False if the Lease is no longer ours.
  bool renew(Object& lease, Term& term, const std::stop_token& stop);
  void release();
  void report_overrun() const noexcept;
  /// Calls `hook`, and logs any exception.
  void call_hook(std::string_view what, const std::function<void()>& hook) const noexcept;

  const std::string log_key_;

  // Used by the campaigning thread, or during a term by the renewing thread.
  std::string acquired_at_;
  Stamp first_of_second_;
  std::string to_release_;

  std::stop_source stop_;
  std::mutex mutex_;  // Owns the fields below.
  std::condition_variable changed_;
  bool started_ = false;
  bool ended_ = false;
  std::thread thread_;
};

}  // namespace reconq::detail::kube
