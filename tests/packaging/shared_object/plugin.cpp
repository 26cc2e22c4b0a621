#include <atomic>
#include <chrono>

#include <reconq/reconq.hpp>

// Reconciles the keys 1 to `count`, each of which fails once, and returns their sum.
extern "C" int sum_of_keys(int count) {
  std::atomic<int> sum = 0;
  reconq::Controller<int> controller(
      [&](int key, reconq::Context& context) {
        if (context.failures() == 0) return reconq::Result::retry();
        sum += key;
        return reconq::Result::done();
      },
      {.workers = 2});
  controller.start();
  for (int key = 1; key <= count; ++key) controller.add(key);
  return controller.wait_idle(std::chrono::seconds(10)) ? sum.load() : -1;
}
