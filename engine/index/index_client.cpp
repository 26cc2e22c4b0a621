#include "index/index_client.hpp"

#include <utility>

namespace reconq::detail {

void IndexClient::free_unless(Retired list, const auto& keep) noexcept {
  while (list.records != 0) {
    const Record record = store_.at(list.records);
    const KeyState state = record.load();
    list.records = state.link();
    if (keep(record.handle())) {
      retire(record);
    } else {
      store_.free(record, state);
    }
  }
  while (const Segment segment = list.segments) {
    list.segments = Segment(segment.header().next_retired);
    if (keep(segment.bits())) {
      retire(segment);
    } else {
      segment.free(store_.slabs());
    }
  }
}

IndexClient::~IndexClient() {
  for (const Retired& list : {retired_, scanned_}) {
    free_unless(list, [](std::uint64_t) { return false; });
  }
}

void IndexClient::retire(Record record) noexcept {
  // A reader that follows a relocated record's link first finds that its segment has gone.
  record.store(record.load().with_link(std::exchange(retired_.records, record.handle())));
  retired_.bytes += store_.bytes_of(record);
}

void IndexClient::retire(Segment segment) noexcept {
  if (segment.bits() == Segment::empty().bits()) return;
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
  free_unless(std::exchange(scanned_, {}),
              [this](std::uint64_t target) { return scan_.may_be_in_use(target); });
  return true;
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
    free_unless(std::exchange(*list, {}), [](std::uint64_t) { return true; });
  }
}

}  // namespace reconq::detail
