#include "stage.hpp"

#include <algorithm>
#include <new>
#include <string>
#include <utility>

#include "machine/atomics.hpp"
#include "machine/descriptors.hpp"
#include "machine/mode.hpp"
#include "machine/report.hpp"

namespace reconq::explore {
namespace {

template <class Call>
decltype(auto) as_guest(Call call) {
  const AsGuest guest;
  return call();
}

Op on_key(Op op, int key) {
  op.key = key;
  op.keys = 1;
  return op;
}

}  // namespace

Stage::Stage(const Script& source, KeyKind kind)
    : script(source), actors(source.actors.size()), keys_collide_(kind == KeyKind::colliding) {
  subject_ = as_guest([&] { return make_subject(kind, script.options, *this); });
}

Stage::~Stage() {
  as_guest([&] { subject_.reset(); });
}

void Stage::start(std::size_t line) {
  Actor& actor = actors[line];
  actor.holder = line;
  actor.thread = spawn([this, &actor] {
    for (const Op& op : script.actors[actor.holder].prelude) perform(actor, op);
    if (!exploring) block(Wait::start, nullptr);
    go_on(actor, 0);
  });
}

void Stage::go_on(Actor& actor, std::size_t from) {
  const std::vector<Op>& ops = script.actors[actor.holder].ops;
  for (std::size_t next = from; next < ops.size(); ++next) {
    if (ops[next].verb == Verb::respawn) {
      actor.thread = spawn([this, &actor, next] { go_on(actor, next + 1); });
      return;
    }
    perform(actor, ops[next]);
  }
}

Millis Stage::time() const {
  return script.options.manual ? manual_time_ : (now() - kOrigin) / kMillisecond;
}

Millis Stage::settled_time() const { return script.options.manual ? advanced_time_ : time(); }

std::size_t Stage::open_claims() const {
  std::size_t count = main.claims.size();
  for (const Actor& actor : actors) count += actor.claims.size();
  return count;
}

std::uint64_t Stage::runs_seen() const {
  return static_cast<std::uint64_t>(
      std::ranges::count_if(history, [](const Event& event) { return is_get(event.op.verb); }));
}

Stamp Stage::stamp() {
  ++views[current].clock.of[current];
  last_stamp_ = {last_stamp_.order + 1, last_stamp_.round, time(), views[current].clock, exploring};
  return last_stamp_;
}

Event& Stage::record(const Op& op, const Stamp& begin) {
  return history.emplace_back(Event{.op = op, .thread = current, .begin = begin, .end = stamp()});
}

// NOLINTNEXTLINE(misc-no-recursion): two levels.
std::size_t Stage::perform(Actor& actor, const Op& op) {
  if (op.verb == Verb::serve || op.verb == Verb::sweep) {
    std::size_t runs = 0;
    const Op get{.verb = op.verb == Verb::serve ? Verb::get_many : Verb::try_get, .number = 1};
    for (; perform(actor, get) != 0; ++runs) perform(actor, {Verb::finish});
    return runs;
  }
  if (op.verb == Verb::later && !late_) block(Wait::start, this);
  if (op.verb == Verb::starve) starved |= 1U << current;
  if (op.verb == Verb::feed) starved &= ~(1U << current);
  if (op.verb >= Verb::later && op.verb <= Verb::feed) return 0;
  if (is_end(op.verb) && actor.claims.empty()) return 0;

  step();
  if (tracing)
    trace(current,
          std::string(name_of(op.verb)) + (op.keys == 0 ? "" : " " + std::to_string(op.key)));
  Stamp begin = stamp();
  begin.time = settled_time();
  actor.call = is_end(op.verb) ? on_key(op, actor.claims.front()) : op;
  std::size_t taken = 0;
  if (is_add(op.verb)) {
    add(op, begin);
  } else if (is_get(op.verb)) {
    taken = get(actor, op, begin);
  } else if (is_end(op.verb)) {
    actor.claims.pop_front();
    count_end(op.verb);
    as_guest([&] { subject_->end(op, actor.holder); });
    record(*actor.call, begin);
  } else if (op.verb == Verb::forget) {
    as_guest([&] { subject_->forget(op.key); });
    record(op, begin);
  } else if (op.verb == Verb::cancel) {
    const bool was_live = as_guest([&] { return subject_->cancel(op.key); });
    record(op, begin).was_live = was_live;
  } else if (op.verb == Verb::failures) {
    const std::uint32_t failures = as_guest([&] { return subject_->failures(op.key); });
    record(op, begin).failures = failures;
  } else if (op.verb == Verb::inspect) {
    inspect(op.key);
  } else if (op.verb == Verb::for_each) {
    list(begin);
  } else if (op.verb == Verb::stats) {
    static_cast<void>(stats());
  } else {
    control(op, begin);
  }
  actor.call.reset();
  if (op.verb == Verb::poll && !script.options.controller) perform(actor, {Verb::sweep});
  return taken;
}

void Stage::add(const Op& op, const Stamp& begin) {
  std::array<Added, kMaxKeys> results{};
  constexpr auto kUnanswered = static_cast<Added>(UINT8_MAX);
  results.fill(kUnanswered);
  bool threw = false;
  try {
    as_guest([&] { subject_->add(op, results); });
  } catch (const std::bad_alloc&) {
    threw = true;
    if (!contains(starved, current)) fail("an add threw std::bad_alloc with memory to spare");
  }
  for (int key = op.key; op.names(key); ++key) {
    const Added added = results.at(static_cast<std::size_t>(key - op.key));
    if (added == kUnanswered && !threw) fail("an add skipped a key");
    if (added == kUnanswered) continue;  // It must have had no effect.
    if (added == Added::full) check_full(key, begin);
    record(on_key(op, key), begin).added = added;
  }
}

// A key holds its place until the call that ends it has returned.
void Stage::check_full(int key, const Stamp& begin) const {
  if (!script.options.bounded) fail("a queue with no bound is full");
  std::bitset<kMaxKeys> accepted;
  std::size_t places = 0;
  for (const Event& event : history) {
    if (is_add(event.op.verb) && event.added <= Added::merged && event.op.key != key)
      accepted.set(static_cast<std::size_t>(event.op.key));
    // A worker's run has no known end until the next rest.
    const bool overlaps = event.end.round == begin.round &&
                          (script.options.controller || !begin.clock.covers(event.end.clock));
    if (event.thread != current && overlaps) ++places;
  }
  for (const Actor& actor : actors) {
    if (actor.thread != current && actor.call) places += static_cast<std::size_t>(actor.call->keys);
  }
  if (accepted.count() + places < ScriptOptions::kBound) fail("the queue was full too soon");
}

std::size_t Stage::get(Actor& actor, const Op& op, const Stamp& begin) {
  std::array<Run, kMaxKeys> runs{};
  const Nanos began = now();
  const std::size_t count = as_guest([&] { return subject_->get(op, actor.holder, runs); });
  for (const Run& run : std::span(runs).first(count)) {
    actor.claims.push_back(run.key);
    record(on_key(op, run.key), begin).reasons = run.reasons;
  }
  count_probes(count);
  if (script.options.cap() != 0 && !script.by_priority && open_claims() > script.options.cap())
    fail("more runs are open than the cap allows");
  const bool excused = !is_blocking_get(op.verb) || (op.verb == Verb::get && stopping_) ||
                       (op.verb == Verb::get_for && now() - began >= op.number * kMillisecond);
  if (count == 0 && !excused) record({Verb::serve}, begin);
  if (count == 0 && !is_blocking_get(op.verb)) record({Verb::sweep}, begin);
  return count;
}

void Stage::count_probes(std::size_t started) {
  if (probes_) *probes_ += started;
  if (probes_ > 1U) fail("two probes are in flight");
}

void Stage::count_end(Verb end) {
  if (end != Verb::unavailable) probes_.reset();
  if (probes_) probes_ = 0;
}

// A key that for_each leaves out or repeats must have been absent at some moment.
void Stage::list(const Stamp& begin) {
  std::array<Listed, kMaxKeys> keys{};
  as_guest([&] { subject_->for_each(keys); });
  for (const int key : script.keys) {
    const Listed& listed = keys.at(static_cast<std::size_t>(key));
    if (listed.visits > 1 && !keys_collide_)
      fail("for_each visited key " + std::to_string(key) + " twice");
    if (listed.visits != 1) record(on_key({Verb::inspect}, key), begin);
    if (listed.visits != 0) record(on_key({Verb::inspect}, key), begin).info = listed.info;
  }
}

void Stage::control(const Op& op, const Stamp& begin) {
  const bool closes = op.verb == Verb::shutdown || op.verb >= Verb::drain;
  closing_ |= closes;
  stopping_ |= op.verb == Verb::stop;
  if (op.verb == Verb::tick && !script.options.manual)
    return advance_time(op.number * kMillisecond);
  if (op.verb == Verb::tick) manual_time_ += op.number;
  if (op.verb == Verb::resume) {
    if (runs_at_pause && stats().runs != runs_at_pause && !closing_)
      fail("a run started during a pause");
    runs_at_pause.reset();
  }

  dropped = std::max(dropped, as_guest([&] { return subject_->control(op); }));

  closed |= closes;
  stopped |= op.verb == Verb::stop;
  destroyed |= op.verb == Verb::destroy;
  if (op.verb == Verb::tick) advanced_time_ += op.number;
  if (op.verb == Verb::pause) runs_at_pause = stats().runs;
  if (op.verb == Verb::barrier) check_barrier(begin);
  if (closes || op.verb == Verb::retry_all || op.verb == Verb::wait_settled ||
      op.verb == Verb::wait_idle)
    record(op, begin);
  if (op.verb == Verb::drain) record({Verb::wait_idle}, begin);
}

void Stage::check_barrier(const Stamp& begin) const {
  if (script.uses(Verb::cancel) || script.uses(Verb::abort) || script.options.wait) return;
  for (const Event& add : history) {
    // A barrier does not wait for a delay, into which Deadline::latest may have merged the add,
    // nor for a backoff that has taken in a resync.
    if (add.op.options.resync && add.added == Added::merged) continue;
    const bool at_once = (add.op.verb == Verb::add || add.op.verb == Verb::add_many) &&
                         add.op.options.deadline != Deadline::latest;
    if (!at_once || add.added > Added::merged || !begin.clock.covers(add.end.clock)) continue;
    bool started = false;
    const auto serves = [&](const Event& run) {
      if (run.op.key != add.op.key) return false;
      started |= is_get(run.op.verb) && run.end.order > add.begin.order;
      return started && is_end(run.op.verb);
    };
    if (std::ranges::none_of(history, serves)) fail("a barrier passed a key that had not run");
  }
}

void Stage::reconcile(std::span<Run> runs) {
  const AsHost host;
  if (runs.empty() || runs.size() > ScriptOptions::kBatchSize) fail("a batch has the wrong size");
  for (Event* event : std::exchange(ending_[current], {})) event->end = stamp();
  for (const Run& run : runs) {
    record(on_key({Verb::get}, run.key), free_since_[current]).reasons = run.reasons;
  }
  count_probes(runs.size());
  step();
  free_since_[current] = stamp();
  free_since_[current].time = settled_time();
  for (Run& run : runs) {
    const auto key = static_cast<std::size_t>(run.key);
    if (!has_run_.test(key) && script.options.failing) run.end = Verb::retry;
    if (!has_run_.test(key) && script.options.down) run.end = Verb::unavailable;
    has_run_.set(key);
    count_end(run.end);
    const bool moves = script.options.moved && &run == &runs.back();
    (moves ? ending_elsewhere_ : ending_[current])
        .push_back(&record(on_key({run.end}, run.key), free_since_[current]));
  }
}

void Stage::on_dropped(int key, const ReferenceQueue::Info& info) {
  const AsHost host;
  if (closed) fail("a key was handed over after shutdown had returned");
  handed_over.push_back({key, info});
  step();
}

void Stage::rest() {
  ++last_stamp_.round;
  wait_for_rest();
  let_stores_settle();
  for (std::vector<Event*>& ends : ending_) {
    for (Event* event : std::exchange(ends, {})) event->end = stamp();
  }
  for (Event* event : std::exchange(ending_elsewhere_, {})) event->end = stamp();
  ++last_stamp_.round;
  if (script.has_outages && !probes_ && !destroyed && !frozen_thread() && stats().in_outage) {
    probes_ = 0;
  }
}

bool Stage::answer_descriptor() {
  if (!loop_is_readable()) return false;
  perform(main, {.verb = Verb::poll, .number = 1});
  return true;
}

std::optional<ReferenceQueue::Info> Stage::inspect(int key) {
  const Stamp begin = stamp();
  const auto info = as_guest([&] { return subject_->inspect(key); });
  record(on_key({Verb::inspect}, key), begin).info = info;
  return info;
}

Stats Stage::stats() const {
  return as_guest([&] { return subject_->stats(); });
}

bool Stage::release_latecomers() {
  wake(Wait::start, this);
  return !std::exchange(late_, true) && script.uses(Verb::later);
}

}  // namespace reconq::explore
