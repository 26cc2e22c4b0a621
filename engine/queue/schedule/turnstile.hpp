// Chooses the next key by tenant, within the caps and the dispatch rate. One thread at a time,
// under a Call, except for end().
//
// end() is lock-free: it counts the run on its line, and the first to do so pushes the line on a
// stack that the next choice empties. A consumer sets `holding_` and then reads that stack, and an
// end pushes and then reads `holding_`, all seq_cst: so no consumer sleeps while a key could start.
#pragma once

#include <cstddef>
#include <cstdint>

#include <reconq/queue_options.hpp>

#include "queue/queue_state.hpp"
#include "queue/schedule/rota.hpp"
#include "queue/schedule/rounds.hpp"
#include "queue/schedule/starter.hpp"
#include "queue/schedule/token_bucket.hpp"

namespace reconq::detail {

class Turnstile {
 public:
  Turnstile(QueueState& state, Rounds& rounds, const Starter& starter, SharedRota& rota,
            const QueueOptions& options) noexcept;

  /// Whether it may hold back a ready key. Any thread may ask.
  [[nodiscard]] bool limits() const noexcept { return capped_ || bucket_.limits(); }

  enum class Answer : std::uint8_t { started, no_key, no_token };
  /// Starts a key from the lines.
  Answer start(Call& call, Lease& lease) noexcept;

  /// Gets a consumer for the next key, now or when a token is due, if a key can start.
  void call_next(Call& call) noexcept;

  /// Call after the run's key has changed state.
  void end(Ticket ticket) noexcept;

 private:
  void collect_ends(Call& call) noexcept;
  [[nodiscard]] bool at_cap(const Tenant& tenant) const noexcept {
    return tenant.running >= tenant_cap_;
  }
  [[nodiscard]] bool under_cap(Priority priority) const noexcept {
    return running_[priority] < caps_[priority];
  }
  /// The priorities that have an entry to try.
  PrioritySet able(Call& call) noexcept;
  /// The line that uses this one's turn.
  TenantLine& stand_in(TenantLine& turn) const noexcept;
  bool start_from(Call& call, TenantLine& turn, Lease& lease, Priority& priority) noexcept;
  Ticket count_run(Tenant& tenant, Priority priority) noexcept;
  TenantLine& line_of(Ticket ticket) noexcept;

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

  alignas(kCacheLine) Atomic<TenantLine*> ended_{nullptr};
  Atomic<bool> holding_{false};  // The lines have entries.
};

}  // namespace reconq::detail
