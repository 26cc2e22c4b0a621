#include "ledger.hpp"

#include <algorithm>
#include <string>
#include <thread>

namespace reconq::stress {
namespace {

std::uint64_t letter_for(Id key, std::uint32_t number) { return std::uint64_t{key} << 32 | number; }

}  // namespace

std::string error_text(Id key, std::uint32_t run) {
  return "error " + std::to_string(key % 50) + std::string(run % 2 == 0 ? 0 : 200, '!');
}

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
  const std::string& error = info.last_error;
  if (!error.empty() && error != error_text(key, 0) && error != error_text(key, 1)) {
    fail_key(key, "has an error that it was not given: " + error);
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

std::uint16_t Ledger::reason_of(std::size_t producer) const {
  return plan_.reasons ? static_cast<std::uint16_t>(1U << (5 * producer)) : 0;
}

bool Ledger::has_reason_of(std::size_t producer, std::uint16_t reasons) const {
  return (reasons & reason_of(producer)) == reason_of(producer);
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

void Ledger::read_hot(Id key, std::uint16_t reasons) {
  for (std::size_t producer = 0; producer < kProducers; ++producer) {
    Channel& line = hot_[key].channels[producer];
    if (has_reason_of(producer, reasons)) line.seen.set(line.begun.get());
    // An add that has returned by now may have come after this run was claimed, so its letter is
    // not safe to read until the next run.
    if (line.readable != 0 && key < kSteady) read_letter(producer, line.readable, key);
    line.readable = line.returned.get();
  }
}

void Ledger::read_fresh(Id key, std::uint16_t reasons) {
  const Id index = key - kHot;
  FreshKey& fresh = fresh_[index];
  const std::size_t producer = index / tickets_;
  if (has_reason_of(producer, reasons)) fresh.channel.seen.set(fresh.channel.begun.get());
  if (reasons != 0 && reasons != reason_of(producer)) fail_key(key, "has another key's reasons");
  read_letter(producer, (index % tickets_) + 1, key);
  const TimePoint not_before = fresh.intent.not_before;
  if (not_before != TimePoint{} && std::chrono::steady_clock::now() < not_before) {
    fail_key(key, "ran before its delay had passed");
  }
}

void Ledger::choose_result(Run& run, Runs& runs, std::uint16_t reasons) const {
  Random& random = run.random;
  Result result = random.one_in(8) ? Result::give_up() : Result::done();
  const bool unavailable =
      run.backend != Backend::State::up || (plan_.outages && random.one_in(200));
  const bool again = unavailable || random.one_in(8);
  runs.wants_another.set(again);
  runs.requeues += again ? 1 : 0;
  runs.reasons_passed_on = 0;
  if (unavailable) {
    result = Result::unavailable();
    runs.reasons_passed_on = reasons;
  } else if (again) {
    const std::chrono::microseconds delay(random.one_in(2) ? 0 : random.below(2'000));
    const bool retry = random.one_in(2);
    if (retry) {
      runs.has_failed.set(true);
      runs.reasons_passed_on = reasons;
    }
    result = retry ? Result::retry() : Result::after(delay).with_jitter(0.5);
    run.drop = retry && random.one_in(3);
    if (!run.drop && random.one_in(4)) result = result.not_before(delay);
  } else if (run.key < kHot && random.one_in(2)) {
    return;
  }
  if (plan_.result_priorities && !run.label && !run.drop && random.one_in(2)) {
    result = result.with_priority(static_cast<Priority>(random.below(3)));
  }
  runs.left_error = plan_.errors && again && !run.drop;
  run.result = runs.left_error ? result.because(error_text(run.key, run.number)) : result;
}

Ledger::Run Ledger::begin_run(Id key, std::uint16_t reasons) {
  if (key >= key_count()) fail_key(key, "ran, but was never added");
  Runs& runs = runs_of(key);
  if (runs.inside.get()) fail_key(key, "has two runs at once");
  runs.inside.set(true);

  Run run{.key = key, .number = ++runs.count, .may_be_superseded = plan_.adds.supersede};
  run.random = Random(seed_ ^ letter_for(key, run.number));
  bool cancellable = key >= kSteady;
  if (key >= kHot) {
    const Intent& intent = fresh_[key - kHot].intent;
    run.label = intent.label;
    run.may_be_superseded = intent.supersedes;
    cancellable = intent.cancels;
    run.follows_error =
        runs.wants_another.get() && runs.left_error && !cancellable && !intent.supersedes;
  }
  if (runs.wants_another.get() && !cancellable && (runs.reasons_passed_on & ~reasons) != 0) {
    fail_key(key, "lacks the reasons of the run that failed before");
  }
  if (plan_.outages) run.backend = backend_.begin_run();
  choose_result(run, runs, reasons);
  if (key < kHot) {
    read_hot(key, reasons);
  } else {
    read_fresh(key, reasons);
  }
  in_flight_.enter(run.label);
  return run;
}

void Ledger::before_own_add(Run& run) {
  ++runs_of(run.key).requeues;
  runs_of(run.key).left_error = false;
  run.may_be_superseded = true;
}

void Ledger::end_run(Run& run) {
  // Being preempted here gives a second run of this key its chance.
  if (run.random.one_in(run.key < kHot ? 32 : 512)) std::this_thread::yield();
  in_flight_.leave(run.label);
  Runs& runs = runs_of(run.key);
  if (runs.count != run.number) fail_key(run.key, "has two runs at once");
  runs.inside.set(false);
  if (plan_.outages) backend_.end_run(run.backend);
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

void Ledger::on_dropped(Id key, const KeyInfo& info) {
  check_consistent(key, info);
  if (info.state == KeyPhase::failed) fail_key(key, "was handed over with only a failure count");
  if (!handed_over_.emplace(key, info).second) fail_key(key, "was handed over twice");
}

const KeyInfo* Ledger::handed_over(Id key) const {
  const auto found = handed_over_.find(key);
  return found == handed_over_.end() ? nullptr : &found->second;
}

void Ledger::check_hand_over() const {
  for (const Id key : owed(Due::all)) {
    const KeyInfo* info = handed_over(key);
    if (info == nullptr) fail_key(key, "was left undone, and not handed over");
    const auto check = [&](std::size_t producer, const Channel& line) {
      if (line.seen.get() < line.accepted && !has_reason_of(producer, info->reasons)) {
        fail_key(key, "was handed over without the reason of an add");
      }
    };
    if (key >= kHot) check((key - kHot) / tickets_, fresh_[key - kHot].channel);
    for (std::size_t producer = 0; producer < kProducers && key < kHot; ++producer) {
      check(producer, hot_[key].channels[producer]);
    }
  }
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
    // The ledger knows of no add of a parked key.
    const KeyInfo* left = handed_over(key);
    if (left != nullptr && left->state != KeyPhase::running && queued != 0 &&
        runs.count == queued + runs.requeues) {
      fail_key(key, "was handed over with nothing undone");
    }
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
