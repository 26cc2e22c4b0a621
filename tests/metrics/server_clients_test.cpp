// Clients that are idle, slow, many or gone harm neither the servers nor the program.
#include <pthread.h>
#include <sys/resource.h>

#include <chrono>
#include <csignal>
#include <cstddef>
#include <deque>
#include <string>
#include <vector>

#include "metrics/http.hpp"
#include "metrics/http_server.hpp"
#include "metrics/scrape.hpp"
#include "support/captured_log.hpp"

namespace reconq::test {
namespace {

constexpr std::size_t kMaxConnections = detail::HttpServer::kMaxConnections;

struct ServerClients : testing::Test {
  ServerClients() { metrics.add(std::string(5'000, 'q'), queue); }  // Too long for the buffers.

  void expect_answers() const {
    EXPECT_EQ(status_in(http_get(health.port(), "/healthz")), 200);
    EXPECT_EQ(Scrape(body_in(http_get(metrics_port, "/metrics"))).after("workqueue_depth").size(),
              1U);
  }

  const CapturedLog log;
  const Queue<int> queue{{.measure_times = true}};
  Metrics metrics;
  const int metrics_port = metrics.serve({.port = 0});
  const HealthServer health{{.port = 0}};
};

TEST_F(ServerClients, ThatAreIdleOrSlowToAskDelayNoOther) {
  std::deque<HttpConnection> idle;
  std::deque<HttpConnection> slow;
  for (const int port : {health.port(), metrics_port}) {
    for (int n = 0; n < 50; ++n) {
      idle.emplace_back(port);
      slow.emplace_back(port).send("GET /healthz HTT");
    }
  }
  expect_answers();
  slow.front().send("P/1.0\r\n\r\n");
  EXPECT_EQ(status_in(slow.front().reply()), 200);
}

TEST_F(ServerClients, ThatAreSlowToReadDelayNoOther) {
  std::deque<HttpConnection> slow;
  for (int n = 0; n < 8; ++n) slow.emplace_back(metrics_port).ask_for("/metrics");
  for (const HttpConnection& connection : slow) ASSERT_TRUE(connection.is_answered());
  expect_answers();
  EXPECT_EQ(Scrape(body_in(slow.front().reply())).after("process_max_fds").size(), 1U);
}

TEST_F(ServerClients, PastTheLimitCloseTheOldest) {
  constexpr std::size_t kExcess = 200;
  std::deque<HttpConnection> idle;
  for (std::size_t n = 0; n < kMaxConnections + kExcess - 1; ++n) idle.emplace_back(health.port());
  expect_answers();
  for (std::size_t n = 0; n < kExcess; ++n) ASSERT_EQ(idle[n].reply(), "");
  idle[kExcess].ask_for("/healthz");
  EXPECT_EQ(status_in(idle[kExcess].reply()), 200);

  const std::vector<LogRecord> records = log.records();
  ASSERT_EQ(records.size(), kExcess);
  EXPECT_EQ(records[0].source, "health server");
  EXPECT_NE(records[0].message.find("too many connections"), std::string::npos);
}

TEST_F(ServerClients, PastTheLimitCutOffAStalledScrape) {
  const HttpConnection stalled(metrics_port);
  stalled.ask_for("/metrics");
  ASSERT_TRUE(stalled.is_answered());
  std::deque<HttpConnection> idle;
  for (std::size_t n = 0; n < kMaxConnections; ++n) idle.emplace_back(metrics_port);
  expect_answers();
  EXPECT_EQ(stalled.reply().find("process_max_fds"), std::string::npos);
}

TEST_F(ServerClients, ThatSendNonsenseAreRefusedAndLogged) {
  const HttpConnection endless(health.port());
  endless.send("GET /healthz HTTP/1.0\r\nLong: " + std::string(40'000, 'x'));
  EXPECT_EQ(status_in(endless.reply()), 431);
  const std::vector<LogRecord> records = log.await(1);
  ASSERT_FALSE(records.empty());
  EXPECT_EQ(records[0].source, "health server");
  EXPECT_FALSE(records[0].message.ends_with('\n'));
  expect_answers();
}

TEST_F(ServerClients, WaitWithNoSpinWhileTheProgramHasNoDescriptorLeft) {
  if (RECONQ_SANITIZED != 0) GTEST_SKIP() << "the sanitizers need descriptors of their own";
  rlimit usual{};
  ASSERT_EQ(getrlimit(RLIMIT_NOFILE, &usual), 0);
  const int lowest_free = ::dup(STDERR_FILENO);
  ::close(lowest_free);
  const rlimit one_left{static_cast<rlim_t>(lowest_free) + 1, usual.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &one_left), 0);
  const auto began = std::chrono::steady_clock::now();
  const HttpConnection probe(health.port());
  probe.ask_for("/healthz");
  const std::vector<LogRecord> records = log.await(3);  // Each accept logs one or two.
  EXPECT_GE(std::chrono::steady_clock::now() - began, 100ms);
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &usual), 0);

  EXPECT_EQ(status_in(probe.reply()), 200);
  ASSERT_FALSE(records.empty());
  EXPECT_TRUE(records[0].message.ends_with("open files")) << records[0].message;
}

TEST(Servers, LogNothingForProbesOrAStopWithClientsConnected) {
  const CapturedLog log;
  std::deque<HttpConnection> open;
  {
    const HealthServer health({.port = 0});
    // A TCP probe connects and leaves, in either way.
    static_cast<void>(HttpConnection(health.port()));
    HttpConnection(health.port()).reset_on_close();
    open.emplace_back(health.port());
    open.emplace_back(health.port()).send("GET /hea");
    for (std::size_t n = 0; n < 2 * kMaxConnections; ++n) {
      ASSERT_EQ(status_in(http_get(health.port(), "/readyz")), 503);
    }
  }
  for (const HttpConnection& connection : open) EXPECT_EQ(connection.reply(), "");
  for (const LogRecord& record : log.records()) ADD_FAILURE() << record.message;
}

/// Each signal's handler, and whether this thread blocks it.
std::vector<std::pair<sighandler_t, bool>> signal_settings() {
  sigset_t blocked{};
  pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
  std::vector<std::pair<sighandler_t, bool>> settings;
  for (int signal = 1; signal < NSIG; ++signal) {
    struct sigaction action{};
    sigaction(signal, nullptr, &action);
    settings.emplace_back(action.sa_handler, sigismember(&blocked, signal) == 1);
  }
  return settings;
}

TEST(Servers, LeaveSignalsAloneAndSurviveClientsThatHangUp) {
  const CapturedLog log;
  const sighandler_t inherited = std::signal(SIGPIPE, SIG_DFL);
  const auto before = signal_settings();
  {
    const Queue<int> queue({.measure_times = true});
    Metrics metrics;
    metrics.add(std::string(5'000, 'q'), queue);
    const int port = metrics.serve({.port = 0});
    const HealthServer health({.port = 0});
    for (int client = 0; client < 10; ++client) {
      const HttpConnection connection(port);
      connection.ask_for("/metrics");
      ASSERT_TRUE(client % 2 == 0 || connection.is_answered());
    }
    EXPECT_EQ(status_in(http_get(port, "/metrics")), 200);
    EXPECT_EQ(signal_settings(), before);
  }
  EXPECT_EQ(signal_settings(), before);
  static_cast<void>(std::signal(SIGPIPE, inherited));
}

}  // namespace
}  // namespace reconq::test
