// Runs a move-only reconciler of each kind, and prints what each saw and who still holds the sum.
#include <iostream>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include <reconq/controller.hpp>

namespace {

using reconq::AsyncRun, reconq::Context, reconq::Result;
using Sum = std::shared_ptr<int>;

void run(const char* kind, const auto& make_reconciler) {
  const Sum sum = std::make_shared<int>(0);
  {
    reconq::Controller<int> controller(make_reconciler(std::make_unique<Sum>(sum)));
    for (const int key : {1, 2, 3}) controller.add(key);
    controller.run_ready();
  }
  std::cout << kind << ": sum " << *sum << ", owners " << sum.use_count() << '\n';
}

}  // namespace

int main() {  // NOLINT(bugprone-exception-escape)
  run("plain", [](std::unique_ptr<Sum> given) {
    return [sum = std::move(given)](int key, Context&) mutable {
      **sum += key;
      return Result::done();
    };
  });
  run("async", [](std::unique_ptr<Sum> given) {
    return [sum = std::move(given)](auto async) {
      **sum += async.key();
      async.finish(Result::done());
    };
  });
  run("batch", [](std::unique_ptr<Sum> given) {
    return [sum = std::move(given)](std::span<AsyncRun<int>> batch) {
      for (AsyncRun<int>& each : batch) {
        **sum += each.key();
        each.finish(Result::done());
      }
    };
  });
  // std::is_copy_constructible is true of this one, though a copy would not compile.
  run("vector", [](std::unique_ptr<Sum> given) {
    std::vector<std::unique_ptr<Sum>> all;
    all.push_back(std::move(given));
    return [sums = std::move(all)](int key, Context&) {
      **sums.front() += key;
      return Result::done();
    };
  });
}
