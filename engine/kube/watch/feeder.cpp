#include "kube/watch/feeder.hpp"

#include <utility>

namespace reconq::detail::kube {

void Feeder::listed(Object&& object) {
  const std::string key = object.key();
  if (auto kept = if_unchanged(key, object)) return receiver_.list(key, std::move(kept));
  if (auto stored = convert(key, std::move(object))) {
    if (*stored) receiver_.list(key, std::move(*stored));
  } else {
    keep_in_list(key, spare_);
    failed_in_list_[key] = spare_;
  }
}

void Feeder::listed_unreadable(const Object& object, const std::exception_ptr& why) {
  const std::string key = object.key();
  receiver_.report(key, why);
  keep_in_list(key, object);
}

void Feeder::unlist(const std::string& key) {
  receiver_.unlist(key);
  failed_in_list_.erase(key);
}

void Feeder::drop_list() noexcept {
  receiver_.drop_list();
  failed_in_list_.clear();
}

void Feeder::end_list() {
  receiver_.end_list();
  failed_ = std::exchange(failed_in_list_, {});
}

void Feeder::apply(WatchEvent&& event) {
  const std::string key = event.object.key();
  const bool deleted = event.type == EventType::deleted;
  if (!failed_.empty()) failed_.erase(key);
  if (event.unreadable) {
    receiver_.report(key, event.unreadable);
    return deleted ? receiver_.erase(key, nullptr) : keep_in_store(key, event.object);
  }
  auto stored = convert(key, std::move(event.object));
  if (deleted) return receiver_.erase(key, std::move(stored).value_or(nullptr));
  if (stored) return store(key, std::move(*stored));
  keep_in_store(key, spare_);
  failed_[key] = spare_;
}

void Feeder::erase(const std::string& key) {
  failed_.erase(key);
  receiver_.erase(key, nullptr);
}

bool Feeder::has_failed(const std::string& key, std::size_t identity) const {
  const auto has = [&](const Failed& failed) {
    const auto entry = failed.find(key);
    return entry != failed.end() && identity_of(entry->second) == identity;
  };
  return has(failed_) || has(failed_in_list_);
}

void Feeder::retry_failures(const std::stop_token& stop) {
  for (auto entry = failed_.begin(); entry != failed_.end() && !stop.stop_requested();) {
    Receiver::Stored stored;
    try {
      stored = receiver_.convert(Object(entry->second));
    } catch (...) {
      ++entry;
      continue;
    }
    store(entry->first, std::move(stored));
    entry = failed_.erase(entry);
  }
}

std::optional<Receiver::Stored> Feeder::convert(const std::string& key, Object&& object) {
  if (!transforms_) return receiver_.convert(std::move(object));
  spare_ = object;
  try {
    return receiver_.convert(std::move(object));
  } catch (...) {
    receiver_.report(key, std::current_exception());
    return std::nullopt;
  }
}

Receiver::Stored Feeder::if_unchanged(const std::string& key, const Object& object) const {
  if (!transforms_) return nullptr;
  Receiver::Stored stored = receiver_.get(key);
  const cache::IdentityTag* const tag = cache::IdentityTag::of(stored);
  return tag != nullptr && tag->content == content_hash(object) ? stored : nullptr;
}

Receiver::Stored Feeder::last_good_version(const std::string& key, const Object& object) const {
  Receiver::Stored stored = receiver_.get(key);
  if (!stored) return nullptr;
  const std::size_t was = receiver_.identity(stored);
  const std::size_t is = identity_of(object);
  return was == is || was == kNoIdentity || is == kNoIdentity ? stored : nullptr;
}

void Feeder::keep_in_list(const std::string& key, const Object& object) {
  if (auto kept = last_good_version(key, object)) receiver_.list(key, std::move(kept));
}

void Feeder::keep_in_store(const std::string& key, const Object& object) {
  if (!last_good_version(key, object)) receiver_.erase(key, nullptr);
}

void Feeder::store(const std::string& key, Receiver::Stored&& stored) {
  stored ? receiver_.upsert(key, std::move(stored)) : receiver_.erase(key, nullptr);
}

}  // namespace reconq::detail::kube
