// Result::because and KeyInfo::last_error.
#include <array>
#include <atomic>
#include <cstddef>
#include <string>
#include <thread>
#include <type_traits>

#include "support/backlog.hpp"

namespace reconq::test {
namespace {

constexpr Result kConstantResult =
    Result::unavailable().not_before(1s).with_jitter(0.5).with_priority(Priority::high);
constexpr std::array kConstantResults{Result::done().keeping_failures(), kConstantResult};
static_assert([] {
  Result result = kConstantResults[0];
  result = Result::after(1s);
  return detail::ResultAccess::outcome(result).succeeds();
}());
static_assert(std::is_nothrow_copy_constructible_v<Result>);

class LastError : public UnderPolicy {
 protected:
  Claim<int> next() { return take_in_time(queue_, clock_); }

  void fail_with(std::string_view error) {
    queue_.add(0, labels(0));
    next().finish(Result::retry().because(error));
  }

  /// What is left of the error "old" after a run that ends with `result`. The key stays live.
  std::string error_after(const Result& result) {
    queue_.cancel(0);
    fail_with("old");
    Claim<int> claim = next();
    EXPECT_EQ(error(), "old");
    queue_.add_after(0, 1h);
    claim.finish(result);
    return error();
  }

  [[nodiscard]] std::string error() const { return info(queue_, 0).last_error; }

