// Renames, storms and overflows: changes that come faster than the workers.
#include <fcntl.h>
#include <sys/inotify.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <random>
#include <string>
#include <system_error>
#include <vector>

#include "program.hpp"

namespace reconq::mirror_test {
namespace {

constexpr int kStorm = RECONQ_SANITIZED ? 10'000 : 100'000;

int swap_names(const std::string& first, const std::string& second) {
  return ::renameat2(AT_FDCWD, first.c_str(), AT_FDCWD, second.c_str(), RENAME_EXCHANGE);
}

/// Random changes among few names, so that they collide. Links lead nowhere, so none is followed.
class Storm {
 public:
  Storm(unsigned seed, std::vector<std::string> roots) : random_(seed), roots_(std::move(roots)) {}

  /// Counts only the changes that took effect, and in the first root.
  void make(int changes) {
    while (changes > 0) {
      const std::string next = path();
      if (change(next) && next.starts_with(roots_[0])) --changes;
    }
  }

 private:
  unsigned below(std::size_t bound) { return static_cast<unsigned>(random_() % bound); }

  /// A name in a directory that exists.
  std::string path() {
    std::string path = roots_[below(roots_.size())];
    struct stat status{};
    do {
      path += '/';
      path += static_cast<char>('a' + below(6));
    } while (below(4) != 0 && ::lstat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode));
    return path;
  }

  bool change(const std::string& path) {
    const unsigned kind = below(100);
    if (kind < 8) return ::mkdir(path.c_str(), 0755) == 0;
    if (kind < 20) return std::rename(path.c_str(), this->path().c_str()) == 0;
    if (kind < 30) return swap_names(path, this->path()) == 0;
    if (kind < 32) return ::symlink("nowhere", path.c_str()) == 0;
    if (kind < 60) return ::chmod(path.c_str(), 0700 + below(0100)) == 0;
    if (kind < 66) return std::remove(path.c_str()) == 0;
    try {
      if (kind < 67) {
        if (!exists(path)) return false;
        remove_tree(path);
      } else {
        write_file(path, std::to_string(1'000 + below(9'000)));
        if (kind < 85) set_time(path, {1, 0});
      }
      return true;
    } catch (const std::system_error&) {
      return false;
    }
  }

  std::mt19937 random_;
  std::vector<std::string> roots_;
};

class Races : public MirrorTest {
 protected:
  /// Equal trees do not show that the watches are right. This does.
  void expect_each_directory_watched() {
    ASSERT_TRUE(converges());
    ASSERT_TRUE(program->falls_idle());
    std::vector<std::string> directories{""};
    for (const auto& entry : std::filesystem::recursive_directory_iterator(source)) {
      if (!S_ISDIR(status_of(entry.path()).st_mode)) continue;
      directories.push_back(entry.path().string().substr(source.size()));
    }
    for (const std::string& root : {source, target}) {
      for (const std::string& path : directories) write_file(root + path + "/probe", root);
      ASSERT_TRUE(converges());
      ASSERT_TRUE(program->falls_idle());
    }
    EXPECT_TRUE(eventually([&] { return program->watch_count() == 2 * std::ssize(directories); }))
        << program->watch_count() << " watches for " << directories.size() << " directories";
  }

  static void make_branch(const std::string& path, const std::string& text) {
    make_directory(path + "/sub/deep");
    write_file(path + "/sub/deep/file", text);
    set_time(path + "/sub/deep/file", {1, 0});
  }

  /// Leaves the program frozen, and deaf to what happens next in the source.
  void overflow() {
    const int capacity = std::stoi(read_file("/proc/sys/fs/inotify/max_queued_events"));
    program->freeze();
    // Two names in turn, since the kernel merges an event with an equal one before it.
    for (const char* name : {"/0", "/1"}) write_file(source + name, "");
    for (int i = 0; i <= capacity; ++i) set_time(source + (i % 2 == 0 ? "/0" : "/1"), {i, 0});
  }
};

TEST_F(Races, WatchesFollowDirectoriesThatAreRenamed) {
  for (const char* name : {"/a", "/b", "/c", "/d"}) make_branch(source + name, name);
  make_branch(outside + "/new", "new");
  start();
  move(source + "/a", source + "/b/sub/a");
  move(source + "/c", outside + "/c");
  move(outside + "/new", source + "/new");
  expect_each_directory_watched();
  must(swap_names(source + "/b", source + "/d"));
  move(target + "/new", outside + "/taken");
  const Snapshot before = snapshot(outside + "/taken");
  expect_each_directory_watched();
  EXPECT_EQ(differences(before, snapshot(outside + "/taken")), "");
}

