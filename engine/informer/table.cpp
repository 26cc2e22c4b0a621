#include "informer/table.hpp"

#include <algorithm>
#include <new>
#include <utility>

#include "base/require.hpp"

namespace reconq::detail::cache {
namespace {

std::span<Link> links_of(const Entry& entry) noexcept {
  return {entry.links.get(), entry.links ? entry.links[0].count : 0};
}

auto search_links(const Entry& entry, const Bucket* bucket) noexcept {
  return std::ranges::lower_bound(links_of(entry), bucket, std::less<>(), &Link::bucket);
}

/// Null if the entry is not in the bucket.
const Link* link_to(const Entry& entry, const Bucket* bucket) noexcept {
  const auto found = search_links(entry, bucket);
  return found != links_of(entry).end() && found->bucket == bucket ? &*found : nullptr;
}

void make_room(Members& members) {
  if (members.size() == members.capacity()) members.reserve(members.size() * 3 / 2 + 1);
}

/// `members` must have spare capacity.
std::uint32_t join(Members& members, Entry& entry) noexcept {
  members.push_back(&entry);
  return static_cast<std::uint32_t>(members.size() - 1);
}

Bucket& bucket_for(Index& index, const IndexValues& values, const IndexValues::Value& value) {
  const std::string_view text = std::string_view(values.text).substr(value.offset, value.size);
  const Hash hash = index.buckets.hash(text);
  if (Bucket* bucket = index.buckets.find(text, hash)) return *bucket;
  index.buckets.make_room();
  Bucket& bucket = index.buckets.insert(index.buckets.make(text), hash);
  bucket.home = &index.buckets;
  bucket.hash = hash;
  return bucket;
}

void drop_if_empty(Bucket& bucket) noexcept {
  if (bucket.members.empty()) bucket.home->extract(bucket, bucket.hash);
}

void sort_and_merge(std::vector<Bucket*>& buckets) noexcept {
  if (buckets.size() < 2) return;
  std::sort(buckets.begin(), buckets.end(), std::less<>());
  buckets.erase(std::unique(buckets.begin(), buckets.end()), buckets.end());
}

/// Adds the entry to each of `buckets` that lacks it, and returns its links to all of them. Other
/// buckets are left alone. Has no effect if it throws.
Links link_all(Entry& entry, const std::vector<Bucket*>& buckets) {
  if (buckets.empty()) return nullptr;
  Links links = std::make_unique<Link[]>(buckets.size());
  for (Bucket* bucket : buckets) {
    if (link_to(entry, bucket) == nullptr) make_room(bucket->members);
  }
  for (std::size_t i = 0; i < buckets.size(); ++i) {
    const Link* kept = link_to(entry, buckets[i]);
    links[i] = {buckets[i], kept != nullptr ? kept->position : join(buckets[i]->members, entry),
                static_cast<std::uint32_t>(buckets.size())};
  }
  return links;
}

void hand_over(Scan& scan, const Entry& entry) noexcept {
  try {
    scan.out.take(key_of(entry), entry.object);
    --scan.owed;
  } catch (...) {
    scan.error = std::current_exception();
    scan.owed = 0;
  }
}

bool awaits(const Scan& scan, const Entry& entry) noexcept {
  if (scan.owed == 0 || entry.stamp > scan.epoch) return false;
  if (scan.bucket == nullptr) return entry.position < scan.unreached;
  const Link* link = link_to(entry, scan.bucket);
  return link != nullptr && link->position < scan.unreached;
}

void put(Table& table, RawKey key, Erased object) {
  const Hash hash = table.entries().hash(key);
  table.entries().prefetch(hash);
  // Allocate the entry while its slot is being prefetched. That is seldom wasted, since a snapshot
  // seldom has a key twice.
  Table::Owned entry = table.entries().make(key);
  if (Entry* earlier = table.entries().find(key, hash)) return table.update(*earlier, object, {});
  entry->object = std::move(object);
  table.insert(entry, hash, {});
}

}  // namespace

const Index* Table::index(std::string_view name) const noexcept {
  for (const std::unique_ptr<Index>& candidate : indexes_) {
    if (candidate->name == name) return candidate.get();
  }
  return nullptr;
}

Entry& Table::insert(Owned& entry, Hash hash, const IndexValues& values) {
  entries_.make_room();
  make_room(all_);
  entry->set_stamp(epoch_);
  refile(*entry, values);
  entry->position = join(all_, *entry);
  return entries_.insert(std::move(entry), hash);
}

void Table::update(Entry& entry, Erased& object, const IndexValues& values) {
  stamp(entry);
  refile(entry, values);
  entry.object.swap(object);
}

Table::Owned Table::extract(Entry& entry, Hash hash) noexcept {
  stamp(entry);
  for (const Link& link : links_of(entry)) leave(link);
  entry.links.reset();
  leave(all_, nullptr, entry.position);
  return entries_.extract(entry, hash);
}

void Table::fill_blanks(const Table& stored) {
  if (!has_blanks_) return;
  // Iterate backwards, because the last entry takes the place of one that is removed.
  for (std::size_t at = all_.size(); at-- != 0;) {
    Entry& entry = *all_[at];
    if (entry.object) continue;
    if (const Entry* kept = stored.entries().find(key_of(entry))) {
      entry.object = kept->object;
    } else {
      extract(entry, entries_.hash(key_of(entry)));
    }
  }
  has_blanks_ = false;
}

void Table::refile(Entry& entry, const IndexValues& values) {
  wanted_.clear();
  wanted_.reserve(values.values.size());
  Links links;
  try {
    for (const IndexValues::Value& value : values.values) {
      wanted_.push_back(&bucket_for(*indexes_[value.index], values, value));
    }
    sort_and_merge(wanted_);
    if (std::ranges::equal(wanted_, links_of(entry), {}, {}, &Link::bucket)) return;
    links = link_all(entry, wanted_);
  } catch (...) {
    sort_and_merge(wanted_);
    for (Bucket* bucket : wanted_) drop_if_empty(*bucket);
    throw;
  }
  for (const Link& link : links_of(entry)) {
    if (!std::binary_search(wanted_.begin(), wanted_.end(), link.bucket, std::less<>()))
      leave(link);
  }
  entry.links = std::move(links);
}

void Table::leave(const Link& link) noexcept {
  leave(link.bucket->members, link.bucket, link.position);
  drop_if_empty(*link.bucket);
}

void Table::leave(Members& members, const Bucket* bucket, std::uint32_t position) noexcept {
  Entry& last = *members.back();
  stamp(last);
  (bucket == nullptr ? last.position : search_links(last, bucket)->position) = position;
  members[position] = &last;
  members.pop_back();
  if (members.size() >= members.capacity() / 4) return;
  try {
    members.shrink_to_fit();
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the next to leave tries again.
  }
}

Table::Draft Table::draft_index(
    std::string name, const std::function<const IndexValues&(const Entry&)>& values_of) const {
  Draft draft;
  draft.links.resize(all_.size());
  draft.index = std::make_unique<Index>();
  draft.index->name = std::move(name);
  std::vector<Bucket*> buckets;
  for (Entry* entry : all_) {
    const IndexValues& values = values_of(*entry);
    if (values.values.empty()) continue;
    buckets.clear();
    for (const Link& link : links_of(*entry)) buckets.push_back(link.bucket);
    for (const IndexValues::Value& value : values.values) {
      buckets.push_back(&bucket_for(*draft.index, values, value));
    }
    sort_and_merge(buckets);
    draft.links[entry->position] = link_all(*entry, buckets);
  }
  return draft;
}

void Table::adopt(std::vector<Links>& links) noexcept {
  for (std::size_t i = 0; i < links.size(); ++i) {
    if (links[i]) all_[i]->links = std::move(links[i]);
  }
}

void Table::begin(Scan& scan) {
  scans_.push_back(&scan);
  scan.epoch = epoch_++;
  scan.owed = (scan.bucket == nullptr ? all_ : scan.bucket->members).size();
  scan.unreached = scan.owed;
}

void Table::end(Scan& scan) noexcept { std::erase(scans_, &scan); }

bool Table::advance(Scan& scan, std::size_t limit) const noexcept {
  constexpr std::size_t kAhead = 8;
  if (scan.owed == 0) return true;
  const Members& members = scan.bucket == nullptr ? all_ : scan.bucket->members;
  scan.unreached = std::min(scan.unreached, members.size());
  for (; limit != 0 && scan.owed != 0; --limit) {
    const std::size_t at = --scan.unreached;
    if (at >= 2 * kAhead) {
      __builtin_prefetch(members[at - 2 * kAhead]);
      // make_shared puts the reference count just before the object.
      __builtin_prefetch(members[at - kAhead]->object.get());
    }
    if (members[at]->stamp <= scan.epoch) hand_over(scan, *members[at]);
  }
  return scan.owed == 0;
}

void Table::stamp(Entry& entry) noexcept {
  for (Scan* scan : scans_) {
    if (awaits(*scan, entry)) hand_over(*scan, entry);
  }
  entry.set_stamp(epoch_);
}

std::shared_ptr<Table> make_table(const KeyOps* ops) { return std::make_shared<Table>(ops); }

void table_upsert(Table& table, RawKey key, Erased object) {
  require(object != nullptr, "Snapshot::upsert: object is null");
  put(table, key, std::move(object));
}

void table_keep(Table& table, RawKey key) {
  put(table, key, nullptr);
  table.note_blank();
}

Erased table_get(const Table& table, RawKey key) {
  const Entry* entry = table.entries().find(key);
  return entry != nullptr ? entry->object : nullptr;
}

void table_erase(Table& table, RawKey key) {
  const Hash hash = table.entries().hash(key);
  if (Entry* entry = table.entries().find(key, hash)) table.extract(*entry, hash);
}

}  // namespace reconq::detail::cache
