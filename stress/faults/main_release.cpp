// The faults of the whole process, and those of the components that the tiny build lacks, on the
// library as it ships.
#include <array>

#include "parts.hpp"

int main(int argc, char** argv) {
  using namespace reconq::stress::faults;
  using enum Fault;
  const std::array parts{Part{"components", &fail_under_components, set_of(heap, map, thread)},
                         Part{"address-space", &cap_address_space, set_of(address_space)},
                         Part{"clocks", &jump_clocks, set_of(clock_jump)},
                         Part{"signals", &stop_and_interrupt, set_of(stop, interrupt)}};
  const std::array routines{ChildRoutine{"fill", &fill_under_cap},
                            ChildRoutine{"start", &start_under_cap},
                            ChildRoutine{"work", &work_through_signals}};
  return run_parts(parts, routines, argc, argv);
}
