#include "kube/watch/write_merger.hpp"

#include <utility>

#include "kube/resource_version.hpp"

namespace reconq::detail::kube {
namespace {

bool is_present(const OwnWrite& write, const Receiver::Stored& stored) noexcept {
  return write.kind == OwnWrite::Kind::present ||
         (write.kind == OwnWrite::Kind::present_if_stored && stored != nullptr);
}

}  // namespace

bool WriteMerger::apply(const OwnWrite& write) {
  if (during_list_) during_list_->push_back(write);
  if (!position_) return true;
  if (write.kind == OwnWrite::Kind::deleted) return apply_delete(write);
  if (write.version <= *position_ || (write.object && is_deleted(*write.object))) return true;

  const bool present = is_present(write, receiver_.get(write.key));
  if (!note_ahead(write, present)) return true;
  if (present && write.object) {
    feeder.apply({EventType::modified, *write.object, nullptr});
  } else {
    feeder.erase(write.key);
  }
  return true;
}

bool WriteMerger::apply_delete(const OwnWrite& write) {
  undated_.insert(write.identity);
  const Receiver::Stored stored = receiver_.get(write.key);
  if (stored && receiver_.identity(stored) != write.identity) return false;
  if (stored && write.object) {
    feeder.apply({EventType::deleted, *write.object, nullptr});
  } else if (stored || feeder.has_failed(write.key, write.identity)) {
    feeder.erase(write.key);
  }
  return true;
}

void WriteMerger::apply(WatchEvent&& event) {
  const std::uint64_t version = number_of_version(event.object.resource_version());
  if (event.type != EventType::bookmark && !is_outdated(event, version)) {
    feeder.apply(std::move(event));
  }
  position_ = version;
  forget_passed();
}

bool WriteMerger::is_deleted(const Object& object) const {
  if (undated_.empty() && dating_.empty() && dated_.empty()) return false;
  const std::size_t identity = identity_of(object);
  return undated_.contains(identity) || dating_.contains(identity) || dated_.contains(identity);
}

bool WriteMerger::is_outdated(const WatchEvent& event, std::uint64_t version) const {
  if (is_deleted(event.object)) return true;
  if (ahead_.empty()) return false;
  const auto ahead = ahead_.find(event.object.key());
  if (ahead == ahead_.end()) return false;
  // The write's own event has the last word on whether the object matches.
  const bool agrees = ahead->second.present == (event.type != EventType::deleted);
  return version < ahead->second.version || (version == ahead->second.version && agrees);
}

bool WriteMerger::note_ahead(const OwnWrite& write, bool present) {
  if (const auto known = ahead_.find(write.key);
      known != ahead_.end() && known->second.version >= write.version) {
    return false;
  }
  ahead_by_version_.emplace(write.version, write.key);
  ahead_[write.key] = {write.version, present};
  return true;
}

void WriteMerger::forget_passed() {
  const std::uint64_t position = position_.value_or(0);
  while (!ahead_by_version_.empty() && ahead_by_version_.begin()->first <= position) {
    const auto passed = ahead_by_version_.extract(ahead_by_version_.begin());
    const auto ahead = ahead_.find(passed.mapped());
    if (ahead != ahead_.end() && ahead->second.version == passed.key()) ahead_.erase(ahead);
  }
  if (!dated_.empty() && date_ <= position) dated_ = {};
}

void WriteMerger::date_deletes(std::string_view version) {
  dated_.merge(dating_);
  dating_.clear();
  date_ = number_of_version(version);
  forget_passed();
}

bool WriteMerger::begin_list() {
  during_list_.emplace();
  return !position_ || !ahead_.empty() || !undated_.empty() || !dating_.empty() || !dated_.empty();
}

void WriteMerger::drop_list() noexcept {
  feeder.drop_list();
  during_list_.reset();
}

// Only the writes that came during the list can be newer than it. The others are forgotten whatever
// their versions, which may be from before a restore of etcd.
void WriteMerger::end_list(std::string_view version) {
  ahead_.clear();
  ahead_by_version_.clear();
  undated_ = dating_ = dated_ = {};
  const std::uint64_t listed = number_of_version(version);
  if (during_list_) {
    for (const OwnWrite& write : *during_list_) apply_to_list(write, listed);
  }
  during_list_.reset();
  feeder.end_list();
  position_ = listed;
}

void WriteMerger::apply_to_list(const OwnWrite& write, std::uint64_t list_version) {
  const Receiver::Stored listed = receiver_.get_listed(write.key);
  if (write.kind == OwnWrite::Kind::deleted) {
    undated_.insert(write.identity);
    if (listed ? receiver_.identity(listed) == write.identity
               : feeder.has_failed(write.key, write.identity)) {
      feeder.unlist(write.key);
    }
    return;
  }
  if (write.version <= list_version || (write.object && is_deleted(*write.object))) return;
  const bool present = is_present(write, listed);
  if (!note_ahead(write, present)) return;
  feeder.unlist(write.key);
  if (present && write.object) feeder.listed(Object(*write.object));
}

}  // namespace reconq::detail::kube
