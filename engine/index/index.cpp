#include "index/index.hpp"

#include <algorithm>
#include <bit>
#include <memory>
#include <new>
#include <optional>

namespace reconq::detail {
namespace {

constexpr std::uint32_t kSplitLines = tuning::kSegmentLines - 1;
constexpr std::size_t kUsualSlots = kSplitLines * tuning::kLineSlots;

/// Returns how many lines a segment needs for these keys to fill at most half of its slots.
std::uint32_t lines_for(std::size_t keys) noexcept {
  const std::size_t lines = (2 * keys + tuning::kLineSlots - 1) / tuning::kLineSlots;
  return static_cast<std::uint32_t>(std::bit_ceil(std::max<std::size_t>(lines + 1, 2)) - 1);
}

/// Growth skips every other size. After a burst, all segments grow again together, and each size
/// that they pass through holds chunks of its own until the next trim.
std::uint32_t next_size(std::uint32_t needed) noexcept {
  return needed < kSplitLines && std::bit_width(needed) % 2 != 0 ? 2 * needed + 1 : needed;
}

unsigned depth_for(std::size_t expected_keys) noexcept {
  constexpr std::size_t kMostSegments = 4096;
  const std::size_t segments = std::min(expected_keys / (kUsualSlots * 2 / 3), kMostSegments - 1);
  return static_cast<unsigned>(std::bit_width(segments));
}

}  // namespace

// One attempt to replace a segment, which the client has protected.
//
// It reads and evicts records with no hazard pointer on them. Such a record can have been freed and
// used again only if the segment has been replaced, and then this attempt publishes nothing. To
// have evicted some other idle key does no harm.
class Index::Rebuild {
 public:
  Rebuild(Index& index, IndexClient& client, const Directory::Place& place,
          std::uint32_t hash) noexcept
      : index_(index),
        client_(client),
        place_(place),
        hash_(hash),
        depth_(index.directory_.depth_of(place, hash)) {}

  /// False if there was no memory. The segment may then be left frozen.
  bool run(Purpose purpose) noexcept {
    if (!freeze()) return false;
    if (!place_.is_current()) return true;
    const bool small = index_.is_small();
    const bool crowded = place_.segment.crowded();
    if (purpose == Purpose::sweep || small || !crowded || many_are_idle()) {
      leave_out_evicted(purpose == Purpose::sweep || !small);
    }

    const std::uint32_t size = place_.segment.size();
    const std::uint32_t needed = lines_for(kept_.size() + 1);
    bool built = false;
    if (purpose == Purpose::sweep) {
      // If memory is short, segments of the old size are the likeliest to have been freed.
      built = kept_.empty() ? publish(index_.directory_.empty())
                            : replace(std::min(needed, size)) || replace(size);
    } else if (!crowded) {
      built = grow_to(size);
    } else if (needed > kSplitLines && split_helps()) {
      built = split();
    } else {
      // Shrinking is left to a sweep, or steady churn would rebuild tiny segments without pause.
      built = grow_to(needed > size ? next_size(needed) : size);
    }
    client_.reclaim_some();
    return built;
  }

 private:
  bool freeze() noexcept {
    const std::size_t slots = place_.segment.size() * tuning::kLineSlots;
    KeyId* room = usual_room_.data();
    if (slots > kUsualSlots) {
      large_room_.reset(new (std::nothrow) KeyId[2 * slots]);
      room = large_room_.get();
      if (room == nullptr) return false;
    }
    kept_ = {room, place_.segment.freeze({room, slots})};
    dropped_ = {room + slots, 0};
    return true;
  }

  [[nodiscard]] Record record_of(KeyId id) const noexcept {
    return index_.records.at(lower_half(id));
  }

  /// Reading every record costs a miss for each, so a sample says whether that would pay.
  [[nodiscard]] bool many_are_idle() const noexcept {
    const std::size_t stride = kept_.size() / 16 + 1;
    std::size_t idle = 0;
    for (std::size_t at = 0; at < kept_.size(); at += stride) {
      const KeyState state = record_of(kept_[at]).load();
      idle += state.evictable() || !state.in_index() ? stride : 0;
    }
    return 4 * idle >= kept_.size();
  }

