// Plays five minutes of a FederatedWorker's life on a manual clock, and prints the timeline.
// A real program gives it no clock, and calls controller().start().
#include "federated_worker.hpp"

#include <chrono>
#include <iomanip>
#include <iostream>
#include <string_view>

using namespace std::chrono_literals;
using example::Status;

int main() {
  reconq::ManualClock clock;
  const auto now = [&] { return clock.now().time_since_epoch(); };
  const auto log = [&]() -> std::ostream& {
    return std::cout << std::setw(3) << now() / 1s << "s  ";
  };

  bool synced = false;
  bool reachable = true;
  bool rolled_out = false;
  example::FederatedWorker worker(
      [&](std::string_view key) {
        const auto report = [&](Status status, std::string_view why) {
          log() << key << ": " << why << '\n';
          return status;
        };
        if (!synced) return report(Status::not_synced, "clusters not synced");
        if (!reachable) return report(Status::error, "error");
        if (!rolled_out) return report(Status::needs_recheck, "still rolling out");
        return report(Status::all_ok, "ok");
      },
      {.clock = &clock});

  const auto at = [&](std::chrono::seconds time, std::string_view event) {
    for (; now() < time; clock.advance(1s)) worker.controller().run_ready();
    log() << "-- " << event << '\n';
  };

  at(0s, "the object is created");
  worker.enqueue("shop/web");
  at(15s, "the clusters sync");
  synced = true;
  at(25s, "the retry delay is cut to 3 s");
  worker.set_delays(3s, 20s);
  at(35s, "a cluster goes down");
  reachable = false;
  at(60s, "the object is edited, which resets its backoff");
  worker.enqueue("shop/web");
  at(70s, "the cluster is back, and the rollout ends");
  reachable = rolled_out = true;
  at(100s, "a status write fails, and the backoff goes on");
  worker.enqueue_for_error("shop/web");
  at(280s, "another fails, after the backoff has expired");
  worker.enqueue_for_error("shop/web");
  at(300s, "the end");
}
