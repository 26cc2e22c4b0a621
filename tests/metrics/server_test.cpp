// Scrapes over HTTP, from a server of the test's own on loopback.
#include <arpa/inet.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

#include <reconq/dispatcher.hpp>

#include "metrics/scrape.hpp"
#include "support/child.hpp"
#include "support/runs.hpp"

namespace reconq::test {
namespace {

class Connection {
 public:
  explicit Connection(int port) : socket_(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
    sockaddr_in address{};
    address.sin_family = AF_INET;
    address.sin_port = htons(static_cast<std::uint16_t>(port));
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    if (::connect(socket_, reinterpret_cast<sockaddr*>(&address), sizeof address) != 0) {
      ::close(socket_);
      throw std::runtime_error("cannot connect");
    }
  }
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() { ::close(socket_); }

  void ask_for(const std::string& path) const {
    const std::string request = "GET " + path + " HTTP/1.0\r\n\r\n";
    EXPECT_GT(::send(socket_, request.data(), request.size(), MSG_NOSIGNAL), 0);
  }

  [[nodiscard]] std::string reply() const {
    std::string text;
    std::array<char, 4096> buffer{};
    for (ssize_t count = 0; (count = ::read(socket_, buffer.data(), buffer.size())) > 0;) {
      text.append(buffer.data(), static_cast<std::size_t>(count));
    }
    return text;
  }

 private:
  int socket_;
};

std::string http_get(int port, const std::string& path) {
  const Connection connection(port);
  connection.ask_for(path);
  return connection.reply();
}

TEST(MetricsServer, GivesAScrapeThatPromtoolAccepts) {
  Queue<int> queue({.measure_times = true});
  Controller<int> controller([](int, Context&) { return Result::done(); },
                             {.queue = {.measure_times = true}});
  const Dispatcher<int> dispatcher({.relevance = {{"patch", 1}}});
  Metrics metrics;
  metrics.add("d", dispatcher);
  metrics.add("\"quoted\"\n# TYPE \\", queue);
  metrics.add("c", controller);
  const int port = metrics.serve({.port = 0});
  controller.add_after(1, 1ms);
  controller.start();
  ASSERT_TRUE(controller.wait_idle(kPatience));

  const std::string reply = http_get(port, "/metrics");
  ASSERT_TRUE(reply.starts_with("HTTP/1.1 200")) << reply;
  const std::string body = reply.substr(reply.find("\r\n\r\n") + 4);
  EXPECT_EQ(Scrape(body)[of_controller("controller_runtime_reconcile_time_seconds_count")], 1);
  EXPECT_EQ(Scrape(body).after("workqueue_depth").size(), 3U);
  EXPECT_EQ(http_get(port, "/CMakeCache.txt").substr(9, 3), "404");

  if (std::string_view(RECONQ_PROMTOOL).ends_with("NOTFOUND")) GTEST_SKIP() << "no promtool";
  const Exit check = run_child(RECONQ_PROMTOOL, {"check", "metrics"}, body);
  EXPECT_EQ(check.status, 0) << check.out << check.err;
  EXPECT_NE(run_child(RECONQ_PROMTOOL, {"check", "metrics"}, body + "a{b=\"\"\"} 1\n").status, 0);
}

TEST(HealthServer, KeepsOffThePortOfTheMetrics) {
  EXPECT_EQ(HealthOptions{.address = "::1"}.port, 8081);
  EXPECT_TRUE(rejects("HealthOptions::port", [] { const HealthServer health({.port = -1}); }));
}

TEST(HealthServer, IsHealthyAtOnceAndReadyWhenTold) {
  HealthServer health({.port = 0});
  const auto status = [&](const char* path) { return http_get(health.port(), path).substr(9, 3); };
  EXPECT_EQ(status("/healthz"), "200");
  EXPECT_EQ(status("/readyz"), "404");
  health.set_ready();
  EXPECT_EQ(status("/readyz"), "200");
  EXPECT_EQ(status("/metrics"), "404");
}

TEST(MetricsServer, SurvivesClientsThatHangUp) {
  const Queue<int> queue({.measure_times = true});
  Metrics metrics;
  for (int copy = 0; copy < 50; ++copy) metrics.add(std::to_string(copy), queue);
  const int port = metrics.serve({.port = 0});
  for (int client = 0; client < 10; ++client) Connection(port).ask_for("/metrics");
  EXPECT_TRUE(http_get(port, "/metrics").starts_with("HTTP/1.1 200"));
}

TEST(MetricsServer, SaysWhyItCannotListen) {
  Metrics metrics;
  for (const char* address : {"", "localhost", "127.0.0.1:0", "127.0.0.1,0", "[::1]"}) {
    EXPECT_TRUE(rejects("address", [&] { metrics.serve({.address = address, .port = 0}); }));
  }
  for (const int port : {-1, 65536}) {
    EXPECT_TRUE(rejects("port", [&] { metrics.serve({.port = port}); }));
  }
  const int taken = metrics.serve({.port = 0});
  try {
    metrics.serve({.port = taken});
    ADD_FAILURE() << "it listened twice on one port";
  } catch (const std::runtime_error& error) {
    EXPECT_NE(std::string(error.what()).find("127.0.0.1:" + std::to_string(taken)),
              std::string::npos);
  }
}

}  // namespace
}  // namespace reconq::test
