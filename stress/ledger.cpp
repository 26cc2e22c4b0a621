#include "ledger.hpp"

#include <algorithm>
#include <string>
#include <thread>

namespace reconq::stress {
namespace {

[[noreturn]] void fail_key(Id key, const std::string& what) {
  fail("key " + std::to_string(key) + " " + what);
}

std::uint64_t letter_for(Id key, std::uint32_t number) { return std::uint64_t{key} << 32 | number; }

}  // namespace

void check_consistent(Id key, const KeyInfo& info) {
  const bool waits = info.state == KeyPhase::debouncing || info.state == KeyPhase::backing_off ||
                     info.state == KeyPhase::delayed;
  if (waits && !info.due) fail_key(key, "is said to wait, but not until when");
  if (info.state == KeyPhase::failed && (info.due || info.failures == 0)) {
    fail_key(key, "is said to have only a failure count, against its other fields");
  }
  if (info.run_again && info.state != KeyPhase::running) {
    fail_key(key, "is said to be owed another run, but not to be running");
  }
  if (std::ranges::find(kTenants, info.tenant) == kTenants.end()) {
    fail_key(key, "has a tenant that no add named");
  }
}

Ledger::Ledger(const Plan& plan, std::uint64_t seed)
    : plan_(plan),
      tickets_(plan.tickets),
      seed_(seed),
      in_flight_(plan),
      fresh_(kProducers * tickets_) {
  for (Producer& producer : producers_) producer.letters.resize(tickets_ + 1);
}

std::uint32_t Ledger::tickets_left(std::size_t producer) const {
  return tickets_ - producers_[producer].drawn;
}

Ledger::Channel& Ledger::channel(std::size_t producer, Id key) {
  return key < kHot ? hot_[key].channels[producer] : fresh_[key - kHot].channel;
}

Ledger::Runs& Ledger::runs_of(Id key) {
  return key < kHot ? hot_[key].runs : fresh_[key - kHot].runs;
}

Ledger::Ticket Ledger::before_add(std::size_t producer, Id key) {
  const std::uint32_t number = ++producers_[producer].drawn;
  producers_[producer].letters.at(number) = letter_for(key, number);
  channel(producer, key).begun.set(number);
  return {producer, key, number};
}

Ledger::Ticket Ledger::before_fresh_add(std::size_t producer, const Intent& intent) {
  const auto index = static_cast<Id>((producer * tickets_) + producers_[producer].drawn);
  fresh_.at(index).intent = intent;
  return before_add(producer, kHot + index);
}

void Ledger::after_add(const Ticket& ticket, Added answer, bool delayed) {
  if (answer == Added::closed) return;
  if (answer == Added::full) fail_key(ticket.key, "was refused by a queue with room for it");
  Channel& line = channel(ticket.producer, ticket.key);
  if (ticket.key >= kHot && line.queued == 0 && answer == Added::merged) {
    fail_key(ticket.key, "was merged on its first add");
  }
  line.accepted = ticket.number;
  if (answer == Added::queued) ++line.queued;
  if (!delayed) line.returned.set(ticket.number);
}

void Ledger::after_cancel(Id key) {
  FreshKey& fresh = fresh_[key - kHot];
  fresh.cancelled = true;
  fresh.channel.accepted = 0;
  fresh.channel.returned.set(0);
}

void Ledger::read_letter(std::size_t producer, std::uint32_t number, Id key) const {
  if (producers_[producer].letters[number] != letter_for(key, number)) {
    fail_key(key, "ran without seeing what was written before its add");
  }
}

void Ledger::read_hot(Id key) {
  for (std::size_t producer = 0; producer < kProducers; ++producer) {
    Channel& line = hot_[key].channels[producer];
    line.seen.set(line.begun.get());
    // An add that has returned by now may have come after this run was claimed, so its letter is
    // not safe to read until the next run.
    if (line.readable != 0 && key < kSteady) read_letter(producer, line.readable, key);
    line.readable = line.returned.get();
  }
}

void Ledger::read_fresh(Id key) {
  const Id index = key - kHot;
  FreshKey& fresh = fresh_[index];
  fresh.channel.seen.set(fresh.channel.begun.get());
  read_letter(index / tickets_, (index % tickets_) + 1, key);
  const TimePoint not_before = fresh.intent.not_before;
  if (not_before != TimePoint{} && std::chrono::steady_clock::now() < not_before) {
    fail_key(key, "ran before its delay had passed");
  }
}

void Ledger::choose_result(Run& run, Runs& runs) const {
  Random& random = run.random;
  Result result = random.one_in(8) ? Result::give_up() : Result::done();
  const bool again = random.one_in(8);
  runs.wants_another.set(again);
  if (again) {
    ++runs.requeues;
    const std::chrono::microseconds delay(random.one_in(2) ? 0 : random.below(2'000));
    const bool retry = random.one_in(2);
    if (retry) runs.has_failed.set(true);
    result = retry ? Result::retry() : Result::after(delay).with_jitter(0.5);
    run.drop = retry && random.one_in(3);
    if (!run.drop && random.one_in(4)) result = result.not_before(delay);
  } else if (run.key < kHot && random.one_in(2)) {
    return;
  }
  if (plan_.result_priorities && !run.label && !run.drop && random.one_in(2)) {
    result = result.with_priority(static_cast<Priority>(random.below(3)));
  }
  run.result = result;
}

Ledger::Run Ledger::begin_run(Id key) {
  if (key >= key_count()) fail_key(key, "ran, but was never added");
  Runs& runs = runs_of(key);
  if (runs.inside.get()) fail_key(key, "has two runs at once");
  runs.inside.set(true);

  Run run{.key = key, .number = ++runs.count, .may_be_superseded = plan_.adds.supersede};
  run.random = Random(seed_ ^ letter_for(key, run.number));
  if (key >= kHot) {
    const Intent& intent = fresh_[key - kHot].intent;
    run.label = intent.label;
    run.may_be_superseded = intent.supersedes;
  }
  choose_result(run, runs);
  if (key < kHot) {
    read_hot(key);
  } else {
    read_fresh(key);
  }
  in_flight_.enter(run.label);
  return run;
}

void Ledger::before_own_add(Run& run) {
  ++runs_of(run.key).requeues;
  run.may_be_superseded = true;
}

void Ledger::end_run(Run& run) {
  // Being preempted here gives a second run of this key its chance.
  if (run.random.one_in(run.key < kHot ? 32 : 512)) std::this_thread::yield();
  in_flight_.leave(run.label);
  Runs& runs = runs_of(run.key);
  if (runs.count != run.number) fail_key(run.key, "has two runs at once");
  runs.inside.set(false);
}

void Ledger::on_give_up(Id key, std::uint32_t failures) {
  Runs& runs = runs_of(key);
  if (runs.inside.get()) fail_key(key, "has a run and a hook at once");
  if (!runs.wants_another.get()) return;
  if (failures <= plan_.options.max_retries.value_or(max_failures)) {
    fail_key(key, "was given up after " + std::to_string(failures) + " failures");
  }
  --runs.requeues;
  runs.wants_another.set(false);
}

std::vector<Id> Ledger::owed(Due due) const {
  const auto behind = [due](const Channel& line) {
    return line.seen.get() < (due == Due::all ? line.accepted : line.returned.get());
  };
  const bool retries = due == Due::all;
  // Any add may then have merged into a retry, and any hot key may have had one.
  const bool merges = !retries && plan_.options.queue.during_backoff == DuringBackoff::wait;
  std::vector<Id> keys;
  for (Id key = 0; key < kSteady && !merges; ++key) {
    const HotKey& hot = hot_[key];
    if (std::ranges::any_of(hot.channels, behind) || (retries && hot.runs.wants_another.get())) {
      keys.push_back(key);
    }
  }
  for (std::size_t producer = 0; producer < kProducers; ++producer) {
    for (std::uint32_t i = 0; i < producers_[producer].drawn; ++i) {
      const auto index = static_cast<Id>((producer * tickets_) + i);
      const FreshKey& fresh = fresh_[index];
      if (merges && fresh.runs.has_failed.get()) continue;
      if (behind(fresh.channel) ||
          (retries && !fresh.cancelled && fresh.runs.wants_another.get())) {
        keys.push_back(kHot + index);
      }
    }
  }
  return keys;
}

std::uint64_t Ledger::audit() const {
  std::uint64_t total = 0;
  const auto check = [&](Id key, const Runs& runs, std::uint32_t queued) {
    if (runs.count > queued + runs.requeues) fail_key(key, "ran more often than it was asked to");
    total += runs.count;
  };
  for (Id key = 0; key < kHot; ++key) {
    std::uint32_t queued = 0;
    for (const Channel& line : hot_[key].channels) queued += line.queued;
    check(key, hot_[key].runs, queued);
  }
  for (Id key = kHot; key < key_count(); ++key) {
    check(key, fresh_[key - kHot].runs, fresh_[key - kHot].channel.queued);
  }
  return total;
}

}  // namespace reconq::stress
