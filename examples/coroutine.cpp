// An async reconciler as a C++20 coroutine: one worker keeps a hundred slow calls in flight.
#include <atomic>
#include <chrono>
#include <coroutine>
#include <exception>
#include <iostream>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include <reconq/reconq.hpp>

namespace {

using namespace std::chrono_literals;
using Run = reconq::AsyncRun<std::string>;

// Stands in for an RPC client: it completes each call 20 ms later, on a thread of its own.
class Client {
 public:
  struct Call {
    Client& client;
    bool ok;

    [[nodiscard]] bool await_ready() const noexcept { return false; }
    void await_suspend(std::coroutine_handle<> caller) const { client.resume_later(caller); }
    [[nodiscard]] bool await_resume() const noexcept { return ok; }
  };

  // Every tenth call fails.
  Call apply(std::string_view /*key*/) { return {*this, ++calls_ % 10 != 0}; }

 private:
  void resume_later(std::coroutine_handle<> caller) {
    const std::scoped_lock lock(mutex_);
    threads_.emplace_back([caller] {
      std::this_thread::sleep_for(20ms);
      caller.resume();
    });
  }

  std::atomic<int> calls_{0};
  std::mutex mutex_;
  std::vector<std::jthread> threads_;
};

// A coroutine whose first parameter is a Run. co_return finishes that run, and an exception fails
// it.
struct Reconcile {
  struct promise_type {
    Run& run;

    explicit promise_type(Run& first, const auto&... /*rest*/) : run(first) {}
    Reconcile get_return_object() { return {}; }
    std::suspend_never initial_suspend() noexcept { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_value(const reconq::Result& result) { run.finish(result); }
    void unhandled_exception() { run.fail(std::current_exception()); }
  };
};

// Takes the run by value, so that it lives in the coroutine's frame.
Reconcile reconcile(Run run, Client& client, std::atomic<int>& applied) {
  const bool ok = co_await client.apply(run.key());  // The worker moves on to the next key.
  if (!ok) co_return reconq::Result::retry();
  ++applied;
  co_return reconq::Result::done();
}

}  // namespace

int main() {
  std::atomic<int> applied{0};
  Client client;
  reconq::Controller<std::string> controller(
      [&](Run run) { reconcile(std::move(run), client, applied); },
      {.workers = 1, .max_async_runs = 100});

  for (int pod = 0; pod < 200; ++pod) controller.add("default/pod-" + std::to_string(pod));
  controller.start();

  const bool idle = controller.wait_idle(30s);
  std::cout << applied << " keys applied, after " << controller.stats().retries << " retries\n";
  return idle && applied == 200 ? 0 : 1;
}
