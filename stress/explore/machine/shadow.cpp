#include "machine/shadow.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <string>
#include <utility>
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

/// What is known of each word of a page.
struct Page {
  std::array<std::uint32_t, kPageWords> records;
  std::array<std::uint8_t, kPageWords> overwritten;  // A bit for each byte.
  std::array<bool, kPageWords> free;
  bool has_records;
};

enum class Use : std::uint8_t { unused, used, unmapped };

std::array<Page, kPages> pages;
std::array<Use, kPages> uses;
std::vector<std::size_t> used_pages;
std::vector<Record> records;  // The first stands for none.

constexpr bool writes(Touch kind) { return kind == Touch::write || kind == Touch::atomic_write; }
constexpr bool atomic(Touch kind) { return kind >= Touch::atomic_read; }

std::size_t offset_of(const void* address) {
  return reinterpret_cast<std::uintptr_t>(address) - kArenaBase;
}

void* page_at(std::size_t page) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<void*>(kArenaBase + page * kPageBytes);
}

std::string describe(ThreadId thread, Touch kind, Site site) {
  constexpr std::array kNames{"read", "write", "atomic read", "atomic write"};
  return "T" + std::to_string(thread) + "'s " + kNames.at(static_cast<std::size_t>(kind)) + " at " +
         source_of(site);
}

[[gnu::noinline]] void use_page(std::size_t number, Touch kind, Site site) {
  if (uses[number] == Use::unmapped) fail("use after unmap: " + describe(current, kind, site));
  uses[number] = Use::used;
  used_pages.push_back(number);
}

void check_order(Page& page, std::size_t word, std::uint8_t bytes, Touch kind, Site site) {
  const View& view = views[current];
  Record* own = nullptr;
  for (std::uint32_t at = page.records[word]; at != 0; at = records[at].next) {
    Record& earlier = records[at];
    if (earlier.thread == current) {
      if (earlier.kind == kind && earlier.bytes == bytes) own = &earlier;
    } else if (earlier.time > view.sees(earlier.thread) && (earlier.bytes & bytes) != 0 &&
               (writes(kind) || writes(earlier.kind)) && !(atomic(kind) && atomic(earlier.kind))) {
      fail("data race: " + describe(current, kind, site) + " is not ordered after " +
           describe(earlier.thread, earlier.kind, earlier.site));
    }
  }
  if (own == nullptr) {
    // What races with an earlier access also races with a write that follows it.
    const std::uint32_t kept = kind == Touch::write && bytes == 0xff ? 0 : page.records[word];
    page.records[word] = static_cast<std::uint32_t>(records.size());
    page.has_records = true;
    own =
        &records.emplace_back(Record{kept, 0, 0, static_cast<std::uint8_t>(current), bytes, kind});
  }
  own->time = view.clock.of[current];
  own->site = site;
  if (kind == Touch::write) page.overwritten[word] |= bytes;
}

/// A write of some words, though only of those that something has touched.
void overwrite(Page& page, std::size_t first, std::size_t count, Site site) {
  if (!exploring || !page.has_records) return;
  for (std::size_t word = first; word < first + count; ++word) {
    if (page.records[word] != 0) check_order(page, word, 0xff, Touch::write, site);
  }
}

/// Calls `visit(page's number, first word, words)`.
void for_pages(const void* memory, std::size_t bytes, const auto& visit) {
  std::size_t word = offset_of(memory) / kWordBytes;
  for (const std::size_t end = word + bytes / kWordBytes; word < end;) {
    const std::size_t count = std::min(end - word, kPageWords - word % kPageWords);
    visit(word / kPageWords, word % kPageWords, count);
    word += count;
  }
}

std::uint8_t mask_of(std::size_t offset, std::size_t bytes) {
  return static_cast<std::uint8_t>(((1U << bytes) - 1) << (offset % kWordBytes));
}

}  // namespace

void reset_shadow() {
  for (const std::size_t number : used_pages) {
    std::memset(page_at(number), 0, kPageBytes);
    std::memset(&pages[number], 0, sizeof(Page));
  }
  used_pages.clear();
  uses.fill(Use::unused);
  records.resize(1);
}

void touch(const void* address, std::size_t bytes, Touch kind, Site site) {
  if (!in_arena(address)) return;
  for (std::size_t offset = offset_of(address); bytes != 0;) {
    const std::size_t part = std::min(bytes, kWordBytes - offset % kWordBytes);
    const std::size_t number = offset / kPageBytes;
    const std::size_t word = offset % kPageBytes / kWordBytes;
    if (uses[number] != Use::used) use_page(number, kind, site);
    if (pages[number].free[word]) fail("use after free: " + describe(current, kind, site));
    if (exploring) check_order(pages[number], word, mask_of(offset, part), kind, site);
    offset += part;
    bytes -= part;
  }
}

void mark_free(const void* memory, std::size_t bytes, Site site) {
  for_pages(memory, bytes, [&](std::size_t number, std::size_t first, std::size_t count) {
    if (uses[number] != Use::used) use_page(number, Touch::write, site);
    overwrite(pages[number], first, count, site);
    std::fill_n(&pages[number].free[first], count, true);
  });
}

void mark_usable(const void* memory, std::size_t bytes) {
  for_pages(memory, bytes, [&](std::size_t number, std::size_t first, std::size_t count) {
    if (uses[number] == Use::used) std::fill_n(&pages[number].free[first], count, false);
  });
}

void discard_pages(void* memory, std::size_t bytes, Site site) {
  for_pages(memory, bytes, [&](std::size_t number, std::size_t first, std::size_t count) {
    if (uses[number] != Use::used) return;
    Page& page = pages[number];
    for (std::size_t word = first; exploring && page.has_records && word < first + count; ++word) {
      if (page.records[word] == 0) continue;
      check_order(page, word, 0xff, page.free[word] ? Touch::write : Touch::atomic_write, site);
    }
    std::memset(page_at(number), 0, kPageBytes);
  });
}

void mark_unmapped(void* memory, std::size_t bytes, Site site) {
  for_pages(memory, bytes, [&](std::size_t number, std::size_t first, std::size_t count) {
    if (uses[number] == Use::used) overwrite(pages[number], first, count, site);
  });
  std::fill_n(&uses[offset_of(memory) / kPageBytes], bytes / kPageBytes, Use::unmapped);
}

bool take_overwritten(const void* address, std::size_t bytes) {
  if (!in_arena(address)) return false;
  const std::size_t offset = offset_of(address);
  std::uint8_t& bits = pages[offset / kPageBytes].overwritten[offset % kPageBytes / kWordBytes];
  const std::uint8_t mask = mask_of(offset, bytes);
  return (std::exchange(bits, static_cast<std::uint8_t>(bits & ~mask)) & mask) != 0;
}

}  // namespace reconq::explore
