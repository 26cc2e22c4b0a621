// In the style of gardener's backup bucket scheduler. Its workers start once the cache has synced.
// Adds and updates are reconciled, and deletes are not. Failures back off from 15 s, doubling to
// 12 h, with no limit. An object that is being deleted is cancelled, and one that is not found is a
// success. At shutdown, queued keys still run, and delayed ones are dropped.
//
// Unlike gardener's: Result::after clears the failure count, unless it is told to keep it; an
// object that is being deleted loses its retry too; shutdown ends with the last run, or after the
// grace period; and an exception is a retry.
#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include <reconq/controller.hpp>
#include <reconq/informer.hpp>

namespace example {

struct Bucket {
  std::string region{};
  /// The cluster that hosts it, once it is scheduled.
  std::string seed{};
  bool provisioned = false;
  /// It has a deletion timestamp.
  bool deleting = false;
};

using Buckets = reconq::Informer<std::string, Bucket>;

class BucketController {
 public:
  using Reconcile = std::function<reconq::Result(std::string_view name, const Bucket&)>;

  static constexpr std::chrono::seconds kFirstBackoff{15};
  static constexpr std::chrono::hours kMaxBackoff{12};

  /// `buckets` must outlive it. `reconcile` sees only those that exist and are not being deleted.
  BucketController(Buckets& buckets, std::size_t workers, Reconcile reconcile,
                   reconq::ManualClock* clock = nullptr)
      : buckets_(buckets),
        reconcile_(reconcile ? std::move(reconcile)
                             : throw std::invalid_argument("reconcile is empty")),
        controller_([this](std::string_view name, reconq::Context&) { return run(name); },
                    {.workers = workers,
                     .queue = {.backoff = reconq::Backoff::exponential(kFirstBackoff, kMaxBackoff),
                               .clock = clock}}),
        handler_(watch()) {}

  BucketController(const BucketController&) = delete;
  BucketController& operator=(const BucketController&) = delete;
  ~BucketController() { buckets_.remove_handler(handler_); }

  [[nodiscard]] reconq::Controller<std::string>& controller() { return controller_; }

 private:
  // A delete needs no handler: a retry that is pending finds nothing, and ends there.
  reconq::Registration watch() {
    const auto changed = [this](const auto& event) {
      if (event.object->deleting) {
        controller_.cancel(event.key);
      } else {
        controller_.add(event.key);
      }
    };
    return buckets_.add_handler(
        {.on_add = changed, .on_update = changed, .delivery = reconq::Delivery::direct});
  }

  reconq::Result run(std::string_view name) {
    const std::shared_ptr<const Bucket> bucket = buckets_.store().get(name);
    // The store changes before handlers are told, so a run can begin before its key is cancelled.
    if (!bucket || bucket->deleting) return reconq::Result::done();
    return reconcile_(name, *bucket);
  }

  Buckets& buckets_;
  Reconcile reconcile_;
  reconq::Controller<std::string> controller_;
  reconq::Registration handler_;
};

}  // namespace example
