#include <semaphore.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <thread>

#include <reconq/signals.hpp>

namespace reconq {
namespace {

sem_t stop_signal_came;
std::atomic_flag had_stop_signal;

// A handler may not run stop callbacks, so it only wakes the thread that does.
void on_stop_signal(int /*signal*/) {
  // A second signal exits at once. It uses _exit, since raising the signal again does nothing in a
  // container's first process. Relaxed: the flag publishes nothing.
  if (had_stop_signal.test_and_set(std::memory_order_relaxed)) _exit(1);
  const int saved = errno;
  sem_post(&stop_signal_came);
  errno = saved;
}

std::stop_token catch_stop_signals() {
  const std::stop_source source;
  sem_init(&stop_signal_came, 0, 0);
  std::thread([stop = source]() mutable {
    while (sem_wait(&stop_signal_came) != 0) {
    }
    stop.request_stop();
  }).detach();
  struct sigaction action{};
  action.sa_handler = on_stop_signal;
  action.sa_flags = SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
  return source.get_token();
}

}  // namespace

std::stop_token stop_on_signals() {
  static const std::stop_token token = catch_stop_signals();
  return token;
}

}  // namespace reconq
