// The times that some options keep in each key's record, beside its state. Lock-free.
//
// A call writes a time just before the state CAS that makes it relevant. That CAS publishes it, so
// all accesses are relaxed. If the CAS fails, the time left behind is off by no more than the
// call's duration. The caller must keep the record from being freed.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include <reconq/queue_options.hpp>

#include "index/record_store.hpp"

namespace reconq::detail {

class KeyTimes {
 public:
  KeyTimes(RecordStore& records, const QueueOptions& options) noexcept
      : slabs_(records.slabs()),
        ready_at_(options.measure_times ? records.add_field(8) : 0),
        debounce_(options.debounce.quiet > Duration() ? records.add_field(16) : 0) {}

  /// Call before the first record is made.
  void keep_backoff_ends(RecordStore& records) noexcept { backoff_end_ = records.add_field(8); }

  /// Whether times have been measured since the queue was made.
  [[nodiscard]] bool knows_all_ready_times() const noexcept { return ready_at_ != 0; }
  /// When the key became ready. Nothing if times were not measured then, or there was no memory.
  [[nodiscard]] std::optional<Nanos> ready_at(Record record) const noexcept {
    const std::uint64_t stored =
        knows_all_ready_times() ? read(record, ready_at_) : read_beside(record);
    return stored != 0 ? std::optional(static_cast<Nanos>(stored - 1)) : std::nullopt;
  }
  void set_ready_at(SlabCache& cache, Record record, Nanos now) const noexcept {
    const std::uint64_t stored = static_cast<std::uint64_t>(now) + 1;  // So that 0 means unknown.
    knows_all_ready_times() ? write(record, ready_at_, stored)
                            : write_beside(cache, record, stored);
  }

  /// When the debounce ends. The key must be debouncing.
  [[nodiscard]] Tick debounce_end(Record record) const noexcept {
    return std::min(read(record, debounce_), read(record, debounce_ + 8));
  }
  /// Starts or extends a debounce. `limit`, its latest end, is stored only when the debounce
  /// starts. Neither time ever decreases, so they need no reset between debounces.
  void debounce(Record record, KeyState before, Tick quiet_at, Tick limit) const noexcept {
    raise(record, debounce_, quiet_at);
    if (!before.debouncing()) raise(record, debounce_ + 8, limit);
  }

  /// Under a retry limit, when the backoff of the key's last counted failure ends. Otherwise 0.
  [[nodiscard]] Tick backoff_end(Record record, KeyState state) const noexcept {
    if (!state.has_backoff_end()) return 0;
    // The time is stored with its failure count, so that a time left by a failed CAS is ignored.
    const std::uint64_t field = read(record, backoff_end_);
    return field % (max_failures + 1) == state.failures() ? field / (max_failures + 1) : 0;
  }
  /// Stores when the backoff ends, and returns the state to swap in. `state` must already count the
  /// failure. Does nothing if there is no retry limit.
  [[nodiscard]] KeyState set_backoff_end(Record record, KeyState state, Tick end) const noexcept {
    if (backoff_end_ == 0) return state;
    write(record, backoff_end_, end * (max_failures + 1) + state.failures());
    return state.with_backoff_end();
  }

 private:
  using Field = Atomic<std::uint64_t>;

  // Records that were laid out with no field for the ready time keep it in a side word.
  [[nodiscard, gnu::noinline]] std::uint64_t read_beside(Record record) const noexcept {
    const Field* word = slabs_.side_word<std::uint64_t>(record.handle());
    return word != nullptr ? word->load(std::memory_order_relaxed) : 0;
  }
  [[gnu::noinline]] void write_beside(SlabCache& cache, Record record,
                                      std::uint64_t value) const noexcept {
    if (!cache.make_side_word<std::uint64_t>(record.handle())) return;
    slabs_.side_word<std::uint64_t>(record.handle())->store(value, std::memory_order_relaxed);
  }

  static std::uint64_t read(Record record, std::uint32_t offset) noexcept {
    return record.field<Field>(offset).load(std::memory_order_relaxed);
  }
  static void write(Record record, std::uint32_t offset, std::uint64_t value) noexcept {
    record.field<Field>(offset).store(value, std::memory_order_relaxed);
  }
  static void raise(Record record, std::uint32_t offset, std::uint64_t value) noexcept {
    for (std::uint64_t seen = read(record, offset); seen < value;) {
      if (record.field<Field>(offset).compare_exchange_weak(seen, value, std::memory_order_relaxed,
                                                            std::memory_order_relaxed)) {
        return;
      }
    }
  }

  const SlabAllocator& slabs_;
  // Offsets in the record, or 0 where the option is off.
  std::uint32_t ready_at_;
  std::uint32_t debounce_;
  std::uint32_t backoff_end_ = 0;
};

}  // namespace reconq::detail
