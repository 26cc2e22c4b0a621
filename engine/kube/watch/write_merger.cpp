#include "kube/watch/write_merger.hpp"

#include <algorithm>
#include <utility>

#include "kube/resource_version.hpp"

namespace reconq::detail::kube {

bool WriteMerger::apply(const OwnWrite& write) {
  const bool is_delete = write.kind == OwnWrite::Kind::deleted;
  if (during_list_) during_list_->push_back(write);
  if (!position_) return !is_delete || !during_list_;
  if (is_delete) return apply_delete(write);

  const std::optional<bool> present = note_ahead(write, receiver_.get(write.key), *position_);
  if (!present) return true;
  if (*present && write.object) {
    feeder.apply({EventType::modified, *write.object, nullptr});
  } else {
    feeder.erase(write.key);
  }
  return true;
}

bool WriteMerger::apply_delete(const OwnWrite& write) {
  const Receiver::Stored stored = receiver_.get(write.key);
  if (!note_delete(write, stored)) {
    return std::ranges::find(watched_deletes_, write.identity) != watched_deletes_.end();
  }
  if (stored && write.object) {
    feeder.apply({EventType::deleted, *write.object, nullptr});
  } else {
    feeder.erase(write.key);
  }
  return true;
}

void WriteMerger::apply(WatchEvent&& event) {
  const std::uint64_t version = number_of_version(event.object.resource_version());
  if (event.type == EventType::deleted) {
    watched_deletes_[watched_delete_count_++ % watched_deletes_.size()] = identity_of(event.object);
  }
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

std::optional<bool> WriteMerger::note_ahead(const OwnWrite& write, const Receiver::Stored& before,
                                            std::uint64_t position) {
  if (write.version <= position || (write.object && is_deleted(*write.object))) return std::nullopt;
  if (const auto known = ahead_.find(write.key);
      known != ahead_.end() && known->second.version >= write.version) {
    return std::nullopt;
  }
  const bool present = write.kind == OwnWrite::Kind::present ||
                       (write.kind == OwnWrite::Kind::present_if_stored && before != nullptr);
  ahead_by_version_.emplace(write.version, write.key);
  ahead_[write.key] = {write.version, present};
  return present;
}

bool WriteMerger::note_delete(const OwnWrite& write, const Receiver::Stored& before) {
  undated_.insert(write.identity);
  return before ? receiver_.identity(before) == write.identity
                : feeder.has_failed(write.key, write.identity);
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
    if (note_delete(write, listed)) feeder.unlist(write.key);
  } else if (const std::optional<bool> present = note_ahead(write, listed, list_version)) {
    feeder.unlist(write.key);
    if (*present && write.object) feeder.listed(Object(*write.object));
  }
}

}  // namespace reconq::detail::kube
