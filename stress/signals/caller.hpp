// What the victim and the other threads have in common: one thread's way to a queue and its debts.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include <reconq/queue.hpp>

#include "calls.hpp"
#include "common.hpp"
#include "freeze_debts.hpp"
#include "spelling.hpp"

namespace reconq::stress::signals {

/// The queue's tick, and its longest backoff.
inline constexpr std::chrono::microseconds kSoon{100};
inline constexpr std::chrono::hours kNeverDue{24};

/// What adds may carry. Each has its own way to the next key.
enum class Labels : std::uint8_t { none, priorities, tenants };

template <class Key>
struct Subject {
  Subject(const QueueOptions& options, Labels used) : queue(options), labels(used) {}

  Queue<Key> queue;
  FreezeDebts debts;
  const Labels labels;
};

inline void expect(bool right, const char* call) {
  if (!right) fail(std::string(call) + " gives a wrong answer");
}

template <class Key>
class Caller {
 public:
  Caller(Subject<Key>& subject, std::uint64_t seed)
      : queue(subject.queue), debts(subject.debts), random(seed), labels_(subject.labels) {}

  [[nodiscard]] bool labelled() const { return labels_ != Labels::none; }

  AddOptions options() {
    constexpr std::array<std::string_view, 4> kTenants{"", "a", "b", "c"};
    AddOptions options;
    if (labels_ == Labels::none || random.one_in(2)) return options;
    options.priority = static_cast<Priority>(random.below(3));
    if (labels_ == Labels::tenants) options.tenant = kTenants[random.below(kTenants.size())];
    return options;
  }

  void add(std::uint64_t key, Debt debt) {
    debts.owe(key, debt);
    expect(queue.add(spell(key), options()) == Added::queued, "add");
  }

  /// Makes the key live, with no run to come.
  void park(std::uint64_t key) {
    expect(queue.add_after(spell(key), kNeverDue, options()) == Added::queued, "add_after");
  }
  void unpark(std::uint64_t key) { expect(queue.cancel(spell(key)), "cancel"); }

  /// Spells the kBatch keys from `first`, and owes each a run.
  std::span<const Key> owe_batch(std::uint64_t first, Debt debt) {
    for (Key& key : batch_) {
      debts.owe(first, debt);
      key = spell(first++);
    }
    return batch_;
  }

  std::uint64_t note_run(const Claim<Key>& claim) {
    const std::uint64_t key = Spelling<Key>::number_of(claim.key());
    debts.note_run(key);
    return key;
  }

  void run(Claim<Key>& claim) {
    note_run(claim);
    claim.finish(Result::done());
  }

  Queue<Key>& queue;
  FreezeDebts& debts;
  Random random;
  Spelling<Key> spell;

 private:
  Labels labels_;
  std::array<Key, kBatch> batch_{};
};

}  // namespace reconq::stress::signals
