// Ready keys, sorted by tenant: for each priority, a round of the tenants' lines. One thread at a
// time, under a Call.
//
// Adds push on the lanes as they do for any key, and file() moves entries from there to the lines.
// An entry in a line is still the key's entry, and as in a lane it may go stale. If a cancelled key
// comes back under another tenant, its entry is in the wrong line: it moves when it reaches the
// front, or when a sift does.
#pragma once

#include <array>
#include <cstddef>

#include "queue/queue_state.hpp"
#include "queue/schedule/tenants.hpp"

namespace reconq::detail {

class Rounds {
 public:
  explicit Rounds(QueueState& state) noexcept : state_(state), tenants_(state.plans.names()) {}

  [[nodiscard]] Tenants& tenants() noexcept { return tenants_; }
  /// Entries, stale ones included.
  [[nodiscard]] std::size_t size() const noexcept {
    return sizes_[Priority::low] + sizes_[Priority::normal] + sizes_[Priority::high];
  }
  /// The priorities that have any.
  [[nodiscard]] PrioritySet waiting() const noexcept {
    return PrioritySet()
        .with(Priority::low, sizes_[Priority::low] != 0)
        .with(Priority::normal, sizes_[Priority::normal] != 0)
        .with(Priority::high, sizes_[Priority::high] != 0);
  }

  /// Whether filing stopped short, and could go on now.
  [[nodiscard]] bool behind() const noexcept { return !behind_.empty(); }

  /// Files about `most` arrivals of each priority.
  void file(Call& call, std::size_t most) noexcept;
  /// As file, for a get. A newcomer to a long round cannot be next, so that priority's arrivals may
  /// wait for an eighth of the round, and are then filed together.
  void file_for_get(Call& call) noexcept;
  /// If it has, catch up before concluding that this priority has no line to serve.
  [[nodiscard]] bool has_put_off(Priority priority) const noexcept {
    return rounds_[priority].put_off != 0;
  }
  void catch_up(Call& call, Priority priority) noexcept;

  /// The line whose turn it is, or null.
  [[nodiscard]] TenantLine* front(Priority priority) const noexcept {
    return rounds_[priority].lines.front();
  }
  /// Takes a line out of its round, until rejoin() puts it at the front.
  void pass_over(TenantLine& line) noexcept;
  void rejoin(TenantLine& line) noexcept;
  /// Sends a line to the back of its round.
  void end_turn(TenantLine& line) noexcept;

  /// For the next few turns of this priority.
  void prefetch(Priority priority) noexcept;

  /// Drops the line's first entry. The caller must release() the tenant afterwards.
  void pop(Call& call, TenantLine& line) noexcept;
  /// Drops the tenant if it has no entry and no run.
  void release(Call& call, Tenant& tenant) noexcept;
  /// Copies an entry to the back of its tenant's line. False if `line` is that, or memory is short.
  bool refile(Call& call, KeyId id, const TenantName& tenant, const TenantLine& line) noexcept;

  /// Entries that there was no memory to file. They can start from here.
  [[nodiscard]] bool stranded(Priority priority) const noexcept {
    return !trays_[priority].empty();
  }
  KeyId take_stranded(Priority priority) noexcept;

  /// A pass over all lines, which drops stale entries and moves those in the wrong line.
  void begin_sift() noexcept;
  [[nodiscard]] bool sifting() const noexcept { return sifted_ != nullptr; }
  /// One chunk of it.
  void sift(Call& call) noexcept;

 private:
  /// Entries on their way from the lanes to the lines.
  struct Tray {
    std::array<KeyId, tuning::kFilingBatch> ids{};
    std::array<KeyState, tuning::kFilingBatch> words{};  // Good only under the pin that read them.
    std::size_t begin = 0;
    std::size_t end = 0;

    [[nodiscard]] bool empty() const noexcept { return begin == end; }
  };

  struct Round {
    LinkedList<TenantLine> lines;
    std::size_t size = 0;
    std::size_t put_off = 0;  // Gets since its arrivals were last filed.
  };

  void file(Call& call, Priority priority, std::size_t most, bool repairing) noexcept;
  /// False if that was the last of them.
  bool fill_tray(Call& call, Priority priority, bool repairing) noexcept;
  /// Lets go of an entry that is stale, and returns false. `word` is its key's, and is kept
  /// current.
  bool vet(Call& call, KeyId id, Priority priority, KeyState& word) noexcept;
  /// False if memory ran out.
  bool empty_tray(Call& call, Priority priority) noexcept;
  bool push(Call& call, Tenant& tenant, Priority priority, KeyId id) noexcept;
  void leave_round(TenantLine& line) noexcept;
  void leave_if_empty(TenantLine& line) noexcept;
  void sift_from(Tenant* tenant) noexcept;

  QueueState& state_;
  ByPriority<Round> rounds_{};
  ByPriority<std::size_t> sizes_{};
  PrioritySet behind_;
  TenantLine* sifted_ = nullptr;
  IdLine::Bookmark bookmark_ = nullptr;
  ByPriority<Tray> trays_{};
  Tenants tenants_;
};

}  // namespace reconq::detail
