#include "support/trace_player.hpp"

#include <algorithm>
#include <charconv>
#include <chrono>
#include <initializer_list>
#include <optional>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <unordered_map>
#include <utility>
#include <vector>

#include <reconq/manual_clock.hpp>
#include <reconq/queue.hpp>

namespace reconq::test {
namespace {

using Kind = TraceStep::Kind;
using Words = std::vector<std::string_view>;
using std::chrono::milliseconds;

void split(std::string_view line, Words& words) {
  constexpr std::string_view kSpace = " \t\r";
  words.clear();
  line = line.substr(0, line.find('#'));
  for (std::size_t start = line.find_first_not_of(kSpace); start != std::string_view::npos;
       start = line.find_first_not_of(kSpace)) {
    line.remove_prefix(start);
    words.push_back(line.substr(0, line.find_first_of(kSpace)));
    line.remove_prefix(words.back().size());
  }
}

template <class Number = std::int64_t>
Number number(std::string_view word) {
  Number value = 0;
  const char* const end = word.data() + word.size();
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): `end` bounds it.
  const auto parsed = std::from_chars(word.data(), end, value);
  if (parsed.ec != std::errc() || parsed.ptr != end) throw std::runtime_error("not a number");
  return value;
}

/// Whether `words` has the shape of `pattern`, in which _ stands for any word.
bool is(const Words& words, std::initializer_list<std::string_view> pattern) {
  return std::ranges::equal(words, pattern, [](std::string_view word, std::string_view wanted) {
    return wanted == "_" || word == wanted;
  });
}

Backoff parse_limiter(const Words& w) {
  const auto millis = [&](std::size_t at) { return milliseconds(number(w[at])); };
  if (is(w, {"limiter", "exponential", "_", "_"})) {
    return Backoff::exponential(millis(2), millis(3));
  }
  if (is(w, {"limiter", "fastslow", "_", "_", "_"})) {
    return Backoff::fast_slow(millis(2), millis(3), number<int>(w[4]));
  }
  if (is(w, {"limiter", "bucket", "_", "_"})) {
    return Backoff::token_bucket(number<int>(w[2]), number<int>(w[3]));
  }
  if (is(w, {"limiter", "default"})) return Backoff::client_go_default();
  throw std::runtime_error("unknown limiter");
}

class KeyNames {
 public:
  std::size_t number_of(std::string_view name) {
    const auto [entry, is_new] = numbers_.try_emplace(std::string(name), names_.size());
    if (is_new) names_.push_back(entry->first);
    return entry->second;
  }

  [[nodiscard]] std::string_view name_of(std::size_t key) const {
    return key < names_.size() ? names_[key] : "a key that was never added";
  }

 private:
  std::unordered_map<std::string, std::size_t> numbers_;
  std::vector<std::string_view> names_;
};

TraceStep parse_step(const Words& w, KeyNames& names) {
  const auto key = [&](std::size_t at) { return names.number_of(w[at]); };
  if (is(w, {"add", "_"})) return {Kind::add, key(1)};
  if (is(w, {"after", "_", "_"})) return {Kind::after, key(1), number(w[2])};
  if (is(w, {"limited", "_"})) return {Kind::limited, key(1)};
  if (is(w, {"forget", "_"})) return {Kind::forget, key(1)};
  if (is(w, {"get", "=", "closed"})) return {Kind::get_closed};
  if (is(w, {"get", "=", "_"})) return {Kind::get, key(2)};
  if (is(w, {"done", "_"})) return {Kind::done, key(1)};
  if (is(w, {"len", "=", "_"})) return {Kind::len, 0, number(w[2])};
  if (is(w, {"requeues", "_", "=", "_"})) return {Kind::requeues, key(1), number(w[3])};
  if (is(w, {"advance", "_"})) return {Kind::advance, 0, number(w[1])};
  if (is(w, {"shutdown"})) return {Kind::shutdown};
  throw std::runtime_error("unknown line");
}

template <class Key>
class Subject {
 public:
  Subject(const Words& limiter, const KeyNames& names)
      : names_(names),
        queue_({.backoff = parse_limiter(limiter),
                .clock = &clock_,
                .forget_after = std::chrono::hours::max()}),
        counts_failures_(limiter[1] != "bucket") {}

  void play(const TraceStep& step) {
    switch (step.kind) {
      case Kind::none:
        break;
      case Kind::add:
        queue_.add(key(step));
        break;
      case Kind::after:
        queue_.add_after(key(step), milliseconds(step.value));
        break;
      case Kind::limited:
        queue_.add_rate_limited(key(step));
        break;
      case Kind::forget:
        queue_.forget(key(step));
        break;
      case Kind::get:
      case Kind::get_closed:
        get(step);
        break;
      case Kind::done:
        done(step);
        break;
      case Kind::len:
        expect(queue_.size(), step.value);
        break;
      case Kind::requeues:
        if (!counts_failures_ || closed_) break;
        expect(queue_.failures(key(step)), std::min<std::int64_t>(step.value, max_failures));
        break;
      case Kind::advance:
        clock_.advance(milliseconds(step.value));
        break;
      case Kind::shutdown:
        queue_.shutdown();
        closed_ = true;
        break;
    }
  }

 private:
  static constexpr bool kStrings = std::is_same_v<Key, std::string>;

  [[noreturn]] static void differ(std::string_view actual) {
    throw std::runtime_error("got " + std::string(actual) +
                             (kStrings ? " with string keys" : " with integer keys"));
  }

  static void expect(std::size_t actual, std::int64_t recorded) {
    if (std::cmp_not_equal(actual, recorded)) differ(std::to_string(actual));
  }

  [[nodiscard]] auto key(const TraceStep& step) const {
    if constexpr (kStrings) {
      return names_.name_of(step.key);
    } else {
      return step.key;
    }
  }

  void get(const TraceStep& step) {
    // An open queue would block for ever on a key that it had lost.
    std::optional<Claim<Key>> claim = closed_ ? queue_.get() : queue_.get_for(milliseconds(0));
    if (!claim) {
      if (!closed_ || step.kind != Kind::get_closed) differ(closed_ ? "closed" : "nothing");
      return;
    }
    if (step.kind == Kind::get_closed || claim->key() != key(step)) {
      if constexpr (kStrings) {
        differ(claim->key());
      } else {
        differ(names_.name_of(claim->key()));
      }
    }
    if (!claims_.emplace(step.key, std::move(*claim)).second) differ("a key that is running");
  }

  void done(const TraceStep& step) {
    auto held = claims_.extract(step.key);
    if (held.empty()) throw std::runtime_error("the key is not running");
    held.mapped().done();
  }

  const KeyNames& names_;
  ManualClock clock_;
  Queue<Key> queue_;
  std::unordered_map<std::size_t, Claim<Key>> claims_;
  bool counts_failures_;
  bool closed_ = false;
};

}  // namespace

struct TracePlayer::State {
  Words words;
  KeyNames names;
  std::optional<Subject<std::string>> strings;
  std::optional<Subject<std::size_t>> integers;
};

TracePlayer::TracePlayer() : state_(std::make_unique<State>()) {}

TracePlayer::~TracePlayer() = default;

TraceStep TracePlayer::play(std::string_view line) {
  auto& [words, names, strings, integers] = *state_;
  split(line, words);
  if (words.empty()) return {};
  if (!integers) {
    strings.emplace(words, names);
    integers.emplace(words, names);
    return {};
  }
  const TraceStep step = parse_step(words, names);
  strings->play(step);
  integers->play(step);
  return step;
}

}  // namespace reconq::test
