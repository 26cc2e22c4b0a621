#include "queue/schedule/rounds.hpp"

#include <span>
#include <utility>

namespace reconq::detail {

void Rounds::file(Call& call, std::size_t most) noexcept {
  const bool repairing = state_.doorbell.unlisted_keys.raised();
  for (const Priority priority : kHighestFirst) file(call, priority, most, repairing);
}

void Rounds::file_for_get(Call& call) noexcept {
  const bool repairing = state_.doorbell.unlisted_keys.raised();
#pragma GCC unroll 3
  for (const Priority priority : kHighestFirst) {
    Round& round = rounds_[priority];
    if (++round.put_off <= round.size / 8 && !repairing && !behind()) continue;
    file(call, priority, tuning::kFiledPerGet, repairing);
  }
}

[[gnu::noinline]] void Rounds::catch_up(Call& call, Priority priority) noexcept {
  file(call, priority, tuning::kFiledPerGet, false);
}

[[gnu::always_inline]] inline void Rounds::file(Call& call, Priority priority, std::size_t most,
                                                bool repairing) noexcept {
  rounds_[priority].put_off = 0;
  behind_ = behind_.without(priority);
  const Tray& tray = trays_[priority];
  if (tray.empty() && !repairing &&
      !state_.ready[priority].may_pop(call.guard, call.seat.cursors[priority])) {
    return;
  }
  for (std::size_t filed = 0; filed < most; filed += tray.end) {
    const bool last = tray.empty() && !fill_tray(call, priority, repairing);
    if (!empty_tray(call, priority) || last) return;
  }
  behind_ = behind_.with(priority);
}

[[gnu::noinline]] bool Rounds::fill_tray(Call& call, Priority priority, bool repairing) noexcept {
  Tray& tray = trays_[priority];
  std::size_t count = 0;
  while (count < tray.ids.size() &&
         state_.ready[priority].may_pop(call.guard, call.seat.cursors[priority])) {
    const std::span<KeyId> room = std::span(tray.ids).subspan(count);
    for (const KeyId id : room.first(state_.pop(call, priority, room).count)) {
      state_.index.prefetch(hash_of(id));
      ++count;
    }
  }
  const bool repaired = count == 0 && repairing && state_.pop_unlisted(call, priority, tray.ids[0]);
  tray.begin = 0;
  tray.end = repaired ? 1 : count;
  sizes_[priority] += tray.end;
  return count == tray.ids.size() || (repairing && tray.end != 0);
}

[[gnu::always_inline]] inline bool Rounds::vet(Call& call, KeyId id, Priority priority,
                                               KeyState& word) noexcept {
  if (PlanStore::plainly_starts_from(word, priority) ||
      state_.plans.read(word).starts_from(priority)) [[likely]] {
    return true;
  }
  if (!state_.keep_entry(call, id, priority)) return false;
  word = state_.index.read(call.guard, IdProbe(id));
  return true;
}

[[gnu::noinline, gnu::flatten]] bool Rounds::empty_tray(Call& call, Priority priority) noexcept {
  Tray& tray = trays_[priority];
  auto& words = tray.words;
  for (std::size_t i = tray.begin; i < tray.end; ++i) {
    words[i] = state_.index.read(call.guard, IdProbe(tray.ids[i]));
    state_.plans.prefetch(words[i]);
  }

  for (; !tray.empty(); ++tray.begin) {
    const KeyId id = tray.ids[tray.begin];
    KeyState word = words[tray.begin];
    if (!vet(call, id, priority, word)) [[unlikely]] {
      --sizes_[priority];
      continue;
    }
    Tenant* tenant = tenants_.find_or_make(call.guard, state_.plans.tenant(word));
    if (tenant == nullptr || !push(call, *tenant, priority, id)) [[unlikely]] {
      return false;
    }
  }
  return true;
}

bool Rounds::push(Call& call, Tenant& tenant, Priority priority, KeyId id) noexcept {
  TenantLine& line = tenant.lines[priority];
  const bool joins = line.ids.empty();
  if (!line.ids.push(call.guard, id)) [[unlikely]] {
    release(call, tenant);
    return false;
  }
  if (joins) {
    rounds_[priority].lines.push_back(line);
    ++rounds_[priority].size;
    line.in_round = true;
  }
  return true;
}

KeyId Rounds::take_stranded(Priority priority) noexcept {
  Tray& tray = trays_[priority];
  const KeyId id = tray.ids[tray.begin++];
  --sizes_[priority];
  behind_ = behind_.with(priority, tray.empty());
  return id;
}

void Rounds::leave_round(TenantLine& line) noexcept {
  if (!std::exchange(line.in_round, false)) return;
  rounds_[line.priority].lines.erase(line);
  --rounds_[line.priority].size;
}

void Rounds::leave_if_empty(TenantLine& line) noexcept {
  if (!line.ids.empty()) return;
  leave_round(line);
  line.passed_over = false;
}

void Rounds::pass_over(TenantLine& line) noexcept {
  leave_round(line);
  line.passed_over = true;
}

void Rounds::rejoin(TenantLine& line) noexcept {
  if (line.in_round || line.ids.empty()) return;
  rounds_[line.priority].lines.push_front(line);
  ++rounds_[line.priority].size;
  line.in_round = true;
}

void Rounds::end_turn(TenantLine& line) noexcept {
  if (!line.in_round) return;
  rounds_[line.priority].lines.erase(line);
  rounds_[line.priority].lines.push_back(line);
}

// Each turn takes a line one step nearer: its chunk is fetched, and then its first key's slot.
void Rounds::prefetch(Priority priority) noexcept {
  constexpr std::uint32_t kSlotTurns = 3;
  const TenantLine* line = front(priority);
  if (line == nullptr) return;
  std::uint32_t turns = kSlotTurns;
  for (; turns != 0 && line->next != nullptr; --turns) line = line->next;
  state_.prefetch(line->ids.peek(turns));
  if (line->next == nullptr || line->next->next == nullptr) return;
  line = line->next->next;
  line->ids.prefetch();
  seam::prefetch_to_write(line->next);
}

void Rounds::pop(Call& call, TenantLine& line) noexcept {
  line.ids.pop(call.guard, bookmark_);
  --sizes_[line.priority];
  leave_if_empty(line);
}

void Rounds::release(Call& call, Tenant& tenant) noexcept {
  const auto empty = [&](Priority priority) { return tenant.lines[priority].ids.empty(); };
  const bool idle = empty(Priority::low) && empty(Priority::normal) && empty(Priority::high);
  if (!idle || tenant.running != 0 || &tenant == &tenants_.nobody()) return;
  if (sifting() && &sifted_->tenant == &tenant) sift_from(tenant.next);
  tenants_.drop(call.guard, tenant);
}

[[gnu::noinline]] bool Rounds::refile(Call& call, KeyId id, const TenantName& tenant,
                                      const TenantLine& line) noexcept {
  Tenant* owner = tenants_.find_or_make(call.guard, tenant);
  if (owner == nullptr || owner == &line.tenant || !push(call, *owner, line.priority, id)) {
    return false;
  }
  ++sizes_[line.priority];
  return true;
}

void Rounds::begin_sift() noexcept { sift_from(tenants_.first()); }

void Rounds::sift_from(Tenant* tenant) noexcept {
  sifted_ = tenant == nullptr ? nullptr : &tenant->lines.front();
  bookmark_ = nullptr;
}

[[gnu::noinline]] void Rounds::sift(Call& call) noexcept {
  TenantLine& line = *sifted_;
  Tenant& tenant = line.tenant;
  for (const KeyId id : line.ids.next_sifted(bookmark_)) state_.index.prefetch(hash_of(id));
  const bool more = line.ids.sift(call.guard, bookmark_, [&](KeyId id) {
    KeyState word = state_.index.read(call.guard, IdProbe(id));
    const bool keep =
        vet(call, id, line.priority, word) &&
        !(state_.plans.read(word).moved && refile(call, id, state_.plans.tenant(word), line));
    if (!keep) --sizes_[line.priority];
    return keep;
  });
  leave_if_empty(line);
  if (!more) {
    if (&line == &tenant.lines.back()) {
      sift_from(tenant.next);
    } else {
      ++sifted_;
    }
  }
  release(call, tenant);
}

}  // namespace reconq::detail
