// Short cuts for the usual life of a key: idle, ready or delayed, running, and idle again.
//
// A call's time goes on cache misses. With few enough instructions around them, the processor
// overlaps those of one call with the next one's. So these hold a bare pin in place of a Call, and
// leave all else to the general calls. They make the same steps in the same order as those do, and
// never throw while they hold the pin.
#include "queue/engine.hpp"

namespace reconq::detail {
namespace {

// The pointer is unused, but the static analyzer cannot tell, and objects to null.
KeyRef ref_of(std::uint64_t integer) noexcept { return {"", integer}; }

}  // namespace
[[gnu::noinline]] Added Engine::push_in_full(Seat& pinned, KeyId id) noexcept {
  Call call(pinned, state_.memory);
  state_.doorbell.note_change();
  state_.enlist(call, {&id, 1}, Arrival::fresh);
  return Added::queued;
}

[[gnu::noinline]] Added Engine::announce(Seat& pinned) noexcept {
  state_.ready.normal().announce(pinned.lanes.normal());
  state_.consumers.notify();
  Memory::unpin(pinned);
  return Added::queued;
}

// It makes only tail calls, so its caller has no registers to save.
[[gnu::always_inline]] inline Added Engine::finish_add(Seat& pinned, KeyId id) noexcept {
  pinned.counters.count(Step::added);
  if (state_.doorbell.needs_note() ||
      !state_.ready.normal().try_push(pinned.lanes.normal(), pinned.cursors.normal(), id))
      [[unlikely]] {
    return push_in_full(pinned, id);
  }
  if (!state_.ready.normal().announced(pinned.lanes.normal()) || state_.consumers.needs_notify())
    return announce(pinned);
  Memory::unpin(pinned);
  return Added::queued;
}

template <class Probe, class Insert, class FallBack>
[[gnu::always_inline]] inline Added Engine::add_quickly(const Probe& probe, Insert insert,
                                                        FallBack fall_back) {
  const Index::Home home = state_.index.prefetch(probe.hash());
  Seat* seat = state_.pin_quickly();
  if (seat == nullptr) [[unlikely]] {
    return fall_back();
  }
  const Index::Spot spot = phase() == Phase::open ? Index::glance(home, probe) : Index::Spot();
  if (spot.marked != 0) {
    const Slot::Add add = spot.slot->try_add(spot.slot->state(), state_.readies_new_keys());
    if (add == Slot::Add::readied) return finish_add(*seat, probe.id_from(spot.marked));
    if (add == Slot::Add::merged) [[likely]] {
      seat->counters.count(Event::merged);
      Memory::unpin(*seat);
      return Added::merged;
    }
  } else if (spot.slot != nullptr && state_.readies_new_keys()) [[likely]] {
    return insert(*seat, *spot.slot);
  }
  Memory::unpin(*seat);
  return fall_back();
}

[[gnu::flatten]] Added Engine::add_integer(std::uint64_t key) {
  const KeyId id = state_.keys.id_of_integer(key);
  const auto fall_back = [&] { return add(ref_of(key)); };
  const auto insert = [&](Seat& seat, Slot& vacancy) {
    if (try_insert(seat, vacancy, IdProbe(id)) != 0 && vacancy.try_swap(KeyState(), kPlainlyReady))
        [[likely]] {
      return finish_add(seat, id);
    }
    Memory::unpin(seat);
    return fall_back();
  };
  return add_quickly(IdProbe(id), insert, fall_back);
}

[[gnu::noinline, gnu::flatten]] Added Engine::insert_bytes(Seat& pinned, Slot& vacancy, KeyRef key,
                                                           std::uint32_t hash) {
  const BytesProbe probe{state_.keys, key, hash};
  const KeyId copy = try_insert(pinned, vacancy, probe);
  if (copy != 0 && vacancy.try_swap(KeyState(), kPlainlyReady)) [[likely]] {
    return finish_add(pinned, probe.id_from(copy));
  }
  Memory::unpin(pinned);
  return add(key);
}

[[gnu::flatten]] Added Engine::add_bytes(KeyRef key) {
  if (key.number > KeyStore::kMaxQuick) [[unlikely]] {
    return add(key);
  }
  const std::uint32_t hash = state_.keys.hash_bytes(key);
  return add_quickly(
      BytesProbe{state_.keys, key, hash},
      [&](Seat& seat, Slot& vacancy) { return insert_bytes(seat, vacancy, key, hash); },
      [&] { return add(key); });
}

[[gnu::noinline]] Added Engine::post_in_full(Seat& pinned, KeyId id, Tick deadline) noexcept {
  Call call(pinned, state_.memory);
  state_.post_timer(call, id, deadline);
  return Added::queued;
}

[[gnu::noinline]] Added Engine::add_until_in_full(Seat& pinned, KeyRef key, Tick deadline) {
  Call call(pinned, state_.memory);
  return add_until(call, key, deadline);
}

template <class Probe>
[[gnu::always_inline]] inline Added Engine::add_after_quickly(KeyRef key, const Probe& probe,
                                                              Nanos delay) {
  // The miss overlaps reading the clock.
  const Index::Home home = state_.index.prefetch(probe.hash());
  Seat* seat = state_.pin_quickly();
  if (seat == nullptr) [[unlikely]] {
    return add_after(key, delay);
  }
  const Tick deadline = state_.clock.scale().deadline(state_.clock.now(), delay);
  const bool usual = phase() == Phase::open && !state_.bounded() && deadline != kNever;
  Index::Spot spot = usual ? Index::glance(home, probe) : Index::Spot();
  if (spot.slot != nullptr && spot.marked == 0) spot.marked = try_insert(*seat, *spot.slot, probe);
  if (spot.marked == 0 || !spot.slot->try_swap(KeyState(), KeyState().delayed_until(deadline))) {
    return add_until_in_full(*seat, key, deadline);
  }

  const KeyId id = probe.id_from(spot.marked);
  state_.record(*seat, Step::armed);
  if (!seat->timers.try_push(id, deadline, 0)) [[unlikely]] {
    return post_in_full(*seat, id, deadline);
  }
  state_.doorbell.note_timer(deadline);
  Memory::unpin(*seat);
  return Added::queued;
}

[[gnu::flatten]] Added Engine::add_integer_after(std::uint64_t key, Nanos delay) {
  if (delay <= 0) [[unlikely]] {
    return add(ref_of(key));
  }
  return add_after_quickly(ref_of(key), IdProbe(state_.keys.id_of_integer(key)), delay);
}

[[gnu::flatten]] Added Engine::add_bytes_after(KeyRef key, Nanos delay) {
  if (delay <= 0 || key.number > KeyStore::kMaxQuick) [[unlikely]] {
    return add_after(key, delay);
  }
  return add_after_quickly(key, BytesProbe{state_.keys, key, state_.keys.hash_bytes(key)}, delay);
}

[[gnu::noinline]] bool Engine::try_get_scheduled(Seat& pinned, RunHandle& lease, bool needs_cell) {
  Call call(pinned, state_.memory);
  if (!scheduler_.start(call, lease)) return false;
  if (needs_cell) lease.key = pinned.cells.take();
  return true;
}

[[gnu::noinline, gnu::flatten]] bool Engine::try_get(RunHandle& lease, Consumer consumer) {
  Seat* seat = state_.pin_quickly();
  if (seat == nullptr) [[unlikely]] {
    return try_get_in_full(lease, consumer);
  }
  const bool needs_cell = needs_cells(consumer);
  const bool able = !(needs_cell ? seat->cells.empty() : consumer.off_duty());
  if (able && !scheduler_.plain()) return try_get_scheduled(*seat, lease, needs_cell);
  KeyId id = 0;
  const Fifo::Popped popped =
      able ? ReadyList::try_pop(seat->cursors.normal(), id) : Fifo::Popped();
  if (popped.count == 0) [[unlikely]] {
    Memory::unpin(*seat);
    return try_get_in_full(lease, consumer);
  }
  if (popped.upcoming != 0) state_.prefetch(popped.upcoming);
  if (!try_start(*seat, id, lease)) [[unlikely]] {
    return start_in_full(*seat, id, lease, consumer);
  }
  if (needs_cell) lease.key = seat->cells.take();
  Memory::unpin(*seat);
  return true;
}

[[gnu::noinline, gnu::flatten]] bool Engine::try_end_labelled(Seat& pinned, KeyId id,
                                                              Ticket ticket) noexcept {
  if (state_.timings) state_.timings->run_ending(id);
  Slot* slot = state_.index.try_find(id);
  const KeyState word = slot == nullptr ? KeyState() : slot->state();
  if (!PlanStore::is_labelled(word, kPlainlyRunning) || !slot->try_swap(word, KeyState())) {
    return false;
  }
  Guard guard(state_.memory, pinned);  // Nested, so this thread's next Call pays for the garbage.
  state_.plans.retire(guard, pinned.dead_records, word);
  state_.record(pinned, Step::ended);
  scheduler_.end(ticket);
  return true;
}

[[gnu::always_inline]] inline bool Engine::try_end(Seat& seat, KeyId id, Ticket ticket) noexcept {
  if (observer() != nullptr) [[unlikely]] {
    return false;
  }
  if (ticket != 0) return try_end_labelled(seat, id, ticket);
  if (!state_.index.try_swap(id, kPlainlyRunning, KeyState())) return false;
  state_.record(seat, Step::ended);
  return true;
}

[[gnu::flatten]] void Engine::end(KeyId id, const Outcome& outcome, Ticket ticket) noexcept {
  if (Seat* seat = Ending::delays(&outcome) ? nullptr : state_.pin_quickly()) [[likely]] {
    const bool ended = try_end(*seat, id, ticket);
    Memory::unpin(*seat);
    if (ended) return;
  }
  end_in_full(id, outcome, ticket);
}

[[gnu::flatten]] void Engine::end_claim(KeyId id, const void* key, const Outcome* outcome,
                                        Ticket ticket) noexcept {
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): the cell was never const.
  void* cell = const_cast<void*>(key);
  if (Seat* seat = Ending::delays(outcome) ? nullptr : state_.pin_quickly()) [[likely]] {
    if (phase() != Phase::orphaned && try_end(*seat, id, ticket)) [[likely]] {
      if (state_.keys.integers()) seat->cells.give(cell);
      // Still pinned, since the queue may be destroyed as soon as this call ends.
      quiescence_.recheck();
      Memory::unpin(*seat);
      return;
    }
    Memory::unpin(*seat);
  }
  end_held_run(id, state_.keys.integers() ? cell : nullptr, outcome, ticket, false);
}

}  // namespace reconq::detail
