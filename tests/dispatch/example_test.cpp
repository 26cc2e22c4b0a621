// Runs examples/api_dispatcher.cpp.
#include <sstream>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include "support/child.hpp"

namespace reconq::test {
namespace {

TEST(DispatcherExample, TheServerGetsOnlyTheRequestsThatMatter) {
  const Exit exit = run_child(RECONQ_EXAMPLE, {});
  EXPECT_EQ(exit.status, 0);
  EXPECT_EQ(exit.err, "");

  // The pods' calls run in parallel, so only each pod's own lines have an order.
  const auto lines_of = [&](const std::string& prefix) {
    std::vector<std::string> lines;
    std::istringstream out(exit.out);
    for (std::string line; std::getline(out, line);) {
      if (line.starts_with(prefix)) lines.push_back(line.substr(prefix.size()));
    }
    return lines;
  };
  using Lines = std::vector<std::string>;
  EXPECT_EQ(lines_of("server: web "),
            Lines{"patched: nominated=node-1 Ready=False Scheduled=True"});
  EXPECT_EQ(lines_of("server: db "), (Lines{"throttled", "bound to node-2"}));
  EXPECT_EQ(lines_of("server: cache "), Lines{});
  EXPECT_EQ(lines_of("informer: "), Lines{"web is nominated for node-1"});
  EXPECT_EQ(lines_of("outcome: web "),
            (Lines{"first patch overwritten", "second patch succeeded"}));
  EXPECT_EQ(lines_of("outcome: db "), (Lines{"patch overwritten", "late patch skipped"}));
  EXPECT_EQ(lines_of("outcome: cache "), Lines{"patch skipped"});
  EXPECT_EQ(lines_of("binding: "), Lines{"succeeded after 2 attempts"});
}

}  // namespace
}  // namespace reconq::test
