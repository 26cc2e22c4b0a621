// Checks the queue from outside: which keys it lost, which it ran twice at once, and whether it
// held each tenant to its cap.
//
// One thread, the feeder, calls note_event and audit. Any thread may call begin_run, end_run and
// counts. No call waits for another thread.
//
// Every access to an account or a counter is relaxed, on purpose. The queue promises that an add
// happens-before the run it causes, and one run of a key before the next. If it keeps its promises,
// relaxed accesses are exact; stronger ones would supply the very ordering that is being checked.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "driver/histogram.hpp"
#include "driver/key_table.hpp"
#include "driver/namespaces.hpp"

namespace reconq::replay {

struct Counts {
  std::uint64_t events = 0;
  std::uint64_t keys = 0;
  std::uint64_t begun = 0;       ///< Runs.
  std::uint64_t succeeded = 0;   ///< Runs.
  std::uint64_t failed = 0;      ///< Runs.
  std::uint64_t overlapped = 0;  ///< Runs begun while another of the same key was in progress.
  std::uint64_t unknown = 0;     ///< Runs of a key that was never added.
  std::uint64_t over_cap = 0;    ///< Runs begun while their tenant was at its cap.
};

struct Audit {
  Counts counts{};
  Waits waits{};
  NamespaceReport namespaces{};
  std::uint64_t lost = 0;  ///< Keys with no successful run begun after their last event.
  std::string first_lost{};
  std::size_t ledger_bytes = 0;
};

class Ledger {
 public:
  /// Returns a positive time.
  using Clock = std::int64_t (*)() noexcept;

  struct Run {
    Account* account;
    Namespace* capped;  ///< Null unless the run counts against a cap.
    std::uint32_t events_seen;
    std::uint32_t number;    ///< Among this key's runs, from 0.
    std::uint64_t identity;  ///< Of the key, and the same in every replay.
  };

  /// `threads` is a hint: how many will call begin_run. `tenant_cap` is the most runs that the
  /// queue may have in progress in one namespace, or 0 for any number.
  Ledger(std::size_t copies, std::size_t threads, std::size_t tenant_cap = 0,
         Clock now_ns = steady_now_ns);

  /// Notes an event for each copy of `key`, calling `before()` ahead of each and then
  /// `add(queue_key, name_space)`.
  template <class Before, class Add>
  void note_event(std::string_view key, Before before, Add add) {
    const Row& row = table_.insert(key);
    for (std::size_t copy = 0; copy < row.accounts.size(); ++copy) {
      before();
      note(row.accounts[copy]);
      add(queue_key(row, copy), std::as_const(*row.name_space));
    }
  }

  /// Nothing for a key that was never added.
  [[nodiscard]] std::optional<Run> begin_run(std::string_view queue_key) noexcept;
  void end_run(const Run& run, bool succeeded) noexcept;

  /// An estimate while other calls are in progress.
  [[nodiscard]] Counts counts() const noexcept;
  /// Exact once every run happens-before this call. It names at most `listed` namespaces.
  [[nodiscard]] Audit audit(std::size_t listed = 0);

 private:
  // Threads spread over several of these, so that they seldom share a cache line.
  struct alignas(64) Tally {
    std::atomic<std::uint64_t> begun{0};
    std::atomic<std::uint64_t> succeeded{0};
    std::atomic<std::uint64_t> failed{0};
    std::atomic<std::uint64_t> overlapped{0};
    std::atomic<std::uint64_t> unknown{0};
    std::atomic<std::uint64_t> over_cap{0};
    Histogram waits;
  };

  static std::int64_t steady_now_ns() noexcept;

  void note(Account& account) noexcept;
  std::string_view queue_key(const Row& row, std::size_t copy);
  Tally& tally() noexcept;

  Clock now_ns_;
  std::size_t copies_;
  std::size_t tenant_cap_;
  std::size_t digits_;  // Of a copy's number in its prefix; 0 if there is no prefix.
  std::vector<Tally> tallies_;
  KeyTable table_;

  // Written by the feeder.
  alignas(64) std::atomic<std::uint64_t> events_{0};
  std::atomic<std::uint64_t> keys_{0};
  std::string key_;
  const Row* key_row_ = nullptr;  // Whose key follows the prefix in key_.
};

}  // namespace reconq::replay
