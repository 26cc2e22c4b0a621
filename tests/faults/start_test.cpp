#include <array>
#include <cstdint>
#include <cstdlib>

#include "faults/parts.hpp"
#include "support/helpers.hpp"

namespace reconq::test {
namespace {

TEST(WorkerWithNoMemoryForItsArena, FailsTheCallThatStartsItAndNotTheProcess) {
  if (RECONQ_SANITIZED != 0) GTEST_SKIP() << "a sanitizer cannot run under a cap on address space";
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto start = [](std::uint64_t worker) {
    stress::faults::start_under_cap(std::array{worker});
    std::_Exit(EXIT_SUCCESS);
  };
  EXPECT_EXIT(start(0), testing::ExitedWithCode(EXIT_SUCCESS), "");
  EXPECT_EXIT(start(1), testing::ExitedWithCode(EXIT_SUCCESS), "");
}

}  // namespace
}  // namespace reconq::test
