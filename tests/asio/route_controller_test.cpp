// examples/route_controller.cpp, run as a child and driven through its socket.
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include <gtest/gtest.h>
#include <asio/ip/tcp.hpp>

#include "support/child.hpp"
#include "support/helpers.hpp"

namespace reconq::test {
namespace {

class RouteController : public testing::Test {
 protected:
  RouteController() { std::filesystem::create_directory(folder_); }
  ~RouteController() override { std::filesystem::remove_all(folder_); }

  void start() {
    const std::filesystem::path output = folder_ / "output";
    std::filesystem::remove(output);
    child_.emplace("/bin/sh", std::vector<std::string>{"-c", R"(exec "$0" "$1" >"$2")",
                                                       RECONQ_ROUTE_CONTROLLER, state(), output});
    std::string line;
    ASSERT_TRUE(eventually([&] {
      std::ifstream file(output);
      return std::getline(file, line) && !file.eof();
    }));
    ASSERT_TRUE(line.starts_with("listening on 127.0.0.1:")) << line;
    socket_.emplace("127.0.0.1", line.substr(line.find(':') + 1));
  }

  void stop(int signal) {
    child_->signal(signal);
    const Exit exit = child_->wait();
    EXPECT_EQ(exit.status, 0);
    EXPECT_EQ(exit.err, "");
  }

  /// The reply, without its last line if that is "ok".
  std::string ask(const std::string& command) {
    socket_->expires_after(kPatience);
    *socket_ << command + '\n' << std::flush;
    std::string reply;
    for (std::string line; std::getline(*socket_, line);) {
      if (line == "ok") return reply;
      reply += line + '\n';
      if (line.starts_with("error: ")) return reply;
    }
    throw std::runtime_error("no reply to " + command);
  }

  void tell(const std::string& command) { EXPECT_EQ(ask(command), "") << command; }

  /// Fails with the last reply if none is as expected.
  void await_reply(const std::string& command, const std::string& expected) {
    std::string reply;
    eventually([&] { return (reply = ask(command)) == expected; });
    EXPECT_EQ(reply, expected);
  }

  [[nodiscard]] std::string state() const { return folder_ / "state"; }

  static bool eventually(const std::function<bool()>& condition) {
    const auto deadline = std::chrono::steady_clock::now() + kPatience;
    while (!condition()) {
      if (std::chrono::steady_clock::now() > deadline) return false;
      std::this_thread::yield();
    }
    return true;
  }

 private:
  std::filesystem::path folder_ = testing::TempDir() + "reconq-routes-" + std::to_string(getpid());
  std::optional<Child> child_;
  std::optional<asio::ip::tcp::iostream> socket_;
};

TEST_F(RouteController, ConvergesThroughFailuresAnOutageAndWithdrawals) {
  ASSERT_NO_FATAL_FAILURE(start());
  const auto prefix = [](int i) {
    return "10." + std::to_string(i / 256) + '.' + std::to_string(i % 256) + ".0/24";
  };
  tell("neighbor 192.0.2.1");
  tell("announce 172.16.0.0/12 192.0.2.9");
  for (int i = 0; i < 600; ++i) tell("announce " + prefix(i) + " 192.0.2.1");
  std::string table;
  for (int i = 0; i < 600; ++i) table += prefix(i) + " via 192.0.2.1\n";
  await_reply("table", table);
  EXPECT_EQ(ask("stuck"), "172.16.0.0/12 failures=1: no neighbor 192.0.2.9\n");

  tell("down");
  tell("neighbor 192.0.2.2");
  for (int i = 0; i < 1200; i += 2) tell("announce " + prefix(i) + " 192.0.2.2");
  for (int i = 0; i < 1200; i += 3) tell("withdraw " + prefix(i));
  EXPECT_TRUE(eventually(
      [&] { return ask("stuck").find("failures=0: the chip is down") != std::string::npos; }));
  EXPECT_EQ(ask("table"), table);

  tell("up");
  tell("neighbor 192.0.2.9");
  table.clear();
  for (int i = 0; i < 1200; ++i) {
    if (i % 3 == 0 || (i % 2 != 0 && i >= 600)) continue;
    table += prefix(i) + (i % 2 == 0 ? " via 192.0.2.2\n" : " via 192.0.2.1\n");
  }
  await_reply("table", table + "172.16.0.0/12 via 192.0.2.9\n");
  await_reply("stuck", "");
  stop(SIGINT);
  EXPECT_EQ(std::filesystem::file_size(state()), 0U);
}

TEST_F(RouteController, ARestartKeepsBackoffsAndTheWorkOfAnOutage) {
  const std::string stuck = "10.1.0.0/16 failures=1: no neighbor 192.0.2.9\n";
  ASSERT_NO_FATAL_FAILURE(start());
  tell("announce 10.1.0.0/16 192.0.2.9");
  await_reply("stuck", stuck);
  tell("down");
  tell("announce 10.2.0.0/16 192.0.2.1");
  stop(SIGTERM);

  ASSERT_NO_FATAL_FAILURE(start());
  tell("announce 10.1.0.0/16 192.0.2.9");
  // The second prefix fails on a chip with no neighbors. Had the first run too, it would count 2.
  EXPECT_TRUE(
      eventually([&] { return ask("stuck").find("10.2.0.0/16 failures=1") != std::string::npos; }));
  tell("withdraw 10.2.0.0/16");
  await_reply("stuck", stuck);
  stop(SIGTERM);

  ASSERT_NO_FATAL_FAILURE(start());
  EXPECT_EQ(ask("stuck"), stuck);
  tell("neighbor 192.0.2.9");
  await_reply("table", "10.1.0.0/16 via 192.0.2.9\n");
  stop(SIGTERM);
}

TEST_F(RouteController, AnswersABadCommandAndGoesOn) {
  ASSERT_NO_FATAL_FAILURE(start());
  for (const char* bad : {"", "reboot", "neighbor", "withdraw", "announce 10.0.0.0/8",
                          "announce 10.0.0.0/33 192.0.2.1", "withdraw 10.0.0/8"}) {
    EXPECT_TRUE(ask(bad).starts_with("error: ")) << bad;
  }
  tell("neighbor 192.0.2.1");
  tell("announce 10.9.9.9/8 192.0.2.1\r");
  await_reply("table", "10.0.0.0/8 via 192.0.2.1\n");
  stop(SIGTERM);
}

TEST_F(RouteController, RefusesADamagedStateFile) {
  std::ofstream(state()) << "10.0.0.0/8 \"192.0.2.1\" soon 1 \"\"\n";
  const Exit exit = run_child(RECONQ_ROUTE_CONTROLLER, {state()});
  EXPECT_EQ(exit.status, 1);
  EXPECT_EQ(exit.err, "the state file is damaged\n");
}

TEST(RouteControllerUsage, NeedsAStateFile) {
  const Exit exit = run_child(RECONQ_ROUTE_CONTROLLER, {});
  EXPECT_EQ(exit.status, 1);
  EXPECT_EQ(exit.err, "usage: route_controller STATE_FILE\n");
}

}  // namespace
}  // namespace reconq::test
