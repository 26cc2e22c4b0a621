// Decides which calls fail. Any thread may ask, and nothing here allocates.
#pragma once

#include <cstdint>
#include <exception>
#include <utility>

namespace reconq::stress::faults {

enum class Fault : std::uint8_t {
  slab,
  heap,
  map,
  hash,
  equality,
  copy,
  reconciler,
  hook,
  backoff,
  thread_hook,
  thread,
  merged_add,
  relocation,
  address_space,
  clock_jump,
  stop,
  interrupt,
};

/// A bit for each Fault.
using Faults = std::uint32_t;

template <class... Each>
constexpr Faults set_of(Each... each) noexcept {
  return ((1U << static_cast<unsigned>(each)) | ...);
}

inline constexpr Faults kMemory = set_of(Fault::slab, Fault::heap, Fault::map);

struct Injection {
  Faults faults = 0;
  /// Calls of those kinds that succeed first.
  std::uint64_t healthy = 0;
  /// Whether all later ones fail too, until mend().
  bool lasting = false;
};

void arm(const Injection& injection) noexcept;
void disarm() noexcept;
/// Ends an injection that has struck. One that has not stays armed.
void mend() noexcept;
/// The last that was armed. Only for the thread that arms.
const Injection& injection() noexcept;
/// How many calls it has failed.
std::uint64_t struck() noexcept;
/// The same for this thread alone, since it began.
std::uint64_t struck_this_thread() noexcept;
/// Whether the next call of one of these kinds is sure to fail.
bool failing(Faults faults) noexcept;

/// Whether this call is to fail.
bool strikes(Fault fault) noexcept;

struct Planted : std::exception {};

inline void throw_if_struck(Fault fault) {
  if (strikes(fault)) throw Planted();
}

/// For the faults that do not come through strikes().
void tally(Fault fault, std::uint64_t count = 1) noexcept;
std::uint64_t tallied(Fault fault) noexcept;
const char* name_of(Fault fault) noexcept;

/// Says for a scope whether faults reach this thread. They reach a new one.
class Exposure {
 public:
  explicit Exposure(bool exposed) noexcept : before_(std::exchange(exposed_, exposed)) {}
  Exposure(const Exposure&) = delete;
  Exposure& operator=(const Exposure&) = delete;
  ~Exposure() { exposed_ = before_; }

  static bool exposed() noexcept { return exposed_; }

 private:
  static inline thread_local bool exposed_ = true;
  bool before_;
};

}  // namespace reconq::stress::faults
