#include "index/index_client.hpp"

#include <utility>

namespace reconq::detail {

void IndexClient::free_unless(Retired& list, std::size_t most, const auto& keep) noexcept {
  for (; list.records != 0 && most != 0; --most) {
    const Record record = store_.at(list.records);
    const KeyState state = record.load();
    list.records = state.link();
    if (keep(record.handle())) {
      retire(record);
    } else {
      store_.free(record, state);
    }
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
  for (Retired* list : {&retired_, &scanned_}) {
    free_unless(*list, SIZE_MAX, [](std::uint64_t) { return false; });
  }
}

void IndexClient::retire(Record record) noexcept {
  // This overwrites a relocated record's link. A lookup that reads the new one does not follow it,
  // since it first checks that the segment is still in place.
  record.store(record.load().with_link(std::exchange(retired_.records, record.handle())));
  retired_.bytes += store_.bytes_of(record);
}

void IndexClient::retire(Segment segment) noexcept {
  if (segment.is_shared()) return;
  segment.header().next_retired = std::exchange(retired_.segments, segment).bits();
  retired_.bytes += segment.bytes();
}

bool IndexClient::step() noexcept {
  hazards.segment.announce(0);
  hazards.record.announce(0);
  if (scanned_.empty()) {
    scanned_ = std::exchange(retired_, {});
    scan_.begin(others_);
  }
  if (!scan_.step()) return false;
  free_unless(scanned_, tuning::kFreedPerStep,
              [this](std::uint64_t target) { return scan_.may_be_in_use(target); });
  return scanned_.empty();
}

void IndexClient::reclaim_some() noexcept {
  if (!scanned_.empty() || retired_.bytes >= tuning::kRetiredBytes) step();
}

bool IndexClient::reclaim_all() noexcept {
  while (!scanned_.empty()) step();
  if (retired_.empty()) return true;
  while (!step()) {
  }
  return retired_.empty();
}

void IndexClient::adopt(IndexClient& other) noexcept {
  for (Retired* list : {&other.retired_, &other.scanned_}) {
    free_unless(*list, SIZE_MAX, [](std::uint64_t) { return true; });
    list->bytes = 0;
  }
}

}  // namespace reconq::detail
