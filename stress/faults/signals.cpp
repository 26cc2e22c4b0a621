// A child process that is stopped and continued under load, and that interrupts its own futex waits
// with a signal whose handler does not restart them.
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <filesystem>
#include <iostream>
#include <stop_token>
#include <thread>

#include <reconq/controller.hpp>

#include "parts.hpp"

namespace reconq::stress::faults {
namespace {

using namespace std::chrono_literals;
using std::chrono::steady_clock;

// Each key has at most one add or delay pending. Every atomic is seq_cst: other checks look for
// missing orders.
class Load {
 public:
  Load()
      : controller_([this](std::size_t key, Context&) { return run(key); },
                    {.workers = 3, .queue = {.tick = 100us}}) {
    controller_.start();
  }

  void add_some(Random& random) {
    for (int count = 0; count < 20; ++count) {
      const std::size_t key = random.below(keys_.size());
      if (keys_[key].owed) continue;
      const auto delay = random.one_in(3) ? 0us : 1us * random.below(5000);
      keys_[key].earliest = steady_clock::now() + delay;
      keys_[key].owed = true;
      controller_.add_after(key, delay);
    }
  }

  /// Each of these waits can end only by its timeout.
  void time_out() {
    const auto start = steady_clock::now();
    expect(!idle_.get_for(300us), "an empty queue gave a key");
    expect(steady_clock::now() - start >= 300us, "a get timed out early");
    if (!controller_.wait_idle(300us)) {
      expect(steady_clock::now() - start >= 600us, "wait_idle timed out early");
    }
  }

  void wait_for_all() {
    expect(controller_.barrier().wait(kPatience), "a barrier gave up");
    expect(controller_.wait_idle(kPatience), "a key is lost: the controller never goes idle");
    for (std::size_t key = 0; key < keys_.size(); ++key) {
      expect(!keys_[key].owed, "is lost: it had no run after its add", key);
    }
  }

  void get_until(const std::stop_token& stop) {
    expect(!idle_.get(stop) && stop.stop_requested(), "a get gave up with no cause");
  }

 private:
  struct Pending {
    std::atomic<bool> owed{false};
    std::atomic<bool> running{false};
    steady_clock::time_point earliest;  // The adder's while not owed, and then the run's.
    unsigned runs = 0;
  };

  Result run(std::size_t key) {
    Pending& pending = keys_[key];
    expect(!pending.running.exchange(true), "runs twice at once", key);
    expect(pending.owed, "ran, though it was not owed a run", key);
    expect(steady_clock::now() >= pending.earliest, "fired early", key);
    const bool again = ++pending.runs % 3 == 0;
    pending.earliest = steady_clock::now() + 1ms;
    pending.owed = again;
    pending.running = false;
    return again ? Result::after(1ms) : Result::done();
  }

  std::array<Pending, 512> keys_;
  Queue<std::size_t> idle_;
  Controller<std::size_t> controller_;
};

void interrupt_own_threads(const std::stop_token& stop) {
  std::vector<pid_t> threads;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    threads.push_back(std::stoi(task.path().filename()));
  }
  std::erase(threads, gettid());
  while (!stop.stop_requested()) {
    for (const pid_t thread : threads) tgkill(getpid(), thread, SIGUSR1);
    std::this_thread::sleep_for(1ms);
  }
}

bool input_has_ended() {
  pollfd input{.fd = STDIN_FILENO, .events = POLLIN, .revents = 0};
  return poll(&input, 1, 0) > 0;
}

}  // namespace

// One child in two sends no signals, since each would make up for a wake-up that a stop had lost.
void work_through_signals(std::span<const std::uint64_t> numbers) {
  struct sigaction action{};
  action.sa_handler = [](int) {};
  sigaction(SIGUSR1, &action, nullptr);

  Random random(numbers[0]);
  Load load;
  const std::jthread getter([&](const std::stop_token& stop) { load.get_until(stop); });
  std::jthread interrupter;
  if (numbers[1] != 0) interrupter = std::jthread(&interrupt_own_threads);
  std::cout << "working\n" << std::flush;
  while (!input_has_ended()) {
    load.add_some(random);
    load.time_out();
    if (random.one_in(20)) load.wait_for_all();
  }
  load.wait_for_all();
  std::cout << tallied(Fault::interrupt);
}

void stop_and_interrupt(const Settings& settings) {
  Random random(settings.seed);
  for (std::uint64_t round = 0; round < (settings.is_long ? 20 : 2); ++round) {
    begin_trial("a process that is stopped and continued, in round " + std::to_string(round));
    test::Child child(kThisProgram, child_arguments("work", {random.next(), round % 2}));
    bool alive = child.await_output("working\n");
    for (int turn = 0; alive && turn < 200; ++turn) {
      std::this_thread::sleep_for(1us * random.below(4000));
      child.signal(SIGSTOP);
      // This process has no other child. WNOWAIT leaves an exit for Child::wait.
      siginfo_t event{};
      alive = waitid(P_ALL, 0, &event, WSTOPPED | WEXITED | WNOWAIT) == 0 &&
              event.si_code == CLD_STOPPED;
      // Once for longer than two rounds of housekeeping.
      std::this_thread::sleep_for(turn == 100 ? 600ms : 1us * random.below(3000));
      child.signal(SIGCONT);
      tally(Fault::stop);
    }
    child.close_input();
    const test::Exit exit = child.wait();
    expect_success(exit);
    expect(alive, "the child ended too soon");
    tally(Fault::interrupt, std::stoull(exit.out.substr(exit.out.find('\n'))));
  }
}

}  // namespace reconq::stress::faults
