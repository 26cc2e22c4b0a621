// What the two servers answer, and where they listen.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <array>
#include <chrono>
#include <cstddef>
#include <ctime>
#include <fstream>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <thread>

#include <reconq/dispatcher.hpp>

#include "metrics/http.hpp"
#include "metrics/http_server.hpp"
#include "metrics/scrape.hpp"
#include "support/captured_log.hpp"
#include "support/child.hpp"
#include "support/runs.hpp"

namespace reconq::test {
namespace {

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
  ASSERT_EQ(status_in(reply), 200) << reply;
  EXPECT_NE(reply.find("Content-Type: text/plain; version=0.0.4"), std::string::npos);
  const std::string body = body_in(reply);
  EXPECT_EQ(Scrape(body)[of_controller("controller_runtime_reconcile_time_seconds_count")], 1);
  EXPECT_EQ(Scrape(body).after("workqueue_depth").size(), 3U);
  EXPECT_EQ(status_in(http_get(port, "/CMakeCache.txt")), 404);

  if (std::string_view(RECONQ_PROMTOOL).ends_with("NOTFOUND")) GTEST_SKIP() << "no promtool";
  const Exit check = run_child(RECONQ_PROMTOOL, {"check", "metrics"}, body);
  EXPECT_EQ(check.status, 0) << check.out << check.err;
  EXPECT_NE(run_child(RECONQ_PROMTOOL, {"check", "metrics"}, body + "a{b=\"\"\"} 1\n").status, 0);
}

TEST(MetricsServer, HasTheSeriesOfTheProcess) {
  Metrics metrics;
  const int port = metrics.serve({.port = 0});
  const auto cpu_seconds = [] { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; };
  while (cpu_seconds() < 0.05) {  // Enough of the kernel's 10 ms ticks to tell from none.
  }
  std::string name(16, '\0');
  prctl(PR_GET_NAME, name.data());
  prctl(PR_SET_NAME, "a) 1 (b) 2");
  const double cpu_before = cpu_seconds();
  const Scrape scrape(body_in(http_get(port, "/metrics")));
  prctl(PR_SET_NAME, name.data());

  EXPECT_GE(scrape["process_cpu_seconds_total"], cpu_before - 0.03);
  EXPECT_LE(scrape["process_cpu_seconds_total"], cpu_seconds() + 0.01);
  const double age = static_cast<double>(std::time(nullptr)) - scrape["process_start_time_seconds"];
  EXPECT_GE(age, -2);
  EXPECT_LT(age, 600);
  std::array<double, 2> pages{};
  std::ifstream("/proc/self/statm") >> pages[0] >> pages[1];
  const auto page_bytes = static_cast<double>(sysconf(_SC_PAGESIZE));
  EXPECT_NEAR(scrape["process_virtual_memory_bytes"] / page_bytes, pages[0], pages[0] / 2);
  EXPECT_NEAR(scrape["process_resident_memory_bytes"] / page_bytes, pages[1], pages[1] / 2);
  rlimit limit{};
  ASSERT_EQ(getrlimit(RLIMIT_NOFILE, &limit), 0);
  EXPECT_EQ(scrape["process_max_fds"], static_cast<double>(limit.rlim_cur));

  const HttpConnection both_ends(port);
  EXPECT_EQ(Scrape(body_in(http_get(port, "/metrics")))["process_open_fds"],
            scrape["process_open_fds"] + 2);
}

TEST(HealthServer, KeepsOffThePortOfTheMetrics) {
  EXPECT_EQ(HealthOptions{.address = "::1"}.port, 8081);
  EXPECT_TRUE(rejects("HealthOptions::port", [] { const HealthServer health({.port = -1}); }));
}

TEST(HealthServer, IsHealthyAtOnceAndReadyWhenTold) {
  HealthServer health({.port = 0});
  const auto status = [&](const char* path, const char* method = "GET") {
    const HttpConnection connection(health.port());
    connection.ask_for(path, method);
    return status_in(connection.reply());
  };
  EXPECT_EQ(status("/healthz"), 200);
  EXPECT_EQ(status("/readyz"), 503);
  health.set_ready();
  EXPECT_EQ(status("/readyz"), 200);
  EXPECT_EQ(status("/readyz?verbose"), 200);
  EXPECT_EQ(status("/readyz", "HEAD"), 200);
  EXPECT_EQ(status("/readyz", "POST"), 405);
  EXPECT_EQ(status("/metrics"), 404);
}

TEST(Servers, LogAPageThatThrowsAndCarryOn) {
  const CapturedLog log;
  int calls = 0;
  const auto page = [&]() -> detail::HttpReply {
    if (++calls == 1) throw std::runtime_error("broken");
    return {};
  };
  const detail::HttpServer server("test server", {"", "127.0.0.1", 0}, {{"/page", page}});
  EXPECT_EQ(status_in(http_get(server.port(), "/page")), 500);
  EXPECT_EQ(status_in(http_get(server.port(), "/page")), 200);
  const std::vector<LogRecord> records = log.records();
  ASSERT_EQ(records.size(), 1U);
  EXPECT_EQ(records[0].source, "test server");
  EXPECT_EQ(records[0].key, "/page");
  EXPECT_EQ(records[0].message, "cannot answer: broken");
}

bool loopback_has_ipv6() {
  std::ifstream addresses("/proc/net/if_inet6");
  for (std::string line; std::getline(addresses, line);) {
    if (line.starts_with(std::string(31, '0') + '1')) return true;
  }
  return false;
}

TEST(Servers, ServeBothFamiliesAtOneAddress) {
  if (!loopback_has_ipv6()) GTEST_SKIP() << "loopback has no IPv6 address";
  const HealthServer health({.address = "::", .port = 0});
  Metrics metrics;
  const int port = metrics.serve({.address = "::", .port = 0});
  for (const int family : {AF_INET, AF_INET6}) {
    EXPECT_EQ(status_in(http_get(health.port(), "/healthz", family)), 200);
    EXPECT_EQ(status_in(http_get(port, "/metrics", family)), 200);
  }
  const HealthServer local({.address = "::1", .port = 0});
  EXPECT_EQ(status_in(http_get(local.port(), "/healthz", AF_INET6)), 200);
}

/// From here on, this thread's sockets behave as on a kernel without IPv6.
bool give_up_ipv6() {
  std::array<sock_filter, 6> steps{{
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_socket, 0, 3),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, AF_INET6, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EAFNOSUPPORT),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  }};
  const sock_fprog program{steps.size(), steps.data()};
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}

TEST(Servers, ServeIpv4AtThatAddressWhereTheKernelHasNoIpv6) {
  std::optional<HealthServer> health;
  std::thread([&] {
    if (!give_up_ipv6()) return;
    EXPECT_THROW(HealthServer({.address = "::1", .port = 0}), std::runtime_error);
    health.emplace(HealthOptions{.address = "::", .port = 0});
  }).join();
  if (!health) GTEST_SKIP() << "no seccomp";
  EXPECT_EQ(status_in(http_get(health->port(), "/healthz")), 200);
}

TEST(MetricsServer, SaysWhyItCannotListen) {
  const CapturedLog log;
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
    const std::string message = error.what();
    EXPECT_NE(message.find("127.0.0.1:" + std::to_string(taken)), std::string::npos) << message;
    EXPECT_TRUE(message.ends_with("in use")) << message;
  }
  EXPECT_TRUE(log.records().empty());
}

}  // namespace
}  // namespace reconq::test
