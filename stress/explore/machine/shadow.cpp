#include "machine/shadow.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <string>
#include <vector>

#include "machine/arena.hpp"
#include "machine/threads.hpp"

namespace reconq::explore {
namespace {

constexpr std::size_t kWordBytes = 8;
constexpr std::size_t kPageWords = kPageBytes / kWordBytes;
constexpr std::size_t kPages = kArenaBytes / kPageBytes;

/// A thread's latest access of one kind to some bytes of a word.
struct Record {
  std::uint32_t next;
  std::uint32_t time;
  Site site;
  std::uint8_t thread;
  std::uint8_t bytes;
  Touch kind;
};

struct Word {
  std::uint32_t records : 23;
  std::uint32_t free : 1;
  std::uint32_t overwritten : 8;  // A bit for each byte.
};

enum class Page : std::uint8_t { unused, used, unmapped };

std::array<Word, kArenaBytes / kWordBytes> words;
std::array<Page, kPages> pages;
std::vector<std::size_t> used_pages;
std::vector<Record> records;  // The first stands for none.

constexpr bool writes(Touch kind) { return kind == Touch::write || kind == Touch::atomic_write; }
constexpr bool atomic(Touch kind) { return kind >= Touch::atomic_read; }

std::size_t offset_of(const void* address) {
  return reinterpret_cast<std::uintptr_t>(address) - kArenaBase;
}

void* page_at(std::size_t page) {
  return reinterpret_cast<void*>(kArenaBase +
                                 page * kPageBytes);  // NOLINT(performance-no-int-to-ptr)
}

std::string describe(ThreadId thread, Touch kind, Site site) {
  constexpr std::array kNames{"read", "write", "atomic read", "atomic write"};
  return "T" + std::to_string(thread) + "'s " + kNames.at(static_cast<std::size_t>(kind)) + " at " +
         source_of(site);
}

[[gnu::noinline]] void use_page(std::size_t page, Touch kind, Site site) {
  if (pages[page] == Page::unmapped) fail("use after unmap: " + describe(current, kind, site));
  pages[page] = Page::used;
  used_pages.push_back(page);
}

[[gnu::always_inline]] inline Word& word_at(std::size_t index, Touch kind, Site site) {
  if (pages[index / kPageWords] != Page::used) use_page(index / kPageWords, kind, site);
  return words[index];
}

void check_order(Word& word, std::uint8_t bytes, Touch kind, Site site) {
  const VectorClock& clock = views[current].clock;
  Record* own = nullptr;
  for (std::uint32_t at = word.records; at != 0; at = records[at].next) {
    Record& earlier = records[at];
    if (earlier.thread == current) {
      if (earlier.kind == kind && earlier.bytes == bytes) own = &earlier;
    } else if (earlier.time > clock.of[earlier.thread] && (earlier.bytes & bytes) != 0 &&
               (writes(kind) || writes(earlier.kind)) && !(atomic(kind) && atomic(earlier.kind))) {
      fail("data race: " + describe(current, kind, site) + " is not ordered after " +
           describe(earlier.thread, earlier.kind, earlier.site));
    }
  }
  if (own == nullptr) {
    // What races with an earlier access also races with a write that follows it.
    const std::uint32_t kept = kind == Touch::write && bytes == 0xff ? 0 : word.records;
    word.records = records.size() & 0x7fffffU;
    own =
        &records.emplace_back(Record{kept, 0, 0, static_cast<std::uint8_t>(current), bytes, kind});
  }
  own->time = clock.of[current];
  own->site = site;
}

void overwrite(Word& word, Site site) {
  word.overwritten = 0xff;
  if (exploring && word.records != 0) check_order(word, 0xff, Touch::write, site);
}

std::uint8_t mask_of(std::size_t offset, std::size_t bytes) {
  return static_cast<std::uint8_t>(((1U << bytes) - 1) << (offset % kWordBytes));
}

}  // namespace

void reset_shadow() {
  for (const std::size_t page : used_pages) {
    std::memset(page_at(page), 0, kPageBytes);
    std::memset(&words[page * kPageWords], 0, kPageWords * sizeof(Word));
  }
  used_pages.clear();
  pages.fill(Page::unused);
  records.resize(1);
}

void touch(const void* address, std::size_t bytes, Touch kind, Site site) {
  if (!in_arena(address)) return;
  for (std::size_t offset = offset_of(address); bytes != 0;) {
    const std::size_t part = std::min(bytes, kWordBytes - offset % kWordBytes);
    Word& word = word_at(offset / kWordBytes, kind, site);
    if (word.free != 0) fail("use after free: " + describe(current, kind, site));
    if (exploring) {
      if (kind == Touch::write) word.overwritten |= mask_of(offset, part);
      check_order(word, mask_of(offset, part), kind, site);
    }
    offset += part;
    bytes -= part;
  }
}

void mark_free(const void* memory, std::size_t bytes, Site site) {
  const std::size_t first = offset_of(memory) / kWordBytes;
  for (std::size_t index = first; index < first + bytes / kWordBytes; ++index) {
    Word& word = word_at(index, Touch::write, site);
    overwrite(word, site);
    word.free = 1;
  }
}

void mark_usable(const void* memory, std::size_t bytes) {
  const std::size_t first = offset_of(memory) / kWordBytes;
  for (std::size_t index = first; index < first + bytes / kWordBytes; ++index) {
    word_at(index, Touch::write, 0).free = 0;
  }
}

void zero_pages(void* memory, std::size_t bytes, Site site) {
  const std::size_t first = offset_of(memory) / kPageBytes;
  for (std::size_t page = first; page < first + bytes / kPageBytes; ++page) {
    if (pages[page] != Page::used) continue;
    for (std::size_t i = 0; i < kPageWords; ++i) overwrite(words[page * kPageWords + i], site);
    std::memset(page_at(page), 0, kPageBytes);
  }
}

void mark_unmapped(void* memory, std::size_t bytes, Site site) {
  if (exploring) zero_pages(memory, bytes, site);
  std::fill_n(&pages[offset_of(memory) / kPageBytes], bytes / kPageBytes, Page::unmapped);
}

bool take_overwritten(const void* address, std::size_t bytes) {
  if (!in_arena(address)) return false;
  Word& word = words[offset_of(address) / kWordBytes];
  const std::uint8_t mask = mask_of(offset_of(address), bytes);
  const bool overwritten = (word.overwritten & mask) != 0;
  word.overwritten &= static_cast<std::uint8_t>(~mask);
  return overwritten;
}

}  // namespace reconq::explore
