#include "history.hpp"

#include <algorithm>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "machine/report.hpp"

namespace reconq::explore {
namespace {

constexpr bool closes(Verb verb) { return verb == Verb::shutdown || verb == Verb::drain; }

struct State {
  ReferenceQueue model;
  VectorClock adds{};            // All that the callers of the adds so far had written.
  bool was_unavailable = false;  // Its last run said so.
};

/// The model has one key, and so cannot tell whether one that says unavailable `waits_alone`.
ReferenceQueue::Ending ending_of(const Op& op, bool waits_alone) {
  using End = ReferenceQueue::End;
  if (op.verb == Verb::done) return {End::keep};
  if (op.verb == Verb::finish) return {.kind = End::clear, .error = op.error};
  return {.kind = op.verb == Verb::retry ? End::retry : End::after,
          .delay = waits_alone ? ScriptOptions::kOutageBackoff : op.number,
          .keeps_failures = op.verb == Verb::unavailable,
          .error = op.error,
          .for_outage = op.verb == Verb::unavailable};
}

bool precedes(const Event& first, const Event& second, bool stale_loads) {
  if (first.end.order > second.begin.order) return false;
  return !stale_loads || first.end.round < second.begin.round ||
         second.begin.clock.covers(first.end.clock);
}

bool writes_error(const Op& op) {
  return op.error != 0 || op.verb == Verb::finish || op.verb == Verb::requeue;
}

/// An error is written before its key's state is, and read after it. So a reader may find that of
/// a writer that it overlaps. So it may if the writer overlapped another, or the voiding of its
/// run.
bool may_find_error(const std::vector<const Event*>& events, const Event& reader,
                    bool stale_loads) {
  const auto overlap = [&](const Event& one, const Event& other) {
    return &one != &other && !precedes(one, other, stale_loads) &&
           !precedes(other, one, stale_loads);
  };
  return std::ranges::any_of(events, [&](const Event* writer) {
    if (writer->op.verb == Verb::forget || writer->op.verb == Verb::cancel) {
      return reader.info->error == 0 && overlap(*writer, reader);
    }
    if (!writes_error(writer->op) || writer->op.error != reader.info->error) return false;
    const auto disturbs = [&](const Event* other) {
      const Op& op = other->op;
      return (writes_error(op) || op.options.supersede) && overlap(*writer, *other);
    };
    return overlap(*writer, reader) ||
           (precedes(*writer, reader, stale_loads) && std::ranges::any_of(events, disturbs));
  });
}

/// An add that finds a debounce past its limit may move its end from one past time to another.
bool same_info(const Event& event, std::optional<ReferenceQueue::Info> expected, bool any_error) {
  if (any_error && expected) expected->error = event.info->error;
  const auto overdue = [&](const auto& info) { return info && info->due <= event.end.time; };
  if (overdue(event.info) && overdue(expected)) expected->due = event.info->due;
  return event.info == expected;
}

/// What a race leaves open about one event.
struct Leeway {
  bool waits_alone = false;
  bool any_error = false;
};

/// Whether the model, which has the one key, gives the event's answer.
bool apply(State& state, const Event& event, Leeway leeway) {
  ReferenceQueue& model = state.model;
  const Op& op = event.op;
  const std::optional<ReferenceQueue::Info> info = model.inspect(0);
  if (is_add(op.verb)) {
    if (event.added == Added::full) return !info;
    state.adds.join(event.begin.clock);
    if (op.verb == Verb::restore) return event.added == model.restore(0, restored_by(op));
    return event.added == (op.verb == Verb::add_rate_limited
                               ? model.add_rate_limited(0, op.options)
                               : model.add_after(0, op.number, op.options));
  }
  if (is_get(op.verb)) {
    if (!info || info->state != KeyPhase::ready) return false;
    model.start(0);
    if (event.reasons != model.run_reasons(0)) return false;
    return !event.end.explored || event.end.clock.covers(state.adds);
  }
  if (is_end(op.verb)) state.was_unavailable = op.verb == Verb::unavailable;
  if (is_end(op.verb)) model.finish(0, ending_of(op, leeway.waits_alone));
  if (op.verb == Verb::retry_all && !model.closed()) model.retry_all();
  if (op.verb == Verb::forget) model.forget(0);
  if (closes(op.verb)) model.shutdown();
  if (op.verb == Verb::cancel) return event.was_live == model.cancel(0);
  if (op.verb == Verb::failures) return event.failures == model.failures(0);
  if (op.verb == Verb::inspect) return same_info(event, info, leeway.any_error);
  if (op.verb == Verb::serve) return model.closed() && (!info || info->state != KeyPhase::ready);
  if (op.verb == Verb::sweep) return !info || info->state != KeyPhase::ready;
  if (op.verb == Verb::wait_settled) return !info || info->state > KeyPhase::ready;
  return op.verb != Verb::wait_idle || !model.busy(0);
}

class Search {
 public:
  Search(std::vector<const Event*> events, bool stale_loads)
      : left_(std::move(events)), stale_loads_(stale_loads) {
    std::ranges::sort(left_, {}, [](const Event* event) { return event->end.order; });
    for (const Event* event : left_) {
      if (closes(event->op.verb)) closing_from_ = std::min(closing_from_, event->begin.order);
      if (event->info && may_find_error(left_, *event, stale_loads)) any_error_.push_back(event);
    }
  }