TEST_F(Races, ADirectoryThatLeavesAndComesBackIsComparedAgain) {
  make_branch(source + "/a", "old");
  start();
  ASSERT_TRUE(program->falls_idle());
  program->freeze();
  // With no event for the file, only a second look finds the change.
  must(::link((source + "/a/sub/deep/file").c_str(), (outside + "/name").c_str()));
  move(source + "/a", outside + "/a");
  write_file(outside + "/name", "new");
  move(outside + "/a", source + "/a");
  program->thaw();
  EXPECT_TRUE(converges());
}

TEST_F(Races, ConvergesAfterAStormInTheSource) {
  // At a lower priority, so that its four workers do not slow the storm to their own pace.
  start([] { must(::setpriority(PRIO_PROCESS, 0, std::max(5, ::getpriority(PRIO_PROCESS, 0)))); });
  std::vector<std::string> roots(15, source);
  roots.push_back(outside);
  Storm storm(1, roots);
  // In rounds, since a later change can hide one that was missed.
  for (int round = 0; round < 3; ++round) {
    storm.make(round == 0 ? kStorm : 500);
    ASSERT_TRUE(converges()) << "round " << round;
  }
  expect_each_directory_watched();
}

TEST_F(Races, ConvergesAfterAStormInBothTrees) {
  start();
  std::array storms{Storm(2, {source}), Storm(3, {target})};
  for (int i = 0; i < 2'000; ++i) {
    for (Storm& storm : storms) storm.make(1);
  }
  expect_each_directory_watched();
}

TEST_F(Races, RepairsAModeThatAnotherProgramKeptPuttingBack) {
  constexpr int kFiles = 4;
  const auto name = [](int file) { return "/" + std::to_string(file % kFiles); };
  for (int file = 0; file < kFiles; ++file) write_file(source + name(file), "text");
  start();
  for (int i = 0; i < 4 * kStorm; ++i) set_mode(target + name(i), 0777);
  ASSERT_TRUE(program->falls_idle());
  for (int file = 0; file < kFiles; ++file) set_mode(target + name(file), 0777);
  EXPECT_TRUE(converges());
}

TEST_F(Races, ConvergesWhereTemporaryFilesHaveNames) {
  for (int i = 0; i < 8; ++i) {
    write_file(source + "/large" + std::to_string(i), std::string(2'000'000, 'x'));
  }
  start([] { fail_system_call(SYS_openat, O_TMPFILE & ~O_DIRECTORY, EOPNOTSUPP); });
  EXPECT_EQ(differences_now(), "");  // So no worker removed another's temporary file.
  Storm(4, {source}).make(2'000);
  EXPECT_TRUE(converges());
}

TEST_F(Races, ConvergesAfterTheKernelsQueueOverflows) {
  for (const char* name : {"/same", "/renamed", "/removed"}) make_branch(source + name, "old");
  start();
  ASSERT_TRUE(program->falls_idle());
  overflow();
  make_branch(source + "/same", "new");  // The same size and time.
  make_branch(source + "/added", "new");
  move(source + "/renamed", source + "/same/sub/renamed");
  remove_tree(source + "/removed");
  program->thaw();
  EXPECT_TRUE(program->says("overflowed"));
  expect_each_directory_watched();
}

TEST_F(Races, FollowsNoLinkThatIsSwappedInForADirectory) {
  make_directory(source + "/a");
  write_file(source + "/a/precious", "lost");
  make_directory(outside + "/sub");
  write_file(outside + "/sub/secret", "secret");
  const Snapshot before = snapshot(outside);
  const int spy = must(::inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
  for (const char* path : {"", "/sub"}) {
    must(::inotify_add_watch(spy, (outside + path).c_str(), IN_ACCESS | IN_MODIFY));
  }
  start();

  // Each tree has events waiting for paths that now lead through a link.
  for (const std::string& root : {target, source}) {
    ASSERT_TRUE(program->falls_idle());
    program->freeze();
    write_file(source + "/a/precious", root);
    make_directory(source + "/a/sub");
    move(root + "/a", root + "/b");
    make_link(root + "/a", outside);
    program->thaw();
    ASSERT_TRUE(converges());
  }

  // And while the workers are inside. A swap in the target fails if a worker has a name removed.
  for (int i = 0; i < kStorm / 5; ++i) {
    const std::string& root = i % 2 == 0 ? source : target;
    swap_names(root + "/a", root + "/b");
  }
  expect_each_directory_watched();
  std::array<char, 4096> events{};
  EXPECT_EQ(::read(spy, events.data(), events.size()), -1) << "it read or wrote outside";
  ::close(spy);
  EXPECT_EQ(differences(before, snapshot(outside)), "");
}

}  // namespace
}  // namespace reconq::mirror_test
