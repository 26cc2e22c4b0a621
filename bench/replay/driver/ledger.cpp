#include "driver/ledger.hpp"

#include <algorithm>
#include <bit>
#include <charconv>
#include <chrono>

namespace reconq::replay {
namespace {

constexpr std::size_t kMaxTallies = 32;

// Cheaper than fetch_add, for a counter with one writer at a time. Returns the old value.
template <class T>
T bump(std::atomic<T>& counter) noexcept {
  const T old = counter.load(std::memory_order_relaxed);
  counter.store(old + 1, std::memory_order_relaxed);
  return old;
}

}  // namespace

Ledger::Ledger(std::size_t copies, std::size_t threads, std::size_t tenant_cap, Clock now_ns)
    : now_ns_(now_ns),
      copies_(copies),
      tenant_cap_(tenant_cap),
      digits_(copies == 1 ? 0 : std::to_string(copies - 1).size()),
      tallies_(std::bit_ceil(std::min(threads, kMaxTallies))),
      table_(copies) {}

std::int64_t Ledger::steady_now_ns() noexcept {
  const std::chrono::nanoseconds now = std::chrono::steady_clock::now().time_since_epoch();
  return std::max<std::int64_t>(now.count(), 1);
}

void Ledger::note(Account& account) noexcept {
  bump(events_);
  // A count that has wrapped to 0 comes with runs, so it is not taken for a new key.
  if (bump(account.events) == 0 && account.runs.load(std::memory_order_relaxed) == 0) bump(keys_);
  if (account.waiting_since_ns.load(std::memory_order_relaxed) == 0) {
    account.waiting_since_ns.store(now_ns_(), std::memory_order_relaxed);
  }
}

// The prefix has a fixed width, so that going from copy to copy rewrites only its digits.
std::string_view Ledger::queue_key(const Row& row, std::size_t copy) {
  if (digits_ == 0) return row.key;
  if (key_row_ != &row) {
    key_.assign(digits_ + 1, '/');
    key_ += row.key;
    key_row_ = &row;
  }
  for (std::size_t i = digits_; i > 0; --i, copy /= 10) {
    key_[i - 1] = static_cast<char>('0' + (copy % 10));
  }
  return key_;
}

Ledger::Tally& Ledger::tally() noexcept {
  static std::atomic<std::size_t> threads{0};  // Relaxed: any number will do.
  thread_local const std::size_t number = threads.fetch_add(1, std::memory_order_relaxed);
  return tallies_[number & (tallies_.size() - 1)];
}

std::optional<Ledger::Run> Ledger::begin_run(std::string_view queue_key) noexcept {
  Tally& mine = tally();
  std::size_t copy = 0;
  const Row* row = nullptr;
  if (digits_ == 0) {
    row = table_.find(queue_key);
  } else if (queue_key.size() > digits_ && queue_key[digits_] == '/') {
    const char* end = &queue_key[digits_];
    if (std::from_chars(&queue_key.front(), end, copy).ptr == end && copy < copies_) {
      row = table_.find(queue_key.substr(digits_ + 1));
    }
  }
  if (row == nullptr) {
    mine.unknown.fetch_add(1, std::memory_order_relaxed);
    return std::nullopt;
  }

  Account& account = row->accounts[copy];
  mine.begun.fetch_add(1, std::memory_order_relaxed);
  if (account.running.fetch_add(1, std::memory_order_relaxed) != 0) {
    mine.overlapped.fetch_add(1, std::memory_order_relaxed);
  }
  Namespace& name_space = *row->name_space;
  const bool capped = tenant_cap_ != 0 && !name_space.name.empty();
  if (capped && name_space.running.fetch_add(1, std::memory_order_relaxed) >= tenant_cap_) {
    mine.over_cap.fetch_add(1, std::memory_order_relaxed);
  }
  if (const std::int64_t since = account.waiting_since_ns.load(std::memory_order_relaxed)) {
    account.waiting_since_ns.store(0, std::memory_order_relaxed);
    const auto wait = static_cast<std::uint64_t>(std::max<std::int64_t>(now_ns_() - since, 0));
    mine.waits.record(wait);
    name_space.waits.record(wait);
  }
  return Run{.account = &account,
             .capped = capped ? &name_space : nullptr,
             .events_seen = account.events.load(std::memory_order_relaxed),
             .number = bump(account.runs),
             .identity = row->hash + copy};
}

void Ledger::end_run(const Run& run, bool succeeded) noexcept {
  Account& account = *run.account;
  // Of two overlapping runs, the older may end last. It must not undo what the newer has served.
  const std::uint32_t ahead = run.events_seen - account.served.load(std::memory_order_relaxed);
  if (succeeded && static_cast<std::int32_t>(ahead) > 0) {
    account.served.store(run.events_seen, std::memory_order_relaxed);
  }
  account.running.fetch_sub(1, std::memory_order_relaxed);
  if (run.capped != nullptr) run.capped->running.fetch_sub(1, std::memory_order_relaxed);
  Tally& mine = tally();
  (succeeded ? mine.succeeded : mine.failed).fetch_add(1, std::memory_order_relaxed);
}

Counts Ledger::counts() const noexcept {
  Counts counts{.events = events_.load(std::memory_order_relaxed),
                .keys = keys_.load(std::memory_order_relaxed)};
  for (const Tally& tally : tallies_) {
    counts.begun += tally.begun.load(std::memory_order_relaxed);
    counts.succeeded += tally.succeeded.load(std::memory_order_relaxed);
    counts.failed += tally.failed.load(std::memory_order_relaxed);
    counts.overlapped += tally.overlapped.load(std::memory_order_relaxed);
    counts.unknown += tally.unknown.load(std::memory_order_relaxed);
    counts.over_cap += tally.over_cap.load(std::memory_order_relaxed);
  }
  return counts;
}

Audit Ledger::audit(std::size_t listed) {
  Histogram waits;
  for (const Tally& tally : tallies_) waits.merge(tally.waits);
  Audit audit{.counts = counts(),
              .waits = waits.summary(),
              .namespaces = table_.namespaces().report(listed),
              .ledger_bytes = table_.bytes() + (tallies_.size() * sizeof(Tally))};
  for (const Row& row : table_.rows()) {
    for (std::size_t copy = 0; copy < copies_; ++copy) {
      const Account& account = row.accounts[copy];
      const bool lost = account.served.load(std::memory_order_relaxed) !=
                        account.events.load(std::memory_order_relaxed);
      if (lost && audit.lost++ == 0) audit.first_lost = queue_key(row, copy);
    }
  }
  return audit;
}

}  // namespace reconq::replay
