// Chooses the next key by tenant, within the caps and the dispatch rate. One thread at a time,
// under a Call, except for end().
//
// end() is lock-free: it raises a count, or for a capped tenant pushes the run's permit on a stack,
// and the next choice takes those in. A consumer sets `holding_` and then reads them, and an end
// writes them and then reads `holding_`, all seq_cst: so no consumer sleeps while a key could
// start.
#pragma once

#include <cstddef>
#include <cstdint>

#include <reconq/queue_options.hpp>

#include "queue/queue_state.hpp"
#include "queue/schedule/rota.hpp"
#include "queue/schedule/rounds.hpp"
#include "queue/schedule/starter.hpp"
#include "timer/token_bucket.hpp"

namespace reconq::detail {

class Turnstile {
 public:
  Turnstile(QueueState& state, Rounds& rounds, const Starter& starter, SharedRota& rota,
            const QueueOptions& options) noexcept;

  /// Whether it may hold back a ready key. Any thread may ask.
  [[nodiscard]] bool limits() const noexcept { return capped_ || bucket_.limits(); }

  /// Whether the last choice left entries behind. Any thread may ask, if it limits().
  [[nodiscard]] bool holding() const noexcept { return holding_.load(std::memory_order_seq_cst); }
  /// From now on, all consumers are woken when that stops. Any thread may call it.
  void close() noexcept { closed_.store(true, std::memory_order_seq_cst); }

  enum class Answer : std::uint8_t { started, no_key, no_token };
  /// Starts a key from the lines.
  Answer start(Call& call, RunHandle& lease) noexcept;

  /// Gets a consumer for the next key, now or when a token is due, if a key can start.
  void call_next(Call& call) noexcept;

  /// Call after the run's key has changed state.
  void end(Ticket ticket) noexcept;

 private:
  Answer start_within_limits(Call& call, RunHandle& lease) noexcept;
  /// Without `Limits`, it leaves out the checks that could not fail, as do the templates below.
  template <bool Limits>
  Answer choose(Call& call, RunHandle& lease) noexcept;
  void collect_ends(Call& call) noexcept;
  [[nodiscard]] bool at_cap(const Tenant& tenant) const noexcept {
    return tenant.running >= tenant_cap_;
  }
  [[nodiscard]] bool under_cap(Priority priority) const noexcept {
    return running_[priority] < caps_[priority];
  }
  /// The priorities that have an entry to try.
  template <bool Limits>
  PrioritySet able(Call& call) noexcept;
  /// The line that uses this one's turn.
  TenantLine& stand_in(TenantLine& turn) const noexcept;
  template <bool Limits>
  bool start_from(Call& call, TenantLine& turn, RunHandle& lease, Priority& priority) noexcept;
  bool start_stranded(Call& call, Priority priority, RunHandle& lease) noexcept;
  bool start_front(Call& call, TenantLine& line, RunHandle& lease) noexcept;
  /// Null if there is no memory.
  static Permit* issue(Call& call, Tenant& tenant) noexcept;
  static void revoke(Call& call, Permit& permit) noexcept;
  /// `permit` may be null.
  Ticket count_run(Permit* permit, Priority priority) noexcept;

  QueueState& state_;
  Rounds& rounds_;
  const Starter& starter_;
  SharedRota& rota_;
  const ByPriority<std::size_t> caps_;
  const std::size_t tenant_cap_;
  const bool strict_;
  const bool capped_;

  alignas(kCacheLine) ByPriority<std::size_t> running_{};  // Kept only if capped.
  TokenBucket bucket_;

  alignas(kCacheLine) Atomic<Permit*> ended_permits_{nullptr};
  ByPriority<Atomic<std::size_t>> ended_runs_{};  // Those with no permit.
  Atomic<bool> holding_{false};
  Atomic<bool> closed_{false};
};

}  // namespace reconq::detail
