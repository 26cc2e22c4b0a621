#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "support/child.hpp"

namespace reconq::replay::test {

using reconq::test::Exit;
using reconq::test::Wiring;

/// reconq-replay, running as a child.
class Process : public reconq::test::Child {
 public:
  explicit Process(std::vector<std::string> arguments, Wiring wiring = Wiring::pipes)
      : Child(RECONQ_REPLAY, std::move(arguments), wiring) {}
};

inline Exit run_program(std::vector<std::string> arguments, std::string_view input = {},
                        Wiring wiring = Wiring::pipes) {
  return reconq::test::run_child(RECONQ_REPLAY, std::move(arguments), input, wiring);
}

}  // namespace reconq::replay::test
