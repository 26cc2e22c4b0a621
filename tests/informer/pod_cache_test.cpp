// Runs examples/pod_cache.cpp, and compares its output with what the stream itself implies.
#include <gtest/gtest.h>
#include <unistd.h>

#include <cstddef>
#include <filesystem>
#include <fstream>
#include <map>
#include <set>
#include <sstream>
#include <string>
#include <vector>

#include "replay/support.hpp"
#include "support/child.hpp"

namespace reconq::replay::test {
namespace {

using reconq::test::Exit;

Exit run_program(std::vector<std::string> arguments) {
  return reconq::test::run_child(RECONQ_EXAMPLE, std::move(arguments));
}

/// The string after the first `"name":`. In the recording, that is the pod's own for each name
/// below.
std::string field(const std::string& line, const std::string& name) {
  const std::string opening = '"' + name + "\":\"";
  const std::size_t at = line.find(opening);
  if (at == std::string::npos) return {};
  const std::size_t first = at + opening.size();
  return line.substr(first, line.find('"', first) - first);
}

struct Expected {
  std::string output;
  std::size_t pods = 0;
  int tombstones = 0;
};

/// Shares no code with the example: it compares the matching pods before and after each line, or
/// before and after the gap.
Expected expected(const std::string& label, const std::string& value, int gap_first = 0,
                  int gap_last = 0) {
  using Pods = std::map<std::string, std::pair<std::string, std::string>>;  // Node and version.
  Pods now;
  Pods known;
  std::set<std::string> exist;
  std::map<std::string, int> counts;
  std::istringstream lines(sample_text("pods.jsonl.gz"));
  int number = 0;
  for (std::string line; std::getline(lines, line);) {
    ++number;
    const std::string key = field(line, "namespace") + '/' + field(line, "name");
    now.erase(key);
    exist.erase(key);
    if (field(line, "type") != "DELETED") {
      exist.insert(key);
      if (field(line, label) == value && !field(line, "nodeName").empty()) {
        now[key] = {field(line, "nodeName"), field(line, "resourceVersion")};
      }
    }
    if (number >= gap_first && number < gap_last) continue;
    for (const auto& [name, pod] : known) {
      if (now.contains(name)) continue;
      ++counts[number == gap_last && !exist.contains(name) ? "tombstones" : "deletes"];
    }
    for (const auto& [name, pod] : now) {
      if (!known.contains(name) || known[name] != pod)
        ++counts[known.contains(name) ? "updates" : "adds"];
    }
    known = now;
  }
  std::set<std::string> rows;
  for (const auto& [key, pod] : known) rows.insert(pod.first + ' ' + key + '\n');
  std::ostringstream out;
  for (const std::string& row : rows) out << row;
  out << counts["adds"] << " adds, " << counts["updates"] << " updates, " << counts["deletes"]
      << " deletes, " << counts["tombstones"] << " tombstones\n";
  return {out.str(), rows.size(), counts["tombstones"]};
}

class PodCache : public testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove(path); }

  Exit run_on(const std::string& content, std::vector<std::string> arguments = {}) const {
    std::ofstream(path, std::ios::binary) << content;
    arguments.push_back(path);
    return run_program(std::move(arguments));
  }

  static std::string watched(const std::string& type, const std::string& name,
                             const std::string& version, const std::string& node,
                             const std::string& tier = "reclaimed") {
    std::ostringstream out;
    out << R"({"type":")" << type << R"(","object":{"metadata":{"namespace":"n","name":")" << name
        << R"(","resourceVersion":")" << version << R"(","labels":{"tier":")" << tier
        << R"("}},"spec":{"nodeName":")" << node << "\"}}}\n";
    return out.str();
  }

  static testing::AssertionResult fails_with(const Exit& exit, std::string_view message) {
    if (exit.status != 1 || !exit.out.empty()) {
      return testing::AssertionFailure() << "status " << exit.status << ", output " << exit.out;
    }
    return contains(exit.err, message);
  }

  std::string path = testing::TempDir() + "pod_cache_test." + std::to_string(getpid());
};

TEST_F(PodCache, KeepsTheReclaimedPodsOfTheRecordingByDefault) {
  const Expected want = expected("tier", "reclaimed");
  ASSERT_GT(want.pods, 0);
  const Exit exit = run_program({});
  EXPECT_EQ(exit.status, 0);
  EXPECT_EQ(exit.out, want.output);
  EXPECT_EQ(exit.err, "");
}

TEST_F(PodCache, FollowsPodsThatAreScheduledAndDeleted) {
  EXPECT_EQ(run_program({"--label", "app=crunch"}).out, expected("app", "crunch").output);
}

TEST_F(PodCache, DropsThePodsThatWereDeletedInAGap) {
  const Expected want = expected("app", "crunch", 3000, 3600);
  ASSERT_GT(want.tombstones, 0);
  EXPECT_EQ(run_program({"--label", "app=crunch", "--gap", "3000", "3600"}).out, want.output);
}

TEST_F(PodCache, FollowsPodsThatMoveOrLoseTheLabelInAGapThatOutlastsTheFile) {
  const std::string stream =
      watched("ADDED", "moves", "1", "x") + watched("ADDED", "goes", "2", "x") +
      watched("ADDED", "leaves", "3", "x") + "\n{\"type\":\"BOOKMARK\"}\n" +
      watched("DELETED", "moves", "4", "x") + watched("ADDED", "moves", "5", "y") +
      watched("MODIFIED", "goes", "6", "z") + watched("DELETED", "goes", "7", "z") +
      watched("MODIFIED", "leaves", "8", "x", "shared");
  EXPECT_EQ(run_on(stream, {"--gap", "6", "99"}).out,
            "y n/moves\n4 adds, 0 updates, 1 deletes, 2 tombstones\n");
  EXPECT_EQ(run_on("").out, "0 adds, 0 updates, 0 deletes, 0 tombstones\n");
}

TEST_F(PodCache, NamesTheFileAndLineOfBadInput) {
  const std::string good = watched("ADDED", "a", "1", "x");
  EXPECT_TRUE(fails_with(run_on(good + "{\"type\":"), path + ":2: "));
  EXPECT_TRUE(fails_with(run_on(good + "[]\n"), path + ":2: no string at /type"));
  EXPECT_TRUE(fails_with(run_on(R"({"type":"ADDED"})"), ":1: no string at /object/metadata/name"));
  EXPECT_TRUE(fails_with(run_on(R"({"type":"ERROR"})"), ":1: an event of type ERROR"));
  EXPECT_TRUE(fails_with(run_on(gzip(good).substr(0, 40)), "cut short"));
  EXPECT_TRUE(fails_with(run_on(gzip(std::string(17U << 20U, 'x'))), "over 16 MiB"));
  EXPECT_TRUE(fails_with(run_program({path + ".absent"}), "cannot open " + path + ".absent"));
  EXPECT_TRUE(fails_with(run_program({testing::TempDir()}), "unreadable"));
}

TEST_F(PodCache, RejectsBadArguments) {
  EXPECT_TRUE(fails_with(run_program({"--label", "tier"}), "usage"));
  EXPECT_TRUE(fails_with(run_program({"--gap", "1"}), "usage"));
  EXPECT_TRUE(fails_with(run_program({"--gap", "1", "2x"}), "line numbers"));
  EXPECT_TRUE(fails_with(run_program({"--gap", "2", "1"}), "reversed"));
}

}  // namespace
}  // namespace reconq::replay::test
