#include "dispatcher/call_types.hpp"

#include <algorithm>
#include <chrono>
#include <memory>
#include <numeric>
#include <utility>

#include "base/require.hpp"

namespace reconq::detail::dispatch {

void TimeRecorder::record(Nanos time) noexcept {
  const std::chrono::nanoseconds elapsed(time);
  std::size_t bucket = 0;
  while (bucket < CallHistogram::kBounds && elapsed > CallHistogram::bound(bucket)) ++bucket;
  counts_[bucket].fetch_add(1, std::memory_order_relaxed);
  seconds_.fetch_add(std::chrono::duration<double>(elapsed).count(), std::memory_order_relaxed);
}

CallHistogram TimeRecorder::read() const noexcept {
  CallHistogram histogram;
  for (std::size_t bucket = 0; bucket < counts_.size(); ++bucket) {
    histogram.counts[bucket] = counts_[bucket].load(std::memory_order_relaxed);
  }
  histogram.sum = std::chrono::duration<double>(seconds_.load(std::memory_order_relaxed));
  return histogram;
}

std::uint64_t TimeRecorder::count() const noexcept {
  const CallHistogram histogram = read();
  return std::accumulate(histogram.counts.begin(), histogram.counts.end(), std::uint64_t{0});
}

// It delegates so that the destructor runs if it throws.
CallTypes::CallTypes(const std::vector<Relevance>& table) : CallTypes() {
  for (const auto& [name, value] : table) {
    require(!name.empty(), "DispatcherOptions::relevance must have no empty name");
    find(name, value);
  }
  require(by_name().size() == table.size(), "DispatcherOptions::relevance must have no name twice");
}

CallTypes::~CallTypes() {
  // Relaxed: no other thread is left.
  for (CallType* type = newest_.load(std::memory_order_relaxed); type != nullptr;) {
    delete std::exchange(type, type->next);
  }
}

CallType& CallTypes::find(std::string_view name, std::optional<int> relevance) {
  std::unique_ptr<CallType> fresh;
  // Acquire, here and below: pairs with the release that published each type.
  CallType* newest = newest_.load(std::memory_order_acquire);
  for (;;) {  // Repeats if another thread has added a type.
    for (CallType* type = newest; type != nullptr; type = type->next) {
      if (type->name == name) return *type;
    }
    if (!fresh) fresh = std::make_unique<CallType>(name, relevance);
    fresh->next = newest;
    if (newest_.compare_exchange_strong(newest, fresh.get(), std::memory_order_acq_rel,
                                        std::memory_order_acquire)) {
      return *fresh.release();
    }
  }
}

std::vector<const CallType*> CallTypes::by_name() const {
  std::vector<const CallType*> types;
  // Acquire: as in find().
  for (const CallType* type = newest_.load(std::memory_order_acquire); type != nullptr;
       type = type->next) {
    types.push_back(type);
  }
  std::ranges::sort(types, {}, &CallType::name);
  return types;
}

}  // namespace reconq::detail::dispatch