  void leave_out_evicted(bool evict_idle) noexcept {
    for (const KeyId id : kept_) record_of(id).prefetch();
    std::size_t count = 0;
    for (const KeyId id : kept_) {
      const Record record = record_of(id);
      const KeyState state = record.load();
      const bool evicted =
          evict_idle && state.evictable() && record.replace(state, state.evicted());
      if (state.in_index() && !evicted) {
        kept_[count++] = id;
        continue;
      }
      if (state.relocated()) kept_[count++] = join_halves(upper_half(id), state.link());
      dropped_ = {dropped_.data(), dropped_.size() + 1};
      dropped_.back() = id;
    }
    kept_ = kept_.first(count);
  }

  [[nodiscard]] bool in_upper_half(KeyId id) const noexcept { return (id << depth_ >> 63U) != 0; }

  /// Keys whose hashes collide stay together, so their segment must grow.
  [[nodiscard]] bool split_helps() const noexcept {
    if (depth_ == Directory::kMaxDepth) return false;
    std::size_t upper = 0;
    for (const KeyId id : kept_) upper += in_upper_half(id) ? 1U : 0U;
    return 8 * std::min(upper, kept_.size() - upper) >= kept_.size();
  }

  bool split() noexcept {
    // A swap for each key, since a branch would be mispredicted half the time.
    std::size_t lower = 0;
    for (KeyId& id : kept_) {
      const bool is_lower = !in_upper_half(id);
      std::swap(id, kept_[lower]);
      lower += is_lower ? 1U : 0U;
    }
    const auto make = [this](std::span<const KeyId> keys) {
      // One size for nearly all halves, since a freed block serves only its own size.
      const bool fits = 8 * keys.size() <= 5 * kUsualSlots;
      return Segment::make(client_.cache, fits ? kSplitLines : lines_for(keys.size()), keys);
    };
    const std::array halves{make(kept_.first(lower)), make(kept_.subspan(lower))};
    const Directory::Split result =
        halves[0] && halves[1] ? index_.directory_.split(client_.cache, place_, hash_, halves)
                               : Directory::Split::no_memory;
    if (result == Directory::Split::done) {
      retire(halves[0].size() + halves[1].size());
    } else {
      for (const Segment half : halves) half.free(index_.records.slabs());
    }
    return result != Directory::Split::no_memory;
  }

  /// Falls back to the largest usual size if allocation fails. A chunk keeps its size class, so
  /// after a burst most free blocks have that size.
  bool grow_to(std::uint32_t lines) noexcept {
    return replace(std::max(lines, index_.first_lines_)) ||
           (lines < kSplitLines && replace(kSplitLines));
  }

  bool replace(std::uint32_t lines) noexcept {
    const Segment successor = Segment::make(client_.cache, lines, kept_);
    return successor && publish(successor);
  }

  /// Losing the CAS is fine: the winner's successor has every key that is not evicted.
  bool publish(Segment successor) noexcept {
    if (place_.replace(successor.bits())) {
      retire(successor.size());
    } else {
      successor.free(index_.records.slabs());
    }
    return true;
  }

  void retire(std::int64_t new_lines) noexcept {
    index_.lines_.fetch_add(new_lines - place_.segment.size(), std::memory_order_relaxed);
    client_.retire(place_.segment);
    for (const KeyId id : dropped_) client_.retire(record_of(id));
  }

