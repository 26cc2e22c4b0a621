#include "base/clock.hpp"

#include "base/require.hpp"

namespace reconq {

ManualClock::ManualClock() : time_(std::make_shared<detail::ManualTime>()) {}

ManualClock::~ManualClock() = default;

void ManualClock::advance(Duration step) {
  detail::require(step >= Duration(), "ManualClock::advance: step must not be negative");
  time_->advance(step.nanoseconds().count());
}

ManualClock::time_point ManualClock::now() const noexcept {
  return time_point(std::chrono::nanoseconds(time_->now()));
}

namespace detail {

void ManualTime::advance(Nanos step) {
  const std::lock_guard lock(mutex_);
  // seq_cst: pairs with now().
  now_.store(saturating_add(now(), step), std::memory_order_seq_cst);
  for (Follower* follower : followers_) follower->catch_up();
}

void ManualTime::attach(Follower& follower) {
  const std::lock_guard lock(mutex_);
  followers_.push_back(&follower);
}

void ManualTime::detach(Follower& follower) noexcept {
  const std::lock_guard lock(mutex_);
  std::erase(followers_, &follower);
}

}  // namespace detail
}  // namespace reconq
