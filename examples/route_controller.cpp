// A router's control plane, on one Asio thread. It writes IP prefixes in batches, to keep a
// simulated chip's forwarding table equal to the routes that were announced.
//
// Run `route_controller routes.state`, connect to the port that it prints, and send lines:
//   announce PREFIX HOP  fails and backs off unless the hop is a neighbor
//   withdraw PREFIX      goes first, and waits for no batch or backoff
//   neighbor HOP         retries all failing routes
//   down, up             begin and end an outage of the chip, which counts no failures
//   stuck, table         list the failing routes with their errors, and what the chip holds
//
// At SIGINT or SIGTERM it saves the undone prefixes to the file, and the next start restores their
// backoffs. The chip starts empty each time.
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstdint>
#include <exception>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <map>
#include <set>
#include <span>
#include <sstream>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

// Asio 1.22 does not notice that clang has coroutines.
#define ASIO_HAS_CO_AWAIT 1
#define ASIO_HAS_STD_COROUTINE 1
#include <asio.hpp>

#include <reconq/controller.hpp>

namespace {

using namespace std::chrono_literals;
using asio::use_awaitable;
using asio::ip::tcp;
using reconq::Result;
using Clock = std::chrono::steady_clock;

/// The key, such as 10.1.0.0/16.
struct Prefix {
  std::uint32_t address = 0;
  std::uint16_t length = 0;

  auto operator<=>(const Prefix&) const = default;
};

struct PrefixHash {
  std::size_t operator()(Prefix key) const { return std::size_t{key.address} << 8U | key.length; }
};

std::ostream& operator<<(std::ostream& out, Prefix prefix) {
  return out << asio::ip::address_v4(prefix.address) << '/' << prefix.length;
}

Prefix parse_prefix(const std::string& text) {
  const asio::ip::network_v4 network = asio::ip::make_network_v4(text);
  return {network.network().to_uint(), network.prefix_length()};
}

/// Stands in for a switching chip, which is fast only in bulk.
struct Chip {
  /// Sets each prefix's next hop, or removes it if that is empty. Returns an error or "" for each.
  std::vector<std::string> write(const std::vector<std::pair<Prefix, std::string>>& updates) {
    std::vector<std::string> errors;
    for (const auto& [prefix, hop] : updates) {
      errors.push_back(hop.empty() || neighbors.contains(hop) ? "" : "no neighbor " + hop);
      if (hop.empty()) table.erase(prefix);
      if (neighbors.contains(hop)) table[prefix] = hop;
    }
    return errors;
  }

  bool up = true;
  std::set<std::string> neighbors;
  std::map<Prefix, std::string> table;
};

class Router {
 public:
  /// Polls the controller, for a millisecond at a time so that the sockets get their turn.
  asio::awaitable<void> drive() {
    asio::posix::stream_descriptor work(co_await asio::this_coro::executor, dup(controller_.fd()));
    for (;;) {
      co_await work.async_wait(work.wait_read, use_awaitable);
      controller_.poll(1ms);
    }
  }

  std::string execute(const std::string& line) {
    std::string verb, subject, hop;
    std::istringstream(line) >> verb >> subject >> hop;
    std::ostringstream reply;
    if (verb == "announce" && !hop.empty()) {
      const Prefix prefix = parse_prefix(subject);
      // Only a new next hop is a reason to cut a backoff short.
      controller_.add(prefix, {.reset_backoff = std::exchange(wanted_[prefix], hop) != hop});
    } else if (verb == "withdraw") {
      const Prefix prefix = parse_prefix(subject);
      wanted_.erase(prefix);
      controller_.add(prefix, {.priority = reconq::Priority::high, .reset_backoff = true});
    } else if (verb == "neighbor" && !subject.empty()) {
      chip_.neighbors.insert(subject);
      controller_.retry_all();
    } else if (verb == "down" || verb == "up") {
      chip_.up = verb == "up";
    } else if (verb == "table") {
      for (const auto& [prefix, via] : chip_.table) reply << prefix << " via " << via << '\n';
    } else if (verb == "stuck") {
      controller_.for_each([&](Prefix prefix, const reconq::KeyInfo& info) {
        if (info.last_error.empty()) return;
        reply << prefix << " failures=" << info.failures << ": " << info.last_error << '\n';
      });
    } else {
      throw std::invalid_argument("use announce, withdraw, neighbor, down, up, table or stuck");
    }
    return reply.str();
  }

