#include "driver/failures.hpp"

#include <algorithm>

#include "base/random_at.hpp"

namespace reconq::replay {

bool run_fails(const Options& options, std::uint64_t key_identity, std::uint32_t number) noexcept {
  if (number < options.fail_first) return true;
  if (options.fail_rate == 0) return false;
  const auto mix = [](std::uint64_t word) { return detail::random_at(word, 0); };
  const std::uint64_t bits = mix(mix(mix(options.seed) ^ key_identity) + number);
  return static_cast<double>(bits >> 11) * 0x1p-53 < options.fail_rate;
}

std::chrono::nanoseconds backoff_after(const Options& options, std::uint32_t failures) noexcept {
  if (failures == 0) return {};
  std::chrono::nanoseconds delay = options.backoff_base;
  for (std::uint32_t i = 1; i < std::min(failures, 64U) && delay < options.backoff_cap; ++i) {
    delay *= 2;
  }
  return std::min(delay, options.backoff_cap);
}

std::chrono::duration<double> fail_first_backoff(const Options& options) noexcept {
  std::chrono::duration<double> total{};
  for (std::uint32_t i = 1; i <= options.fail_first; ++i) total += backoff_after(options, i);
  return total;
}

}  // namespace reconq::replay
