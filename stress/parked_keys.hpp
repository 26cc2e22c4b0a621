// Keys that wait for years with an error, while housekeeping moves and frees the keys around them.
#pragma once

#include <vector>

#include "ledger.hpp"
#include "subject.hpp"

namespace reconq::stress {

class ParkedKeys {
 public:
  /// Restores them, as producer 0.
  ParkedKeys(Subject& subject, Ledger& ledger, TimePoint now);

  /// Walks all keys with for_each, which must give each of these as it was, and no key twice. If
  /// `keys_collide`, it may repeat another key, which can have gone and come back.
  void check_walk(bool keys_collide) const;
  void check_handed_over() const;
  void cancel() const;

 private:
  void check(Id key, const KeyInfo* info, const char* source) const;

  Subject& subject_;
  Ledger& ledger_;
  TimePoint due_;
  std::vector<Id> keys_;
};

}  // namespace reconq::stress
