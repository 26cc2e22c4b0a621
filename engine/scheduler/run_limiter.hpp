// The caps on runs in flight, and the dispatch rate.
//
// Runs start under FairQueue's lock, and end with no lock, on any thread. The counts are seq_cst: a
// consumer registers as a sleeper and then reads them, and an end lowers them and then wakes one.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

#include <reconq/queue_options.hpp>

#include "scheduler/tenants.hpp"
#include "timer/token_bucket.hpp"

namespace reconq::detail {

class RunLimiter {
 public:
  explicit RunLimiter(const QueueOptions& options) noexcept
      : caps_{options.max_running.low, options.max_running.normal, options.max_running.high},
        tenant_cap_(options.max_running.tenant),
        has_caps_(std::min(std::ranges::min(caps_), tenant_cap_) != kNoCap),
        bucket_(options.dispatch_rate) {}

  [[nodiscard]] bool has_caps() const noexcept { return has_caps_; }
  [[nodiscard]] bool has_rate() const noexcept { return bucket_.limits(); }
  [[nodiscard]] bool caps_tenants() const noexcept { return tenant_cap_ != kNoCap; }

  [[nodiscard]] bool has_room(Priority priority) const noexcept {
    return running_[priority].load(std::memory_order_seq_cst) < caps_[priority];
  }
  [[nodiscard]] bool has_room(const Tenant& tenant) const noexcept {
    return tenant.running.load(std::memory_order_seq_cst) < tenant_cap_;
  }

  /// Call this and count_start() under FairQueue's lock.
  [[nodiscard]] Nanos next_token() const noexcept { return bucket_.next(); }
  /// `tenant` is null for a key that has none.
  void count_start(Priority priority, Tenant* tenant, Nanos now) noexcept {
    bucket_.take(now);
    if (caps_[priority] != kNoCap) running_[priority].fetch_add(1, std::memory_order_seq_cst);
    if (tenant != nullptr && caps_tenants())
      tenant->running.fetch_add(1, std::memory_order_seq_cst);
  }

  void count_end(Priority priority, Tenant* tenant) noexcept {
    if (caps_[priority] != kNoCap) running_[priority].fetch_sub(1, std::memory_order_seq_cst);
    if (tenant != nullptr && caps_tenants())
      tenant->running.fetch_sub(1, std::memory_order_seq_cst);
  }

 private:
  static constexpr std::uint64_t kNoCap = std::numeric_limits<std::size_t>::max();

  const ByPriority<std::uint64_t> caps_;
  const std::uint64_t tenant_cap_;
  const bool has_caps_;
  TokenBucket bucket_;
  ByPriority<Atomic<std::uint64_t>> running_{};
};

}  // namespace reconq::detail
