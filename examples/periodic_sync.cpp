// Plays an hour of a PeriodicSync's life on a manual clock, and prints the timeline.
// A real program gives it no clock, and calls controller().start().
#include "periodic_sync.hpp"

#include <chrono>
#include <iomanip>
#include <iostream>
#include <stop_token>
#include <string_view>

using namespace std::chrono_literals;

int main() {
  reconq::ManualClock clock;
  const auto now = [&] { return clock.now().time_since_epoch(); };
  const auto log = [&]() -> std::ostream& {
    return std::cout << std::setfill('0') << std::setw(2) << now() / 1min << ':' << std::setw(2)
                     << now() % 1min / 1s << "  ";
  };

  example::PeriodicSync services(
      [&](const example::Service& service, const std::stop_token&) {
        const bool reached = service.address != "old-host";
        log() << service.name << " at " << service.address << (reached ? ": synced" : ": failed")
              << '\n';
        return reached;
      },
      &clock);

  const auto at = [&](std::chrono::seconds time, std::string_view event) {
    for (; now() < time; clock.advance(1s)) services.controller().run_ready();
    log() << "-- " << event << '\n';
  };

  at(0s, "a local service is added");
  services.add({.name = "apps", .address = "this-process", .local = true});
  at(4s, "it is removed, and a remote one is added");
  services.remove("apps");
  services.add({.name = "metrics", .address = "old-host"});
  at(20min, "an update cuts the backoff short");
  services.update({.name = "metrics", .address = "new-host"});
  at(20min + 30s, "an update of a healthy service waits for its turn");
  services.update({.name = "metrics", .address = "newer-host"});
  at(23min, "it is removed");
  services.remove("metrics");
  at(60min, "the end");
  std::cout << services.controller().stats().tracked_keys << " keys are left\n";
}
