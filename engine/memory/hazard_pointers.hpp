// Hazard pointers: a thread announces what it is about to read, and nobody frees that meanwhile.
//
// A reader calls protect(), and then checks that the object is still linked. A thread that has
// unlinked an object runs a HazardScan before it frees it. The reader's light fence pairs with the
// scan's heavy fence (see base/seam.hpp), so either the check fails or the scan sees the hazard
// pointer.
//
// All of it is lock-free. A stalled thread keeps alive only the two objects that it has announced.
#pragma once

#include <array>
#include <bitset>
#include <cstddef>
#include <cstdint>

#include "base/seam.hpp"
#include "base/tuning.hpp"
#include "memory/pin.hpp"

namespace reconq::detail {

class HazardPointer {
 public:
  [[gnu::always_inline]] void protect(std::uint64_t target) noexcept {
    announce(target);
    seam::light_fence();
  }

  /// Like protect() with no fence, for a caller whose next step is a CAS that both fences and
  /// checks.
  /// Release: pairs with the load in a scan, which then follows all reads of the last target.
  [[gnu::always_inline]] void announce(std::uint64_t target) noexcept {
    target_.store(target, std::memory_order_release);
  }

 private:
  friend class HazardScan;
  Atomic<std::uint64_t> target_{0};
};

/// One thread's hazard pointers into one index. They count only while it is in a call.
struct HazardPointers {
  HazardPointer segment;
  HazardPointer record;
  const Pin* pin = nullptr;
  const HazardPointers* next = nullptr;
};

/// All threads' hazard pointers into one index.
class HazardList {
 public:
  /// `hazards` must outlive every scan.
  void join(HazardPointers& hazards, const Pin& pin) noexcept {
    hazards.pin = &pin;
    // The reads are relaxed, since the CAS checks them. The CAS is seq_cst and pairs with
    // HazardScan::begin(): a scan that misses these pointers began before their first use.
    hazards.next = first_.load(std::memory_order_relaxed);
    while (!first_.compare_exchange_weak(hazards.next, &hazards, std::memory_order_seq_cst,
                                         std::memory_order_relaxed)) {
    }
  }

 private:
  friend class HazardScan;
  Atomic<const HazardPointers*> first_{nullptr};
};

/// Gathers the hazard pointers a few threads at a time, so that no call reads them all. It keeps
/// them in a Bloom filter, so a false positive may keep an object until the next scan.
class HazardScan {
 public:
  /// Call after unlinking all that this scan is to decide on.
  void begin(const HazardList& list) noexcept {
    seam::heavy_fence();
    next_ = list.first_.load(std::memory_order_seq_cst);  // Pairs with join().
    filter_.reset();
    multiplier_ += 0x3c6ef372fe94f82aU;  // Even, so that the multiplier stays odd.
  }

  /// Returns whether the scan is complete.
  bool step() noexcept {
    for (std::size_t count = 0; next_ != nullptr && count < tuning::kHazardsPerStep; ++count) {
      if (Pin::is_inside(next_->pin->count())) {
        for (const HazardPointer* hazard : {&next_->segment, &next_->record}) {
          // Acquire: pairs with announce().
          const std::uint64_t target = hazard->target_.load(std::memory_order_acquire);
          if (target != 0) filter_.set(place_of(target));
        }
      }
      next_ = next_->next;
    }
    return next_ == nullptr;
  }

  [[nodiscard]] bool may_be_in_use(std::uint64_t target) const noexcept {
    return filter_[place_of(target)];
  }

 private:
  static constexpr unsigned kFilterBits = 11;

  [[nodiscard]] std::size_t place_of(std::uint64_t target) const noexcept {
    return target * multiplier_ >> (64 - kFilterBits);
  }

  const HazardPointers* next_ = nullptr;
  std::uint64_t multiplier_ = 0x9e3779b97f4a7c15U;
  std::bitset<std::size_t{1} << kFilterBits> filter_;
};

}  // namespace reconq::detail
