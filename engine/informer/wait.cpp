#include "informer/wait.hpp"

#include <mutex>

namespace reconq::detail::cache {
namespace {

// Neither of these does anything when destroyed, so a static informer can still use them at exit.
constinit std::mutex waits_mutex;
constinit LinkedList<Wait> waits;

}  // namespace

void Wait::begin() noexcept {
  if (inside_ == nullptr) return;  // No informer waits for a thread that runs none of its code.
  const std::lock_guard lock(waits_mutex);
  for (Wait* wait = waits.front(); wait != nullptr; wait = wait->next) wait->visited_ = false;
  deadlocks_ = leads_to(*this);
  listed_ = !deadlocks_;
  if (listed_) waits.push_back(*this);
}

Wait::~Wait() {
  if (!listed_) return;
  const std::lock_guard lock(waits_mutex);
  waits.erase(*this);
}

// NOLINTNEXTLINE(misc-no-recursion): no deeper than there are blocked threads.
bool Wait::leads_to(const Wait& newest) noexcept {
  visited_ = true;
  if (waits_for(newest)) return true;
  for (Wait* wait = waits.front(); wait != nullptr; wait = wait->next) {
    if (!wait->visited_ && waits_for(*wait) && wait->leads_to(newest)) return true;
  }
  return false;
}

}  // namespace reconq::detail::cache
