// Who calls the queue, with what, and in which order.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include <reconq/queue_options.hpp>

#include "ledger.hpp"

namespace reconq::sharing {

struct Shape {
  std::size_t producers;
  std::size_t consumers;
};

enum class Load : std::uint8_t {
  backlog,   ///< Consumers stay thousands of keys behind.
  polling,   ///< They keep up, and about half of their calls find nothing.
  sleeping,  ///< They keep up, and sleep in get.
  merging,   ///< Producers add keys that are ready already.
  delaying,  ///< Producers add keys with a delay.
};
inline constexpr std::array kLoadNames{"backlog", "polling", "sleeping", "merging", "delaying"};

Report measure(Shape shape, Load load, QueueOptions options = {});

}  // namespace reconq::sharing