  Index& index_;
  IndexClient& client_;
  const Directory::Place place_;
  const std::uint32_t hash_;  // Any hash that belongs to the segment.
  const unsigned depth_;
  std::span<KeyId> kept_;
  std::span<KeyId> dropped_;
  std::unique_ptr<KeyId[]> large_room_;
  std::array<KeyId, 2 * kUsualSlots> usual_room_;
};

Index::Index(SlabAllocator& slabs, const KeyType& type, std::uint64_t seed,
             std::size_t expected_keys)
    : records(slabs, type, seed),
      directory_(depth_for(expected_keys)),
      first_lines_(std::min(lines_for(std::min(expected_keys, kUsualSlots)), kSplitLines)),
      lines_(std::int64_t{1} << depth_for(expected_keys)) {}

// The slabs go as a whole, so only what lies outside them is freed.
Index::~Index() {
  Cursor cursor = 0;
  do {
    const Directory::Place place = directory_.locate(upper_half(cursor));
    if (records.needs_destruction()) {
      place.segment.for_each([this](KeyId id) {
        const Record record = records.at(lower_half(id));
        if (record.load().relocated()) records.destroy_key(records.at(record.load().link()));
        records.destroy_key(record);
      });
    }
    if (place.segment.bytes() > SizeClass::kLargest) place.segment.free(records.slabs());
    cursor = end_of(place, cursor);
  } while (cursor != 0);
}

Index::Cursor Index::end_of(const Directory::Place& place, Cursor cursor) const noexcept {
  return (cursor | ~Cursor{0} >> directory_.depth_of(place, upper_half(cursor))) + 1;
}

template <class Matches>
Index::Lookup Index::look_up(IndexClient& client, std::uint32_t hash, Matches matches) {
  const auto if_found = [](Record record, KeyState state) {
    return std::optional(Lookup{record, state});
  };
  const auto if_absent = [](Vacancy) { return std::optional(Lookup()); };
  for (;;) {
    if (const auto result = probe(client, hash, matches, if_found, if_absent)) return *result;
  }
}

Index::Lookup Index::find(IndexClient& client, KeyRef key) {
  return records.with_kind([&](auto kind) {
    return look_up(client, records.hash<kind>(key),
                   [&](Record record) { return records.holds<kind>(record, key); });
  });
}

Index::Lookup Index::find(IndexClient& client, KeyId id) noexcept {
  return look_up(client, upper_half(id),
                 [id](Record record) { return record.handle() == lower_half(id); });
}

bool Index::has_slot(IndexClient& client, KeyId id) noexcept {
  bool found = false;
  protect_segment(client, upper_half(id)).segment.for_each([&](KeyId held) {
    found |= held == id;
  });
  return found;
}

[[gnu::noinline]] bool Index::is_due(Segment segment, std::uint32_t hash,
                                     std::uint32_t passed) const noexcept {
  if (passed >= tuning::kLongProbe && segment.crowded()) return true;
  if (is_small() || (hash >> Segment::kHashBits) % tuning::kInsertsPerIdleCheck != 0) return false;
  // The first half of a line has its oldest keys. If those are all idle, a new burst would
  // otherwise pile its records on top of the last one's until the segment is crowded.
  const SlotLine& home = segment.lines()[segment.home_of(hash)];
  for (std::size_t place = home.slots.size() / 2; place-- != 0;) {
    const KeyState state =
        records.at(lower_half(home.slots[place].load(std::memory_order_seq_cst))).load();
    if (state.in_index() && !state.evictable()) return false;
  }
  return true;
}

[[gnu::noinline]] void Index::make_room(IndexClient& client, Segment full, std::uint32_t hash) {
  const Directory::Place place = directory_.locate(hash);
  if (place.segment.bits() != full.bits()) return;
  if (!Rebuild(*this, client, place, hash).run(Purpose::make_room)) throw std::bad_alloc();
}

bool Index::sweep(IndexClient& client, Cursor& cursor) noexcept {
  const std::uint32_t hash = upper_half(cursor);
  const Directory::Place place = protect_segment(client, hash);
  cursor = end_of(place, cursor);
  if (place.segment.is_shared()) return true;

  std::size_t kept = 0;
  bool any_idle = false;
  place.segment.for_each([&](KeyId id) {
    if (any_idle) return;
    const KeyState state = records.at(lower_half(id)).load();
    any_idle = state.evictable() || !state.in_index();
    ++kept;
  });
  const bool tight = !any_idle && kept != 0 && lines_for(kept + 1) >= place.segment.size();
  return tight || Rebuild(*this, client, place, hash).run(Purpose::sweep);
}

std::span<KeyId> Index::list_live(IndexClient& client, Cursor& cursor, Batch& out) noexcept {
  for (;;) {  // Repeats after a rebuild.
    const Directory::Place place = protect_segment(client, upper_half(cursor));
    KeyId last = end_of(place, cursor) - 1;
    std::size_t count = 0;
    place.segment.for_each([this](KeyId id) { records.at(lower_half(id)).prefetch(); });
    place.segment.for_each([&](KeyId id) {
      KeyState state = records.at(lower_half(id)).load();
      if (state.relocated() && place.is_current()) {
        id = join_halves(upper_half(id), state.link());
        state = records.at(state.link()).load();
      }
      if (count == out.size()) {
        // The segment has more than a batch, so its higher ids wait for the next.
        count /= 2;
        std::ranges::nth_element(out, out.begin() + static_cast<std::ptrdiff_t>(count));
        last = out[count] - 1;
      }
      if ((state.live() || state.is_tenant()) && id >= cursor && id <= last) out[count++] = id;
    });
    if (!place.is_current()) continue;
    cursor = last + 1;
    return std::span(out).first(count);
  }
}

}  // namespace reconq::detail