  // NOLINTNEXTLINE(misc-no-recursion): as deep as the key has events.
  bool completes(const State& state) {
    if (left_.empty()) return true;
    for (std::size_t i = 0; i < left_.size(); ++i) {
      const Event* event = left_[i];
      const auto at = static_cast<std::ptrdiff_t>(i);
      if (std::any_of(left_.begin(), left_.begin() + at,
                      [&](const Event* other) { return precedes(*other, *event, stale_loads_); })) {
        continue;
      }
      left_.erase(left_.begin() + at);
      const bool any_error = std::ranges::count(any_error_, event) != 0;
      if (completes_after(state, *event, {.any_error = any_error})) return true;
      if (event->op.verb == Verb::unavailable && state.was_unavailable &&
          completes_after(state, *event, {.waits_alone = true})) {
        return true;
      }
      left_.insert(left_.begin() + at, event);
    }
    // A debounce fires apart from a delay that ends at the same time, so it names no deadline.
    const auto [delay, debounce] = state.model.timers(0);
    for (const auto& [due, deadline] : {std::pair(delay, delay), std::pair(debounce, Millis{-1})}) {
      if (due > left_.front()->end.time) continue;
      State next = state;
      next.model.fire(0, deadline);
      if (completes(next)) return true;
    }
    return false;
  }

 private:
  // NOLINTNEXTLINE(misc-no-recursion)
  bool completes_after(const State& state, const Event& event, Leeway leeway) {
    const Verb verb = event.op.verb;
    const bool closed = state.model.closed();
    const bool reads_clock = is_add(verb) || sets_timer(verb);
    const bool may_see_closed =
        (is_end(verb) || verb == Verb::retry_all) && !closed && closing_from_ < event.end.order;
    for (Millis now = reads_clock ? event.begin.time : event.end.time; now <= event.end.time;
         ++now) {
      for (int sees_closed = 0; sees_closed <= (may_see_closed ? 1 : 0); ++sees_closed) {
        State next = state;
        next.model.assume(now, closed || sees_closed != 0);
        if (!apply(next, event, leeway)) continue;
        next.model.assume(now, closed || closes(verb));
        if (completes(next)) return true;
      }
    }
    return false;
  }

