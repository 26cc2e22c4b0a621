// The runs for one call of an async or a batch reconciler: an async one gets batches of one. It is
// filled, launched and filled again, by one thread at a time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "controller/open_run.hpp"

namespace reconq::detail {

class Batch {
 public:
  explicit Batch(Runs& runs) noexcept;
  Batch(const Batch&) = delete;
  Batch& operator=(const Batch&) = delete;
  ~Batch();

  /// Reserves the rest of the batch's share of the limit on runs in flight, with Runs::reserve().
  /// Returns whether the batch now has room for another run.
  bool reserve(const Consumer* worker = nullptr) noexcept;

  /// The handles that a get should fill next. Call add() afterwards.
  [[nodiscard]] std::span<RunHandle> vacant() const noexcept {
    return handles_.first(reserved_).subspan(size_);
  }
  void add(std::size_t count) noexcept;

  [[nodiscard]] bool empty() const noexcept { return size_ == 0; }
  /// Whether it has runs, and should wait for more until linger_end().
  [[nodiscard]] bool lingers() noexcept;
  [[nodiscard]] Nanos linger_end() const noexcept { return linger_end_; }
  /// Wakeup::urgent_adds, as lingers() last saw it.
  [[nodiscard]] std::uint32_t urgent_adds() const noexcept { return urgent_adds_; }

  /// Calls the reconciler, unless the batch is empty. Returns how many runs began. It releases its
  /// reservation, except that a batch of one keeps it for the next run, which saves taking a lock.
  std::size_t launch() noexcept;
  /// Releases the reservation, unless the batch has runs.
  void give_room_back() noexcept;
  /// Ends its runs without calling the reconciler, for a queue that is closed.
  void abandon() noexcept;

 private:
  /// Returns how many of the runs have an OpenRun. The others end as retries.
  std::size_t open() noexcept;

  Runs& runs_;
  std::span<RunHandle> handles_;
  std::span<OpenRun*> open_runs_;  // Each is null, or this batch's own.
  std::size_t reserved_ = 0;
  std::size_t size_ = 0;
  bool urgent_ = false;
  std::uint32_t urgent_adds_ = 0;
  Nanos linger_end_ = 0;

  // Storage for the spans above. If the vectors cannot be allocated, a batch holds one run.
  std::vector<RunHandle> many_handles_;
  std::vector<OpenRun*> many_open_runs_;
  RunHandle one_handle_{};
  OpenRun* one_open_run_ = nullptr;
};

}  // namespace reconq::detail
