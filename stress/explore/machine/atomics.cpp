#include "machine/atomics.hpp"

#include <array>
#include <cstring>
#include <sstream>
#include <string>
#include <vector>

#include "machine/arena.hpp"
#include "machine/shadow.hpp"
#include "machine/threads.hpp"

namespace reconq::explore {
namespace {

using Order = std::memory_order;

constexpr unsigned kMaxStaleness = 4;

struct Store {
  std::uint64_t value = 0;
  std::uint32_t older = 0;
  VectorClock released{};
  /// When each thread first wrote or read it, or 0.
  std::array<std::uint32_t, kMaxThreads> seen{};
  /// The same for seq_cst accesses, in their one order.
  std::uint32_t seen_in_order = 0;
};

/// What happens-before a seq_cst fence or any earlier one, and its place among seq_cst accesses.
struct Fence {
  VectorClock clock;
  std::uint32_t place = 0;
};

struct Location {
  const void* address = nullptr;
  std::uint32_t newest = 0;
};

struct StaticValue {
  void* address;
  std::size_t bytes;
  std::uint64_t value;
};

std::array<Location, 1U << 14U> locations;
std::vector<Location*> used_locations;
std::vector<Store> stores;  // The first stands for none.
std::vector<Fence> fences;  // Likewise.
std::vector<StaticValue> static_values;
VectorClock published;  // What happens-before some publishing fence.
std::uint32_t ordered_accesses = 0;
std::size_t settled_stores = 0;
std::uint64_t stale_count = 0;

bool acquires(Order order) { return order != Order::relaxed && order != Order::release; }
bool releases(Order order) { return order >= Order::release; }

std::uint64_t read_memory(const AtomicAccess& access) {
  std::uint64_t value = 0;
  std::memcpy(&value, access.address, access.bytes);
  return value;
}

void write_memory(const AtomicAccess& access, std::uint64_t value) {
  if (!in_arena(access.address))
    static_values.push_back({access.address, access.bytes, read_memory(access)});
  std::memcpy(access.address, &value, access.bytes);
  note_write();
}

std::uint32_t& newest_store(const AtomicAccess& access) {
  std::size_t at = reinterpret_cast<std::uintptr_t>(access.address) * 0x9e3779b97f4a7c15U >> 50U;
  while (locations[at].address != nullptr && locations[at].address != access.address) {
    at = (at + 1) % locations.size();
  }
  Location& location = locations[at];
  if (location.address == nullptr) {
    if (used_locations.size() > locations.size() / 2) fail("the guest has too many atomics");
    location.address = access.address;
    used_locations.push_back(&location);
  }
  const std::uint64_t value = read_memory(access);
  if (take_overwritten(access.address, access.bytes) || location.newest == 0 ||
      stores[location.newest].value != value) {
    location.newest = static_cast<std::uint32_t>(stores.size());
    stores.push_back({.value = value});
  }
  return location.newest;
}

/// Whether a load may not read anything older than this store.
bool hides_older(std::uint32_t index, Order order) {
  const Store& store = stores[index];
  if (store.older == 0 || index < settled_stores) return true;
  const View& view = views[current];
  const Fence& fence = order == Order::seq_cst ? fences.back() : fences[view.clock.fence];
  if (store.seen_in_order != 0 && (order == Order::seq_cst || store.seen_in_order <= fence.place)) {
    return true;
  }
  for (ThreadId id = 0; id < kMaxThreads; ++id) {
    if (store.seen[id] != 0 && store.seen[id] <= std::max(view.sees(id), fence.clock.of[id]))
      return true;
  }
  return false;
}

void see(Store& store, Order order) {
  if (store.seen[current] == 0) store.seen[current] = views[current].clock.of[current];
  if (order == Order::seq_cst && store.seen_in_order == 0) store.seen_in_order = ++ordered_accesses;
}

void read_store(Store& store, Order order) {
  see(store, order);
  (acquires(order) ? views[current].clock : views[current].acquirable).join(store.released);
}

/// A read-modify-write passes on what the store before it released.
void write(const AtomicAccess& access, std::uint64_t value, bool reads) {
  if (!exploring) {
    touch(access.address, access.bytes, Touch::atomic_write, access.site);
    return write_memory(access, value);
  }
  View& view = views[current];
  std::uint32_t& newest = newest_store(access);
  if (reads) read_store(stores[newest], access.order);
  touch(access.address, access.bytes, Touch::atomic_write, access.site);
  write_memory(access, value);

  Store store{.value = read_memory(access),
              .older = newest,
              .released = releases(access.order) ? view.clock : view.fenced};
  if (reads) store.released.join(stores[newest].released);
  see(store, access.order);
  newest = static_cast<std::uint32_t>(stores.size());
  stores.push_back(store);
  ++view.clock.of[current];
}

std::uint64_t read(const AtomicAccess& access, bool may_be_stale) {
  std::uint64_t value = read_memory(access);
  if (exploring) {
    std::array<std::uint32_t, kMaxStaleness> options{newest_store(access)};
    unsigned count = 1;
    for (; may_be_stale && count < kMaxStaleness && !hides_older(options[count - 1], access.order);
         ++count) {
      options[count] = stores[options[count - 1]].older;
    }
    const unsigned age = count == 1 ? 0 : active_chooser->deviate(Oddity::stale_load, count);
    stale_count += age == 0 ? 0 : 1;
    if (tracing && age != 0) trace(current, "reads a stale store:");
    read_store(stores[options[age]], access.order);
    value = stores[options[age]].value;
  }
  touch(access.address, access.bytes, Touch::atomic_read, access.site);
  return value;
}

void apply_fence(Order order) {
  View& view = views[current];
  if (acquires(order)) view.clock.join(view.acquirable);
  if (order == Order::seq_cst) {
    Fence next{fences.back().clock, ordered_accesses};
    next.clock.join(view.clock);
    view.clock.fence = static_cast<std::uint32_t>(fences.size());
    fences.push_back(next);
  }
  if (releases(order)) view.fenced = view.clock;
  ++view.clock.of[current];
}

void trace_access(const char* name, const AtomicAccess& access, std::uint64_t value) {
  if (!tracing || !exploring) return;
  std::ostringstream line;
  line << "  " << name << ' ' << access.address << " = " << std::hex << value;
  trace(current, line.str(), access.site);
}

}  // namespace

void reset_atomics() {
  for (; !static_values.empty(); static_values.pop_back()) {
    const StaticValue& old = static_values.back();
    std::memcpy(old.address, &old.value, old.bytes);
  }
  for (Location* location : used_locations) *location = {};
  used_locations.clear();
  stores.resize(1);
  fences.resize(1);
  published = {};
  ordered_accesses = 0;
  settled_stores = 0;
  stale_count = 0;
}

std::uint64_t load(const AtomicAccess& access) {
  step(access.address, false);
  const std::uint64_t value = read(access, !views[current].spinning);
  trace_access("load", access, value);
  return value;
}

void store(const AtomicAccess& access, std::uint64_t value) {
  step(access.address);
  trace_access("store", access, value);
  write(access, value, false);
}

std::uint64_t update(const AtomicAccess& access,
                     std::uint64_t (*change)(std::uint64_t, std::uint64_t), std::uint64_t operand) {
  step(access.address);
  const std::uint64_t old = read_memory(access);
  trace_access("update", access, change(old, operand));
  write(access, change(old, operand), true);
  return old;
}

bool compare_exchange(AtomicAccess access, std::uint64_t& seen, std::uint64_t value, Order failure,
                      bool weak) {
  step(access.address);
  if (read_memory(access) == seen &&
      (!weak || !exploring || active_chooser->deviate(Oddity::spurious_fail, 2) == 0)) {
    trace_access("swap", access, value);
    write(access, value, true);
    return true;
  }
  access.order = failure;
  seen = read(access, false);
  trace_access("failed swap", access, seen);
  return false;
}

Words swap_pair(void* address, Words expected, Words desired, Site site) {
  step(address, true, true);
  const auto word = [&](std::size_t index) {
    return AtomicAccess{static_cast<std::uint64_t*>(address) + index, sizeof(std::uint64_t),
                        Order::seq_cst, site};
  };
  const Words old{read_memory(word(0)), read_memory(word(1))};
  for (std::size_t index = 0; index < old.size(); ++index) {
    if (old == expected) {
      trace_access("pair swap", word(index), desired[index]);
      write(word(index), desired[index], true);
    } else {
      trace_access("failed pair swap", word(index), read(word(index), false));
    }
  }
  if (exploring) {
    views[current].clock.join(published);
    apply_fence(Order::seq_cst);
  }
  return old;
}

void fence(Order order) {
  if (!exploring) return;
  const bool publishes = order == Order::seq_cst && views[current].publishing;
  // Its place in the schedule decides what other threads may read, so it must be open to choice.
  if (order == Order::seq_cst) step();
  if (publishes) published.join(views[current].clock);
  apply_fence(order);
}

void let_stores_settle() { settled_stores = stores.size(); }

std::uint64_t stale_loads() { return stale_count; }

}  // namespace reconq::explore
