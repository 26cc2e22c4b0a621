// A long list, step by step, with every kind of change between its steps.
#include <cstdint>
#include <list>
#include <map>
#include <random>

#include "informer/support.hpp"
#include "informer/table.hpp"

namespace reconq::test {
namespace {

namespace cache = detail::cache;

using Listed = std::multimap<std::string, cache::Erased>;

struct Lister final : cache::Collector {
  explicit Lister(const cache::Bucket* bucket) : scan{.out = *this, .bucket = bucket} {}

  void reserve(std::size_t /*count*/) override {}
  void take(cache::RawKey key, const cache::Erased& object) override { got.emplace(key, object); }

  cache::Scan scan;
  Listed expected;
  Listed got;
};

class Scans : public testing::TestWithParam<std::uint32_t> {
 protected:
  void SetUp() override {
    auto index = std::make_unique<cache::Index>();
    index_ = index.get();
    table_.publish(std::move(index));
  }

  std::uint32_t below(std::uint32_t bound) { return static_cast<std::uint32_t>(random_() % bound); }

  void change() {
    const std::string key = std::to_string(below(4 * GetParam()));
    const cache::Hash hash = table_.entries().hash(key);
    cache::Entry* entry = table_.entries().find(key, hash);
    cache::Erased object = std::make_shared<int>();
    cache::IndexValues values;
    for (std::uint32_t count = below(3); count != 0; --count) values.add(std::to_string(below(3)));
    if (entry == nullptr) {
      cache::Table::Owned fresh = table_.entries().make(key);
      fresh->object = object;
      table_.insert(fresh, hash, values);
    } else if (below(2) == 0) {
      table_.update(*entry, object, values);
    } else {
      table_.extract(*entry, hash);
    }
  }

  /// Of one value of the index, or of all entries if none has that value.
  void begin_list() {
    const std::string value = std::to_string(below(4));
    const cache::Bucket* bucket = index_->buckets.find(value, index_->buckets.hash(value));
    Lister& lister = listers_.emplace_back(bucket);
    for (const cache::Entry* entry : bucket == nullptr ? table_.all() : bucket->members) {
      lister.expected.emplace(cache::key_of(*entry), entry->object);
    }
    table_.begin(lister.scan);
  }

  /// Returns how many lists it completed and checked.
  std::size_t advance_lists() {
    return listers_.remove_if([&](Lister& lister) {
      if (!table_.advance(lister.scan, below(3))) return false;
      table_.end(lister.scan);
      EXPECT_EQ(lister.got, lister.expected);
      return true;
    });
  }

  [[nodiscard]] std::size_t lists() const { return listers_.size(); }

 private:
  std::mt19937 random_{GetParam()};
  cache::Table table_{nullptr};
  const cache::Index* index_ = nullptr;
  std::list<Lister> listers_;
};

INSTANTIATE_TEST_SUITE_P(Seeds, Scans, testing::Values(1U, 4U, 16U));

TEST_P(Scans, ListTheTableAsItWasWhenTheyBegan) {
  std::size_t checked = 0;
  while (checked < 500 && !HasFailure()) {
    for (std::uint32_t count = below(5); count != 0; --count) change();
    if (lists() < 3) begin_list();
    checked += advance_lists();
  }
}

}  // namespace
}  // namespace reconq::test
