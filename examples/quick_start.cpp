#include <chrono>
#include <iostream>
#include <string>
#include <string_view>

#include <reconq/reconq.hpp>

int main() {
  reconq::Controller<std::string> controller(
      [](std::string_view key, reconq::Context& context) {
        if (key == "default/db" && context.failures() < 2) {
          std::cout << key << ": not ready\n";
          return reconq::Result::retry();  // Runs again after 5 ms, then after 10 ms.
        }
        std::cout << key << ": reconciled\n";
        return reconq::Result::done();
      },
      {.workers = 1});

  controller.add("default/web");
  controller.add("default/db");
  controller.add("default/web");  // Already queued, so it runs once.

  controller.start();
  return controller.wait_idle(std::chrono::seconds(10)) ? 0 : 1;
}
