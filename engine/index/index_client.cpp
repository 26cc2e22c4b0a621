#include "index/index_client.hpp"

#include <utility>

namespace reconq::detail {

Handle IndexClient::take_record_unless(Retired& list, const auto& keep) noexcept {
  const Record record = store_.at(list.records);
  const KeyState state = record.load();
  list.records = state.link();
  store_.at(list.records).prefetch();
  if (!keep(record.handle())) return store_.destroy(record, state);
  retire(record);
  return 0;
}

void IndexClient::free_unless(Retired& list, std::size_t most, const auto& keep) noexcept {
  for (; list.records != 0 && most != 0; --most) {
    if (const Handle block = take_record_unless(list, keep)) store_.slabs().free(block);
  }
  for (; list.segments && most != 0; --most) {
    const Segment segment = list.segments;
    list.segments = Segment(segment.header().next_retired);
    if (keep(segment.bits())) {
      retire(segment);
    } else {
      segment.free(store_.slabs());
    }
  }
}

IndexClient::~IndexClient() {
  for (Retired* list : {&retired_, &scanned_, &recyclable_}) {
    free_unless(*list, SIZE_MAX, [](std::uint64_t) { return false; });
  }
}

void IndexClient::retire(Record record) noexcept {
  const KeyState state = record.load();
  // This overwrites a relocated record's link. A lookup that reads the new one does not follow it,
  // since it first checks that the segment is still in place.
  record.store(state.with_link(std::exchange(retired_.records, record.handle())));
  retired_.bytes += store_.bytes_of(record, state);
}

void IndexClient::retire(Segment segment) noexcept {
  if (segment.is_shared()) return;
  segment.header().next_retired = std::exchange(retired_.segments, segment).bits();
  retired_.bytes += segment.bytes();
}

bool IndexClient::free_some(Retired& list) noexcept {
  free_unless(list, tuning::kFreedPerStep,
              [this](std::uint64_t target) { return scan_.may_be_in_use(target); });
  return list.empty();
}

bool IndexClient::step(bool recycles) noexcept {
  // Free these first: they rely on the last scan's result, which the next scan overwrites.
  if (!free_some(recyclable_)) return false;
  if (scanned_.empty()) {
    scanned_ = std::exchange(retired_, {});
    scan_.begin(others_);
  }
  if (!scan_.step()) return false;
  if (recycles && scanned_.bytes <= tuning::kRecyclableBytes) {
    recyclable_.records = std::exchange(scanned_.records, 0);
  }
  return free_some(scanned_);
}

[[gnu::noinline, gnu::flatten]] void IndexClient::recycle_first() noexcept {
  const auto in_use = [this](Handle record) { return scan_.may_be_in_use(record); };
  if (const Handle block = take_record_unless(recyclable_, in_use)) cache.recycle(block);
}

void IndexClient::clear_hazards() noexcept {
  hazards.segment.announce(0);
  hazards.record.announce(0);
}

bool IndexClient::is_due() const noexcept {
  return !scanned_.empty() || retired_.bytes >= tuning::kRetiredBytes;
}

[[gnu::noinline]] void IndexClient::step_if_due() noexcept {
  if (is_due()) step(true);
  // If the scan freed nothing, another one would only find the same hazard pointers.
  behind_ = !scanned_.empty() || (is_due() && retired_.bytes != scanned_.bytes);
}

void IndexClient::reclaim_some() noexcept {
  clear_hazards();
  step_if_due();
}

bool IndexClient::reclaim_all() noexcept {
  clear_hazards();
  while (!free_some(recyclable_)) {
  }
  while (!scanned_.empty()) step(false);
  if (retired_.empty()) return true;
  while (!step(false)) {
  }
  return retired_.empty();
}

void IndexClient::adopt(IndexClient& other) noexcept {
  for (Retired* list : {&other.retired_, &other.scanned_, &other.recyclable_}) {
    free_unless(*list, SIZE_MAX, [](std::uint64_t) { return true; });
    list->bytes = 0;
  }
}

}  // namespace reconq::detail
