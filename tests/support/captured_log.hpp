#pragma once

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <memory>
#include <mutex>
#include <vector>

#include <reconq/log.hpp>

namespace reconq::test {

/// Keeps the process's log records while it lives. Any thread may read it.
class CapturedLog {
 public:
  CapturedLog() {
    set_log_handler([state = state_](const LogRecord& record) {
      const std::lock_guard lock(state->mutex);
      state->records.push_back(record);
      state->grew.notify_all();
    });
  }
  CapturedLog(const CapturedLog&) = delete;
  CapturedLog& operator=(const CapturedLog&) = delete;
  ~CapturedLog() { set_log_handler({}); }

  [[nodiscard]] std::vector<LogRecord> records() const { return await(0); }

  /// The records, once there are at least `count`. Fewer only after a hang.
  [[nodiscard]] std::vector<LogRecord> await(std::size_t count) const {
    std::unique_lock lock(state_->mutex);
    state_->grew.wait_for(lock, std::chrono::seconds(30),
                          [&] { return state_->records.size() >= count; });
    return state_->records;
  }

 private:
  struct State {
    std::mutex mutex;
    std::condition_variable grew;
    std::vector<LogRecord> records;
  };

  std::shared_ptr<State> state_ = std::make_shared<State>();
};

}  // namespace reconq::test
