// When a plugin runs, by a manual clock. Each run ends when the test gives its outcome.
#include "kube/config/plugin_cache.hpp"

#include <atomic>
#include <deque>

#include "kube/client_support.hpp"
#include "support/captured_log.hpp"

namespace reconq::test {
namespace {

class KubePluginCache : public testing::Test {
 protected:
  using Credential = detail::kube::Credential;

  /// Ends a run, now or when it starts. With no token, it fails.
  void give(const std::string& token, std::int64_t expiry = 0) {
    const std::lock_guard lock(mutex_);
    outcomes_.push_back({.token = token, .expiry = expiry});
    given_.notify_all();
  }

  /// The token, or the kind of error.
  std::string token_within(std::chrono::nanoseconds timeout = 30s) {
    try {
      return cache
          .get({.during = "GET /",
                .stop = {},
                .at = detail::kube::RequestDeadline::after(timeout.count())})
          ->token;
    } catch (const kube::Error& error) {
      return cause_of(error);
    }
  }

 private:
  Credential run(const std::stop_token& stop) {
    ++runs;
    std::unique_lock lock(mutex_);
    if (!given_.wait(lock, stop, [this] { return !outcomes_.empty(); })) {
      throw std::runtime_error("stopped");
    }
    Credential login = outcomes_.front();
    outcomes_.pop_front();
    if (login.token.empty()) throw std::runtime_error("the plugin broke");
    return login;
  }

  std::mutex mutex_;
  std::condition_variable_any given_;
  std::deque<Credential> outcomes_;

 protected:
  const CapturedLog log;
  std::atomic<int> runs{0};
  std::atomic<std::int64_t> now{1000};
  detail::kube::PluginCache cache{[this](const std::stop_token& stop) { return run(stop); },
                                  [this] { return now.load(); }};
};

TEST_F(KubePluginCache, RenewsAheadOfExpiryAndNoRequestWaits) {
  give("one", 1100);
  EXPECT_EQ(token_within(), "one");
  now = 1051;
  EXPECT_EQ(token_within(), "one");
  ASSERT_TRUE(comes_true([&] { return runs == 2; }));
  now = 1099;
  EXPECT_EQ(token_within(), "one");
  give("two", 1200);
  EXPECT_TRUE(comes_true([&] { return token_within() == "two"; }));
  now = 1100;
  EXPECT_EQ(token_within(), "two");
  EXPECT_EQ(runs, 2);
  EXPECT_TRUE(log.records().empty());
}

TEST_F(KubePluginCache, AFailedRenewalIsLoggedAndTriedAgainHalfwayToTheExpiry) {
  give("one", 1128);
  EXPECT_EQ(token_within(), "one");
  std::size_t failures = 0;
  for (const std::int64_t due : {1065, 1097, 1113, 1121, 1125, 1127}) {
    give("");
    for (; now < due; ++now) EXPECT_EQ(token_within(), "one");
    EXPECT_EQ(log.records().size(), failures);
    EXPECT_EQ(token_within(), "one");
    ++failures;
    ASSERT_EQ(log.await(failures).size(), failures) << due;
  }
  EXPECT_EQ(runs, 7);
  EXPECT_EQ(log.records().back().message, "the plugin broke");
  now = 1128;
  EXPECT_EQ(token_within(1ms), "Timeout");  // And not the expired token.
}

TEST_F(KubePluginCache, AFailureThatOutlastsItsRequestIsLogged) {
  EXPECT_EQ(token_within(1ms), "Timeout");
  give("");
  const std::vector<LogRecord> records = log.await(1);
  ASSERT_EQ(records.size(), 1U);
  EXPECT_EQ(records[0].source + ": " + records[0].message, "kube client: the plugin broke");
}

}  // namespace
}  // namespace reconq::test
