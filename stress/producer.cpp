#include "producer.hpp"

#include <chrono>
#include <optional>
#include <thread>
#include <vector>

#include "common.hpp"

namespace reconq::stress {
namespace {

using std::chrono::microseconds;

constexpr std::uint32_t kLargestBatch = 100;

class Producer {
 public:
  Producer(std::size_t index, std::uint64_t seed, const Wave& wave, Subject& subject,
           Ledger& ledger)
      : index_(index), random_(seed), wave_(wave), subject_(subject), ledger_(ledger) {}

  void produce() {
    for (std::uint32_t calls = wave_.calls;
         calls > 0 && !closed_ && ledger_.tickets_left(index_) >= kLargestBatch; --calls) {
      const auto call = [&] {
        if (random_.one_in(100)) {
          add_batch();
        } else if (random_.below(100) < wave_.fresh_percent) {
          use_fresh_key();
        } else {
          // Taken from both sides of the line between steady keys and those that get cancelled.
          use_hot_key((kSteady + kHot - random_.below(wave_.hot_keys)) % kHot);
        }
      };
      if (random_.one_in(1'000)) {
        std::jthread(call).join();
      } else {
        call();
      }
      if (random_.one_in(300)) std::this_thread::yield();
    }
  }

 private:
  microseconds short_delay() { return microseconds(1 + random_.below(3'000)); }

  Label any_label() {
    Label label;
    if (wave_.adds.priority) label.priority = static_cast<Priority>(random_.below(3));
    if (wave_.adds.tenant) label.tenant = static_cast<std::uint8_t>(random_.below(kTenants.size()));
    return label;
  }

  AddOptions options_for(const Label& label) {
    AddOptions options{.tenant = kTenants.at(label.tenant), .reasons = ledger_.reason_of(index_)};
    if (label.priority != Priority::normal || (wave_.adds.priority && random_.one_in(2))) {
      options.priority = label.priority;
    }
    if (wave_.adds.deadline) options.deadline = static_cast<Deadline>(random_.below(3));
    options.reset_backoff = wave_.adds.reset_backoff && random_.one_in(4);
    options.supersede = wave_.adds.supersede && random_.one_in(4);
    return options;
  }

  void record(const Ledger::Ticket& ticket, Added answer, bool delayed) {
    if (closed_ && answer != Added::closed) fail("an add was accepted after one was refused");
    closed_ = answer == Added::closed;
    ledger_.after_add(ticket, answer, delayed);
  }

  // With Deadline::latest, an add that has no delay of its own may merge into one.
  void add(const Ledger::Ticket& ticket, const AddOptions& options) {
    record(ticket, subject_.add(ticket.key, options), options.deadline == Deadline::latest);
  }
  void add_after(const Ledger::Ticket& ticket, microseconds delay, const AddOptions& options) {
    record(ticket, subject_.add_after(ticket.key, delay, options), true);
  }
  void add_rate_limited(const Ledger::Ticket& ticket, const AddOptions& options) {
    record(ticket, subject_.add_rate_limited(ticket.key, options), true);
  }
  void cancel(Id key) {
    subject_.cancel(key);
    ledger_.after_cancel(key);
  }

  void use_hot_key(Id key) {
    const std::uint32_t choice = random_.below(16);
    const AddOptions options = options_for(any_label());
    if (choice < 4 && key >= kSteady) {
      subject_.cancel(key);
    } else if (choice == 4) {
      subject_.forget(key);
    } else if (choice == 5) {
      add_rate_limited(ledger_.before_add(index_, key), options);
    } else if (choice < 8) {
      add_after(ledger_.before_add(index_, key), short_delay(), options);
    } else if (choice == 8 && wave_.inspects) {
      if (const auto info = subject_.inspect(key)) check_consistent(key, *info);
    } else {
      add(ledger_.before_add(index_, key), options);
    }
  }

  void use_fresh_key() {
    const std::uint32_t choice = random_.below(16);
    const Label label = any_label();
    AddOptions options = options_for(label);
    if (choice < 2) {
      const microseconds delay = short_delay();
      const TimePoint due =
          wave_.real_time ? std::chrono::steady_clock::now() + delay : TimePoint{};
      add_after(ledger_.before_fresh_add(index_, {.label = label, .not_before = due}), delay,
                options);
    } else if (choice == 2) {  // Cancelled long before it is due, so it must never run.
      const Ledger::Ticket ticket =
          ledger_.before_fresh_add(index_, {.not_before = TimePoint::max()});
      add_after(ticket, std::chrono::years(5), options);
      cancel(ticket.key);
    } else if (choice == 3) {
      add_rate_limited(ledger_.before_fresh_add(index_, {.label = label}), options);
    } else if (choice == 4) {  // Runs only if the second deadline takes the place of the first.
      const Ledger::Ticket ticket = ledger_.before_fresh_add(index_, {.label = label});
      add_after(ticket, std::chrono::years(5), options);
      if (options.deadline == Deadline::latest) options.deadline = Deadline::replace;
      add_after(ledger_.before_add(index_, ticket.key), short_delay(), options);
    } else if (choice == 7 || choice == 8) {
      add_twice(label, options, choice == 7);
    } else {
      const Ledger::Ticket ticket =
          ledger_.before_fresh_add(index_, {.label = label, .cancels = choice < 7});
      add(ticket, options);
      if (choice < 7) cancel(ticket.key);
    }
  }

  /// The second add may raise the key, move it to another tenant or supersede its run.
  void add_twice(const Label& label, const AddOptions& options, bool cancel_between) {
    const bool moves = random_.one_in(2);
    const AddOptions second = options_for(moves ? any_label() : label);
    const Ledger::Ticket ticket =
        ledger_.before_fresh_add(index_, {.label = moves ? std::nullopt : std::optional(label),
                                          .supersedes = second.supersede,
                                          .cancels = cancel_between});
    add(ticket, options);
    if (cancel_between) cancel(ticket.key);
    add(ledger_.before_add(index_, ticket.key), second);
  }

  void add_batch() {
    const Label label = any_label();
    const AddOptions options = options_for(label);
    std::vector<Ledger::Ticket> tickets;
    std::vector<Id> keys;
    for (std::uint32_t n = 1 + random_.below(kLargestBatch); n > 0; --n) {
      tickets.push_back(random_.below(100) < wave_.fresh_percent
                            ? ledger_.before_fresh_add(index_, {.label = label})
                            : ledger_.before_add(index_, random_.below(kHot)));
      keys.push_back(tickets.back().key);
    }
    const std::vector<Added> answers = subject_.add_many(keys, options);
    for (std::size_t i = 0; i < answers.size(); ++i) {
      record(tickets[i], answers[i], options.deadline == Deadline::latest);
    }
  }

  std::size_t index_;
  Random random_;
  Wave wave_;
  Subject& subject_;
  Ledger& ledger_;
  bool closed_ = false;
};

}  // namespace

void produce(std::size_t index, std::uint64_t seed, const Wave& wave, Subject& subject,
             Ledger& ledger) {
  Producer(index, seed, wave, subject, ledger).produce();
}

}  // namespace reconq::stress
