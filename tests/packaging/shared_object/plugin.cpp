#include <array>
#include <atomic>
#include <chrono>

#include <reconq/reconq.hpp>

// More than dlopen can find room for, if anything in this object uses the initial-exec TLS model.
thread_local std::array<char, 65'536> scratch;

// Reconciles the keys 1 to `count`, each of which fails once, and returns their sum.
extern "C" int sum_of_keys(int count) {
  std::atomic<int> sum = 0;
  reconq::Controller<int> controller(
      [&](int key, reconq::Context& context) {
        if (context.failures() == 0) return reconq::Result::retry();
        scratch.back() = static_cast<char>(key);
        sum += scratch.back();
        return reconq::Result::done();
      },
      {.workers = 2});
  controller.start();
  for (int key = 1; key <= count; ++key) controller.add(key);
  return controller.wait_idle(std::chrono::seconds(10)) ? sum.load() : -1;
}
