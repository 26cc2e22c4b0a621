// Runs examples/api_dispatcher.cpp.
#include <list>
#include <sstream>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include "support/child.hpp"

namespace reconq::test {
namespace {

void expect_only_the_requests_that_matter(const Exit& exit) {
  SCOPED_TRACE(exit.out);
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

// Its workers print at once, and a line that another cuts into shows in only some runs.
TEST(DispatcherExample, TheServerGetsOnlyTheRequestsThatMatter) {
  for (int round = 0; round < 50 && !HasFailure(); ++round) {
    std::list<Child> runs;
    while (runs.size() < 8) runs.emplace_back(RECONQ_EXAMPLE, std::vector<std::string>{});
    for (Child& run : runs) expect_only_the_requests_that_matter(run.wait());
  }
}

}  // namespace
}  // namespace reconq::test