  /// Stops the controller, and returns a line for each prefix whose work is undone.
  std::string shut_down() {
    controller_.shutdown(reconq::Shutdown::drain, 100ms);
    return undone_.str();
  }

  /// Takes back what shut_down returned. A missing file is a first start.
  void restore(std::ifstream saved) {
    std::string text, hop;
    std::int64_t wait_ms = 0;
    reconq::KeyInfo info;
    while (saved >> text >> quoted(hop) >> wait_ms >> info.failures >> quoted(info.last_error)) {
      const Prefix prefix = parse_prefix(text);
      if (!hop.empty()) wanted_[prefix] = hop;
      info.state = reconq::KeyPhase::backing_off;
      info.due = Clock::now() + wait_ms * 1ms;
      info.priority = hop.empty() ? reconq::Priority::high : reconq::Priority::normal;
      controller_.restore(prefix, info);
    }
    if (saved.is_open() && !saved.eof()) throw std::runtime_error("the state file is damaged");
  }

 private:
  using Runs = std::span<reconq::AsyncRun<Prefix>>;

  void reconcile(Runs runs) {
    if (!chip_.up) {
      for (auto& run : runs) run.finish(Result::unavailable().because("the chip is down"));
      return;
    }
    std::vector<std::pair<Prefix, std::string>> updates;
    for (const auto& run : runs) updates.emplace_back(run.key(), next_hop(run.key()));
    const std::vector<std::string> errors = chip_.write(updates);
    for (std::size_t i = 0; i < runs.size(); ++i) {
      runs[i].finish(errors[i].empty() ? Result::done() : Result::retry().because(errors[i]));
    }
  }

  /// Writes the wait that is left, since the steady clock starts again at a reboot.
  void save(Prefix prefix, const reconq::KeyInfo& info) {
    const auto wait_ms = info.due ? (*info.due - Clock::now()) / 1ms : 0;
    undone_ << prefix << ' ' << quoted(next_hop(prefix)) << ' ' << wait_ms << ' ' << info.failures
            << ' ' << quoted(info.last_error) << '\n';
  }

  [[nodiscard]] std::string next_hop(Prefix prefix) const {
    return wanted_.contains(prefix) ? wanted_.at(prefix) : "";
  }

  std::map<Prefix, std::string> wanted_;
  Chip chip_;
  std::ostringstream undone_;
  reconq::Controller<Prefix, PrefixHash> controller_{
      [this](Runs runs) { reconcile(runs); },
      {.queue = {.backoff = reconq::Backoff::exponential(1min, 1h),
                 .during_backoff = reconq::DuringBackoff::wait,
                 .driver = reconq::Driver::caller},
       .batch = {.max_size = 512, .linger = 5ms}},
      {.on_dropped = [this](Prefix prefix, const reconq::KeyInfo& info) { save(prefix, info); }}};
};

/// Answers each line, until the client hangs up.
asio::awaitable<void> serve(tcp::socket client, Router& router) {
  for (std::string input;;) {
    const std::size_t size = co_await asio::async_read_until(
        client, asio::dynamic_buffer(input, 4096), '\n', use_awaitable);
    std::string reply;
    try {
      reply = router.execute(input.substr(0, size)) + "ok\n";
    } catch (const std::exception& error) {
      reply = std::string("error: ") + error.what() + '\n';
    }
    input.erase(0, size);
    co_await asio::async_write(client, asio::buffer(reply), use_awaitable);
  }
}

asio::awaitable<void> accept_clients(tcp::acceptor& port, Router& router) {
  for (;;) {
    tcp::socket client = co_await port.async_accept(use_awaitable);
    asio::co_spawn(port.get_executor(), serve(std::move(client), router), asio::detached);
  }
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("usage: route_controller STATE_FILE");
  Router router;
  router.restore(std::ifstream(argv[1]));

  asio::io_context io(1);
  asio::signal_set signals(io, SIGINT, SIGTERM);
  signals.async_wait([&](auto...) { io.stop(); });
  tcp::acceptor port(io, {asio::ip::address_v4::loopback(), 0});
  const auto rethrow = [](const std::exception_ptr& error) { std::rethrow_exception(error); };
  asio::co_spawn(io, accept_clients(port, router), rethrow);
  asio::co_spawn(io, router.drive(), rethrow);
  std::cout << "listening on " << port.local_endpoint() << '\n' << std::flush;
  io.run();

  std::ofstream state(argv[1]);
  if (!(state << router.shut_down() << std::flush)) throw std::runtime_error("cannot save state");
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
