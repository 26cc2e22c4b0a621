// Standard error: messages and, on a terminal, a line of progress.
//
// One thread owns a Console and calls its functions. It may start a second, which draws the
// progress; a mutex keeps their output apart.
#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>

namespace reconq::replay {

/// Writes "reconq-replay: message" to standard error.
void complain(std::string_view message) noexcept;

class Console {
 public:
  /// If standard error is a terminal, shows what `status` returns until the destructor erases it.
  /// `status` is called on another thread, and may be empty.
  explicit Console(std::function<std::string()> status);
  Console(const Console&) = delete;
  Console& operator=(const Console&) = delete;
  ~Console();

  void note(std::string_view message);

 private:
  void draw_until_done();
  void erase();

  std::function<std::string()> status_;
  std::mutex mutex_;
  std::condition_variable wake_;
  bool done_ = false;   // Under mutex_.
  bool drawn_ = false;  // Under mutex_.
  std::thread drawer_;
};

}  // namespace reconq::replay
