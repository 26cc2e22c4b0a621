#include "coverage.hpp"

#include <array>

#include <reconq/stats.hpp>

namespace reconq::stress {

enum class Coverage::Case : std::uint8_t {
  exponential,
  fast_slow,
  bucket,
  client_go_default,
  few_keys,
  long_backlog,
  add_during_run,
  several_claims,
  earlier_delay,
  later_delay,
  zero_delay,
  negative_delay,
  many_failures,
  add_after_shutdown,
  get_after_shutdown,
  closed,
};

namespace {

/// In the order of Case.
constexpr auto kCaseNames = std::to_array<std::string_view>(
    {"limiter exponential", "limiter fastslow", "limiter bucket", "limiter default",
     "a trace of three keys or fewer", "10,000 ready keys", "an add during a run",
     "several claims at once", "a second, earlier delay", "a second, later delay", "a zero delay",
     "a negative delay", "more failures than reconq counts", "an add after shutdown",
     "a key handed out after shutdown", "a get that finds the queue closed"});

}  // namespace

void Coverage::begin_trace(std::string_view limiter_line) {
  trace_ = {};
  for (const Case which :
       {Case::exponential, Case::fast_slow, Case::bucket, Case::client_go_default}) {
    reach(which, limiter_line.starts_with(kCaseNames[static_cast<std::size_t>(which)]));
  }
}

void Coverage::note(const test::TraceStep& step) {
  using Kind = test::TraceStep::Kind;
  Key& key = trace_.keys[step.key];
  switch (step.kind) {
    case Kind::add:
      reach(trace_.closed ? Case::add_after_shutdown : Case::add_during_run,
            trace_.closed || key.running);
      break;
    case Kind::after:
      if (!trace_.closed) note_delay(key, step.value);
      break;
    case Kind::get:
      key.running = true;
      reach(Case::several_claims, ++trace_.claims > 2);
      reach(Case::get_after_shutdown, trace_.closed);
      break;
    case Kind::get_closed:
      reach(Case::closed);
      break;
    case Kind::done:
      key.running = false;
      --trace_.claims;
      break;
    case Kind::len:
      reach(Case::long_backlog, step.value >= 10'000);
      break;
    case Kind::requeues:
      reach(Case::many_failures, step.value > max_failures);
      break;
    case Kind::advance:
      trace_.now += step.value;
      break;
    case Kind::shutdown:
      trace_.closed = true;
      reach(Case::few_keys, trace_.keys.size() <= 3);
      break;
    case Kind::none:
    case Kind::limited:
    case Kind::forget:
      break;
  }
}

void Coverage::note_delay(Key& key, std::int64_t delay) {
  if (delay <= 0) {
    reach(delay == 0 ? Case::zero_delay : Case::negative_delay);
    return;
  }
  const std::int64_t due = trace_.now + delay;
  const bool pending = key.due > trace_.now;
  reach(Case::earlier_delay, pending && due < key.due);
  reach(Case::later_delay, pending && due > key.due);
  if (!pending || due < key.due) key.due = due;
}

void Coverage::reach(Case which, bool reached) {
  if (reached) reached_ |= 1U << static_cast<unsigned>(which);
}

std::string Coverage::missing() const {
  static_assert(kCaseNames.size() == static_cast<std::size_t>(Case::closed) + 1);
  std::string names;
  for (std::size_t which = 0; which < kCaseNames.size(); ++which) {
    if (((reached_ >> which) & 1U) != 0) continue;
    if (!names.empty()) names += "; ";
    names += kCaseNames[which];
  }
  return names;
}

}  // namespace reconq::stress
