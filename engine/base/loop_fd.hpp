// The descriptor that the caller's event loop watches. Any thread may call it. Lock-free, apart
// from the kernel.
//
// It is an epoll descriptor over two others: an eventfd that says a key may be ready, and a timerfd
// for housekeeping. Whoever lowers the timer's deadline then sets the timer, and sets it again
// until the deadline has stood still, so the last to set it leaves the right time. That is all
// seq_cst.
#pragma once

#include "base/seam.hpp"

namespace reconq::detail {

class LoopFd {
 public:
  /// Throws std::system_error.
  LoopFd();

  [[nodiscard]] int fd() const noexcept { return epoll_.number; }

  void signal() const noexcept;
  /// Returns whether there was one.
  [[nodiscard]] bool clear_signal() const noexcept;

  /// Makes it readable from this time on. The earlier time wins: false if that is not this one.
  bool wake_by(Nanos time) noexcept {
    return time < due_.load(std::memory_order_seq_cst) && bring_forward(time);
  }
  /// Call before looking for work, so that each time that is set meanwhile counts.
  void forget_time() noexcept { due_.store(kForever, std::memory_order_seq_cst); }
  /// Call afterwards, with the time of the next work.
  void wake_again_by(Nanos time) noexcept {
    if (!wake_by(time)) set_timer();
  }

 private:
  struct Descriptor {
    explicit Descriptor(int opened);
    Descriptor(const Descriptor&) = delete;
    Descriptor& operator=(const Descriptor&) = delete;
    ~Descriptor();

    int number;
  };

  bool bring_forward(Nanos time) noexcept;
  void set_timer() const noexcept;

  Descriptor epoll_;
  Descriptor event_;
  Descriptor timer_;
  Atomic<Nanos> due_{kForever};
};

}  // namespace reconq::detail
