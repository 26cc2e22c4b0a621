// Passes the objects of one run of a source through its transform, to the informer. One thread at a
// time uses it.
//
// An object that is unreadable, or that makes the transform throw, is reported by key and holds up
// no other. The store keeps its last good version, unless that one is known to be deleted.
#pragma once

#include <exception>
#include <map>
#include <optional>
#include <stop_token>
#include <string>

#include <reconq/kube/source.hpp>

#include "kube/watch/watch_reader.hpp"

namespace reconq::detail::kube {

class Feeder {
 public:
  explicit Feeder(Receiver& receiver) noexcept
      : receiver_(receiver), transforms_(receiver.transforms()) {}

  void listed(Object&& object);
  void listed_unreadable(const Object& object, const std::exception_ptr& why);
  /// Takes an object out of the list again.
  void unlist(const std::string& key);
  void drop_list() noexcept;
  void end_list();

  /// An add, a change or a delete.
  void apply(WatchEvent&& event);
  /// A delete with no final state.
  void erase(const std::string& key);

  /// Whether the transform has thrown for the newest version of any object.
  [[nodiscard]] bool has_failures() const noexcept { return !failed_.empty(); }
  [[nodiscard]] bool has_failed(const std::string& key, std::size_t identity) const;
  /// Calls it again for each. A failure that repeats is not reported again.
  void retry_failures(const std::stop_token& stop);

 private:
  using Failed = std::map<std::string, Object>;

  /// Nothing if the transform throws, which it reports. `spare_` is then the object.
  std::optional<Receiver::Stored> convert(const std::string& key, Object&& object);
  /// What the store has under `key`, if its tag shows that it was made from an equal object. The
  /// informer takes the same pointer for a resync.
  [[nodiscard]] Receiver::Stored if_unchanged(const std::string& key, const Object& object) const;
  /// What the store has under `key`, unless that is an earlier object of the same name.
  [[nodiscard]] Receiver::Stored last_good_version(const std::string& key,
                                                   const Object& object) const;
  void keep_in_list(const std::string& key, const Object& object);
  void keep_in_store(const std::string& key, const Object& object);
  void store(const std::string& key, Receiver::Stored&& stored);

  Receiver& receiver_;
  const bool transforms_;
  Object spare_;  // A transform may consume its argument before it throws.
  Failed failed_;
  Failed failed_in_list_;
};

}  // namespace reconq::detail::kube
