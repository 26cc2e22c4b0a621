// The descriptor that the caller's event loop watches. Any thread may call it. Lock-free, apart
// from the kernel.
//
// It is an epoll descriptor over two others: an eventfd that says a key may be ready, and a timerfd
// for housekeeping. A thread that lowers the deadline `due_` then sets the timerfd, and repeats
// until `due_` has not changed meanwhile, so the last thread leaves the right time. All accesses to
// `due_` are seq_cst.
#pragma once

#include "base/seam.hpp"

namespace reconq::detail {

class LoopFd {
 public:
  /// Throws std::system_error.
  LoopFd();

  [[nodiscard]] int fd() const noexcept { return epoll_.number; }

  void signal() const noexcept;
  /// Clears the signal, and returns whether it was set.
  [[nodiscard]] bool clear_signal() const noexcept;

  /// Makes the descriptor readable from `time` on. Returns false, and does nothing, if the time
  /// already set is no later.
  bool wake_by(Nanos time) noexcept {
    return time < due_.load(std::memory_order_seq_cst) && bring_forward(time);
  }
  /// Call before looking for work, so that no wake_by() during the search is lost.
  void forget_time() noexcept { due_.store(kForever, std::memory_order_seq_cst); }
  /// Call after looking for work, with the time at which the next work is due.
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