  std::vector<const Event*> left_;  // By their ends.
  std::vector<const Event*> any_error_;
  bool stale_loads_;
  std::uint64_t closing_from_ = UINT64_MAX;
};

std::string describe(const Event& event) {
  constexpr std::array kAdded{"queued", "merged", "full", "closed"};
  constexpr std::array kPhases{"running",     "ready",   "debouncing",
                               "backing off", "delayed", "failed"};
  std::ostringstream text;
  text << "\n  " << event.begin.order << " to " << event.end.order << ", " << event.begin.time
       << " to " << event.end.time << " ms: T" << event.thread << ' ' << name_of(event.op.verb);
  if (is_add(event.op.verb)) text << " = " << kAdded.at(static_cast<std::size_t>(event.added));
  if (is_get(event.op.verb)) text << " = reasons " << event.reasons;
  if (event.op.verb == Verb::cancel) text << " = " << std::boolalpha << event.was_live;
  if (event.op.verb == Verb::failures) text << " = " << event.failures;
  if (const auto& info = event.info) {
    text << " = " << kPhases.at(static_cast<std::size_t>(info->state))
         << (info->run_again ? ", owed" : "") << ", failures " << info->failures << ", priority "
         << static_cast<int>(info->priority) << ", tenant " << info->tenant << ", reasons "
         << info->reasons << ", error " << info->error;
    if (info->due != ReferenceQueue::kNever) text << ", due " << info->due;
  }
  return text.str();
}

bool shutdown_began(const History& history, const Event& before) {
  return std::ranges::any_of(history, [&](const Event& other) {
    return closes(other.op.verb) && other.begin.order < before.end.order;
  });
}

// A refused add reads only the phase, so it is checked apart from its key.
void check_refusal(const History& history, const Event& refused) {
  if (!shutdown_began(history, refused)) fail("an add was refused before any shutdown");
  for (const Event& other : history) {
    if (is_add(other.op.verb) && other.added != Added::closed &&
        other.begin.order > refused.end.order) {
      fail("an add was accepted after another was refused");
    }
  }
}

// Whether the end of a run may have made the key ready, and not yet pushed it.
bool ends_during(const History& history, const Event& empty_get, int key) {
  return std::ranges::any_of(history, [&](const Event& other) {
    return other.op.key == key && is_end(other.op.verb) &&
           other.end.order > empty_get.begin.order && other.begin.order < empty_get.end.order;
  });
}

// Whether a try_get that found nothing may have passed over this key while it was ready: a limit
// held it back, or some call or timer had yet to push it.
bool may_pass_over(const Script& script, const History& history, const Event& empty_get, int key,
                   bool stale_loads) {
  const ScriptOptions& options = script.options;
  if (options.cap() != 0 || options.rate || options.debounce || script.has_outages) return true;
  return std::ranges::any_of(history, [&](const Event& other) {
    const Verb verb = other.op.verb;
    if (!other.op.names(key) || other.begin.order > empty_get.end.order) return false;
    return sets_timer(verb) ||
           ((is_add(verb) || is_end(verb)) && !precedes(other, empty_get, stale_loads));
  });
}

}  // namespace

void check_linearizable(const Script& script, const History& history, bool stale_loads) {
  const auto refused = [](const Event& event) { return event.added == Added::closed; };
  for (const Event& event : history) {
    if (refused(event)) check_refusal(history, event);
    if (event.op.verb == Verb::serve && !shutdown_began(history, event))
      fail("a get gave up for no reason");
  }

  const ScriptOptions& options = script.options;
  const State first{ReferenceQueue({.keys = 1,
                                    .run_clears_delay = options.clear,
                                    .waits_for_backoff = options.wait,
                                    .quiet = options.debounce ? ScriptOptions::kQuiet : 0,
                                    .max_wait = ScriptOptions::kMaxWait,
                                    .order = {.tenants = 2}})};
  const bool starves = script.uses(Verb::starve);
  for (const int key : script.keys) {
    std::vector<const Event*> events;
    for (const Event& event : history) {
      if (event.op.verb == Verb::serve && ends_during(history, event, key)) continue;
      if (event.op.verb == Verb::sweep &&
          (starves || may_pass_over(script, history, event, key, stale_loads))) {
        continue;
      }
      if (!refused(event) && (event.op.keys == 0 || event.op.key == key)) events.push_back(&event);
    }
    if (Search(events, stale_loads).completes(first)) continue;
    std::string text = "the history of key " + std::to_string(key) + " is not linearizable:";
    for (const Event* event : events) text += describe(*event);
    fail(text);
  }
}

}  // namespace reconq::explore