  Queue<int> queue_{options()};
};

INSTANTIATE_TEST_SUITE_P(, LastError, every_policy(), testing::PrintToStringParamName());

TEST_P(LastError, BecauseReplacesItOnAnyResult) {
  for (const Result& result : {Result::retry(), Result::unavailable(), Result::give_up(),
                               Result::done(), Result::after(0s), Result::after(1s)}) {
    EXPECT_EQ(error_after(result.because("new")), "new");
  }
}

TEST_P(LastError, ASuccessClearsIt) {
  EXPECT_EQ(error_after(Result::done()), "");
  EXPECT_EQ(error_after(Result::after(0s)), "");
  EXPECT_EQ(error_after(Result::after(1s).because("")), "");
}

TEST_P(LastError, AnyOtherResultKeepsIt) {
  for (const Result& result :
       {Result::retry(), Result::retry().because(""), kConstantResult, Result::give_up(),
        Result::done().keeping_failures(), Result::after(1s).keeping_failures()}) {
    EXPECT_EQ(error_after(result), "old");
  }
}

TEST_P(LastError, AddsAndClaimDoneKeepIt) {
  fail_with("old");
  queue_.add(0, kHigh);
  queue_.add_rate_limited(0);
  queue_.retry_all();
  next().done();
  EXPECT_EQ(error(), "old");
}

TEST_P(LastError, ForgetAndCancelClearIt) {
  fail_with("old");
  queue_.forget(0);
  EXPECT_EQ(error(), "");
  next().finish(Result::retry());
  EXPECT_EQ(error(), "") << "a failure with no text brought the old one back";

  fail_with("old");
  queue_.cancel(0);
  fail_with("");
  EXPECT_EQ(error(), "");
}

TEST_P(LastError, ItDoesNotOutliveItsKey) {
  for (const Result& result : {Result::give_up(), Result::done()}) {
    queue_.add(0, labels(0));
    next().finish(result.because("gone"));
    EXPECT_EQ(gauges(queue_), Gauges{});
    fail_with("");
    EXPECT_EQ(error(), "");
    queue_.cancel(0);
  }
}

TEST_P(LastError, ItExpiresWithTheFailureCount) {
  fail_with("old");
  next().finish(Result::done().keeping_failures());
  EXPECT_EQ(info(queue_, 0).state, KeyPhase::failed);
  EXPECT_EQ(error(), "old");
  clock_.advance(1h);
  queue_.add(0, labels(0));
  EXPECT_EQ(error(), "");
}

TEST_P(LastError, ASupersededOrCancelledRunChangesNothing) {
  fail_with("old");
  for (const Result& result : {Result::done(), Result::retry().because("ignored")}) {
    Claim<int> claim = next();
    queue_.add(0, kSupersede);
    claim.finish(result);
    EXPECT_EQ(error(), "old");
  }
  Claim<int> claim = next();
  queue_.cancel(0);
  queue_.add(0);
  claim.finish(Result::retry().because("ignored"));
  EXPECT_EQ(error(), "");
}

/// The last error of a key that has failed with `result`.
std::string error_kept_from(const Result& result) {
  ManualClock clock;
  Queue<int> queue({.clock = &clock});
  queue.add(1);
  take(queue).finish(result);
  return info(queue, 1).last_error;
}

TEST(ErrorText, ItIsCopiedAndSurvivesOtherRefinements) {
  std::string text = "a text that is too long to be stored inside the string";
  const std::string original = text;
  const Result result = Result::retry().because("first").because(text);
  text.assign(text.size(), 'x');
  EXPECT_EQ(error_kept_from(result.not_before(1s).with_jitter(0.1).with_priority(Priority::low)),
            original);
  EXPECT_EQ(error_kept_from(result), original);
}

TEST(ErrorText, AnyBytesOfAnyLengthAreKeptUpToTheBound) {
  std::string text;
  for (std::size_t size = 0; size <= max_error_size + 2; ++size) {
    EXPECT_EQ(error_kept_from(Result::retry().because(text)), text.substr(0, max_error_size));
    text += static_cast<char>(size % 128);
  }
}

TEST(ErrorText, ItIsNotCutInsideACharacter) {
  for (const std::string character : {"\xC3\xA9", "\xE2\x82\xAC", "\xF0\x9F\x94\xA5"}) {
    for (std::size_t room = 0; room <= character.size(); ++room) {
      const std::string start(max_error_size - room, 'a');
      EXPECT_EQ(error_kept_from(Result::retry().because(start + character + "more")),
                room == character.size() ? start + character : start);
    }
  }
  const std::string not_utf8(1000, '\x80');
  EXPECT_EQ(error_kept_from(Result::retry().because(not_utf8)).size(), max_error_size - 3);
}

TEST(ErrorText, KeysThatShareOneLoseItSeparately) {
  ManualClock clock;
  Queue<int> queue({.backoff = Backoff::exponential(1h, 1h), .clock = &clock});
  queue.add_many(keys_from(0, 100));
  for (Claim<int>& claim : hold_all(queue)) claim.finish(Result::retry().because("shared"));
  for (int key = 1; key < 100; ++key) key % 2 == 0 ? queue.forget(key) : void(queue.cancel(key));
  for (int second = 0; second < 5; ++second) clock.advance(1s);
  EXPECT_EQ(info(queue, 0).last_error, "shared");
  EXPECT_EQ(info(queue, 2).last_error, "");
}

TEST(ErrorText, ReadersSeeOnlyWholeTextsOfTheRightKeyWhileTheyChange) {
  constexpr int kKeys = 8;
  ManualClock clock;
  Queue<int> queue({.backoff = Backoff::fast_slow(0s, 0s, 0), .clock = &clock});
  const auto text_for = [](int key, int size) {
    return std::string(static_cast<std::size_t>(size), static_cast<char>('a' + key));
  };
  const auto check = [&](int key, const KeyInfo& found) {
    EXPECT_EQ(found.last_error, text_for(key, static_cast<int>(found.last_error.size())));
  };
  std::atomic<int> writers{2};
  const auto write = [&] {
    for (int run = 0; run < rounds(20'000, 2'000); ++run) {
      queue.add(run % kKeys);
      std::optional<Claim<int>> claim = queue.try_get();
      if (!claim) continue;
      const Result result = run % 5 == 0 ? Result::done() : Result::retry();
      claim->finish(result.because(text_for(claim->key(), run % 250)));
    }
    --writers;
  };
  const std::jthread first(write);
  const std::jthread second(write);
  for (int pass = 0; writers > 0; ++pass) {
    queue.for_each(check);
    if (const auto found = queue.inspect(pass % kKeys)) check(pass % kKeys, *found);
    pass % 2 == 0 ? queue.forget(pass % 7) : void(queue.cancel(pass % 7));
    clock.advance(100ms);
  }
}

}  // namespace
}  // namespace reconq::test
