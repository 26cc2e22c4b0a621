// The batch calls. Each prefetches for all its keys and only then changes them, so that their cache
// misses overlap. A key in one of the usual states takes the steps of engine_quick.cpp.
#include <array>
#include <utility>

#include "queue/engine.hpp"

namespace reconq::detail {
namespace {

/// False if the key needs the general path, and then its state has not changed.
template <class Probe>
[[gnu::always_inline]] inline bool try_add(Seat& seat, const Index::Home& home, const Probe& probe,
                                           KeyId*& listed, Added& result) noexcept {
  Index::Spot spot = Index::glance(home, probe);
  KeyState state;
  if (spot.marked != 0) {
    state = spot.slot->state();
  } else {
    if (spot.slot != nullptr) spot.marked = try_insert(seat, *spot.slot, probe);
    if (spot.marked == 0) [[unlikely]] {
      return false;
    }
  }
  const Slot::Add add = spot.slot->try_add(state, true);
  if (add == Slot::Add::readied) {
    seat.counters.count(Step::added);
    *listed++ = probe.id_from(spot.marked);
    result = Added::queued;
  } else if (add == Slot::Add::merged) {
    seat.counters.count(Event::merged);
    result = Added::merged;
  }
  return add != Slot::Add::refused;
}

}  // namespace

template <KeyKind Kind>
[[gnu::flatten]] void Engine::add_batch(Call& call, std::span<const KeyRef> keys, Added* results,
                                        KeyId*& listed) {
  // For keys that are not integers, only the hash half is known yet.
  std::array<KeyId, kBatch> ids;
  std::array<Index::Home, kBatch> homes;
  for (std::size_t i = 0; i < keys.size(); ++i) {
    ids[i] = Kind == KeyKind::integer ? state_.keys.id_of_integer(keys[i].number)
                                      : KeyId{state_.keys.hash(keys[i])} << 32U;
    homes[i] = state_.index.prefetch(hash_of(ids[i]));
  }

  KeyId* const first = listed;
  bool usual = phase() == Phase::open && state_.readies_new_keys();
  for (std::size_t i = 0; i < keys.size(); ++i) {
    const std::uint32_t hash = hash_of(ids[i]);
    bool done = false;
    if constexpr (Kind == KeyKind::integer) {
      done = usual && try_add(call.seat, homes[i], IdProbe(ids[i]), listed, results[i]);
    } else if constexpr (Kind == KeyKind::bytes) {
      done =
          usual && keys[i].number <= KeyStore::kMaxQuick &&
          try_add(call.seat, homes[i], BytesProbe{state_.keys, keys[i], hash}, listed, results[i]);
    }
    if (done) continue;
    if (const std::optional<Added> added = add_unpushed(call, keys[i], hash, listed)) {
      results[i] = *added;
    } else {
      push_listed(call, first, listed);  // Those keys came first.
      results[i] = add_shaped(keys[i]);
    }
    usual = usual && results[i] != Added::closed;  // No later key may be accepted either.
  }
}

void Engine::push_listed(Call& call, KeyId* first, KeyId*& listed) noexcept {
  if (listed == first) return;
  state_.doorbell.note_change();
  state_.enlist(call, {first, std::exchange(listed, first)}, Arrival::fresh);
}

void Engine::add_many(std::span<const KeyRef> keys, Added* results, const AddOptions& options) {
  if (!is_plain(options)) {
    check(options);
    for (const KeyRef key : keys) state_.index.prefetch(state_.keys.hash(key));
    for (const KeyRef key : keys) *results++ = add_labelled(key, options);
    return;
  }

  Call call = state_.call();
  std::array<KeyId, kBatch> ids;
  KeyId* listed = ids.data();
  try {
    switch (state_.keys.kind()) {
      case KeyKind::integer:
        add_batch<KeyKind::integer>(call, keys, results, listed);
        break;
      case KeyKind::bytes:
        add_batch<KeyKind::bytes>(call, keys, results, listed);
        break;
      case KeyKind::object:
        add_batch<KeyKind::object>(call, keys, results, listed);
        break;
    }
  } catch (...) {
    push_listed(call, ids.data(), listed);
    throw;
  }
  push_listed(call, ids.data(), listed);
}

std::size_t Engine::try_get_many(std::span<RunHandle> leases, Consumer consumer) {
  const bool with_cells = needs_cells(consumer);
  Call call = state_.call();
  if (with_cells) call.seat.cells.reserve(leases.size());

  std::size_t started = 0;
  if (!scheduler_.plain()) {
    for (; started < leases.size() && scheduler_.start(call, leases[started]); ++started) {
      if (with_cells) leases[started].key = call.seat.cells.take();
    }
    return started;
  }

  std::array<KeyId, kBatch> ids;
  std::array<Index::Home, kBatch> homes;
  while (started < leases.size()) {
    std::size_t popped = 0;
    for (const std::size_t wanted = leases.size() - started; popped < wanted;) {
      const std::span<KeyId> out(&ids[popped], wanted - popped);
      const std::size_t count = state_.pop(call, Priority::normal, out).count;
      if (count == 0) break;
      for (const KeyId id : out.first(count)) homes[popped++] = state_.prefetch(id);
    }
    if (popped == 0) {
      if (!pop_unlisted(call, ids[0])) break;
      homes[popped++] = state_.prefetch(ids[0]);
    }
    for (std::size_t i = 0; i < popped; ++i) {
      RunHandle& lease = leases[started];
      if (Index::try_swap(homes[i], ids[i], kPlainlyReady, kPlainlyRunning)) [[likely]] {
        state_.record(call.seat, Step::started);
        lease = state_.keys.lease(ids[i], 0);
      } else if (!start(call, ids[i], lease)) {
        continue;
      }
      if (with_cells) lease.key = call.seat.cells.take();
      ++started;
    }
  }
  return started;
}

}  // namespace reconq::detail
