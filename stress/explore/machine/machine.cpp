#include "machine/machine.hpp"

#include <sys/single_threaded.h>

#include "machine/arena.hpp"
#include "machine/atomics.hpp"
#include "machine/descriptors.hpp"
#include "machine/mode.hpp"
#include "machine/seam.hpp"
#include "machine/shadow.hpp"
#include "machine/system.hpp"

namespace reconq::explore {

std::uint64_t execute(const Setting& setting, const std::function<void()>& main) {
  // Or std::shared_ptr would count without atomics.
  __libc_single_threaded = 0;
  reset_arena();
  reset_atomics();
  reset_descriptors();
  reset_locks();
  reset_kernel(setting.entropy);
  starved = 0;
  active_chooser = &setting.chooser;
  const std::uint64_t steps = run_threads(main, setting.freeze);
  exploring = false;
  check_for_leaks();
  if (open_descriptors() != 0) fail("a descriptor is left open");
  return steps;
}

void begin_exploring() {
  for (ThreadId id = 0; id < threads_made(); ++id) views[id].clock.join(views[current].clock);
  exploring = true;
  wake(Wait::start, nullptr);
}

}  // namespace reconq::explore

namespace reconq::detail::seam {

bool admit_allocation() noexcept { return !explore::contains(explore::starved, explore::current); }

void before_spin() noexcept {
  const explore::AsHost host;
  explore::spin();
}

void before_publishing_fence() noexcept { explore::views[explore::current].publishing = true; }

void note_usable(const void* memory, std::size_t bytes, bool usable) noexcept {
  using explore::Site;
  const explore::AsHost host;
  if (usable) return explore::mark_usable(memory, bytes);
  explore::mark_free(memory, bytes, RECONQ_CALLER);
}

}  // namespace reconq::detail::seam
