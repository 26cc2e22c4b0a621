// Whose code is running. The guest is the code under test, and the host is all the rest.
//
// The linker may give the host an instrumented copy of any inline function, so the hooks cannot
// tell the two apart by who calls them.  Only files that are not instrumented may change the
// mode.
#pragma once

namespace reconq::explore {

inline bool guest_runs = false;

template <bool IsGuest>
class Mode {
 public:
  // The barriers keep the compiler from moving a hook, or an allocation, over the change.
  [[gnu::always_inline]] Mode() noexcept : before_(guest_runs) {
    asm volatile("" ::: "memory");
    guest_runs = IsGuest;
    asm volatile("" ::: "memory");
  }
  Mode(const Mode&) = delete;
  Mode& operator=(const Mode&) = delete;
  [[gnu::always_inline]] ~Mode() {
    asm volatile("" ::: "memory");
    guest_runs = before_;
    asm volatile("" ::: "memory");
  }

 private:
  bool before_;
};

using AsGuest = Mode<true>;
using AsHost = Mode<false>;

}  // namespace reconq::explore
