// What is copied, and how each kind of change in either tree is followed.
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <fstream>
#include <string>
#include <utility>

#include "program.hpp"

namespace reconq::mirror_test {
namespace {

using Entries = MirrorTest;

void make_one_of_each(const std::string& root) {
  make_directory(root + "/empty");
  make_directory(root + "/a/b");
  write_file(root + "/a/b/file", "text");
  set_time(root + "/a/b/file", {1'000'000'000, 123'456'789});
  write_file(root + "/a/nothing", "");
  set_time(root + "/a/nothing", {-1'000, 0});
  write_file(root + "/script", "echo");
  set_mode(root + "/script", 0751);
  write_file(root + "/large", std::string(200'000, 'x') + std::string(300'000, '\0') + "end");
  make_link(root + "/relative", "a/b");
  set_time(root + "/relative", {1'234, 5});
  make_link(root + "/dangling", "missing");
  make_link(root + "/loop", "loop");
  for (const std::string& name :
       {std::string("new\nline"), std::string("\xff\xfe"), std::string(255, 'n'),
        std::string("-rf"), std::string(" "), std::string("..."), std::string(".mirror-1")}) {
    const std::string directory = std::string(root).append("/").append(name);
    make_directory(directory);
    write_file(std::string(directory).append("/").append(name), name);
  }
  set_mode(root + "/empty", 01777);
  set_mode(root + "/a", 0710);
}

TEST_F(Entries, AreAllThereWhenTheFirstPassIsAnnounced) {
  make_one_of_each(source);
  start();
  EXPECT_EQ(differences_now(), "");
  EXPECT_EQ(program->err(), "");
}

TEST_F(Entries, AreCopiedAndRemovedWhileItRuns) {
  start();
  make_one_of_each(source + "/new");
  ASSERT_TRUE(converges());
  remove_tree(source + "/new");
  EXPECT_TRUE(converges());
}

TEST_F(Entries, FollowAChangeOfModeOrTimeInPlace) {
  make_one_of_each(source);
  start();
  const ino_t inode = status_of(target + "/script").st_ino;
  set_mode(source + "/script", 0600);
  set_mode(source + "/a/b", 0700);
  set_mode(source, 0750);
  set_time(source + "/large", {5, 6});
  set_time(source + "/loop", {7, 8});
  set_time(source + "/empty", {9, 10});
  EXPECT_TRUE(converges());
  EXPECT_EQ(status_of(target + "/script").st_ino, inode);
}

TEST_F(Entries, ChangeFromEveryTypeToEveryOther) {
  const auto make = [](const std::string& path, int type, const std::string& text) {
    if (type == 0) write_file(path, text);
    if (type == 1) make_link(path, text);
    if (type == 2) make_one_of_each(path + "/" + text);
  };
  const auto path = [&](int pair) { return source + "/" + std::to_string(pair); };
  for (int pair = 0; pair < 9; ++pair) make(path(pair), pair / 3, "old");
  start();
  program->freeze();
  for (int pair = 0; pair < 9; ++pair) {
    remove_tree(path(pair));
    make(path(pair), pair % 3, "new");
  }
  program->thaw();
  EXPECT_TRUE(converges());
}

TEST_F(Entries, DoNotLendTheRightsOfTheCopysOwner) {
  write_file(source + "/program", "code");
  set_mode(source + "/program", 06755);
  start();
  EXPECT_EQ(status_of(target + "/program").st_mode & 07777, 0755);
  EXPECT_TRUE(program->falls_idle());
}

TEST_F(Entries, ThatAreSpecialAreSkippedWithOneMessage) {
  make_directory(target);
  write_file(target + "/pipe\n", "what it was before");
  must(::mkfifo((source + "/pipe\n").c_str(), 0600));
  must(::mknod((source + "/socket").c_str(), S_IFSOCK | 0600, 0));
  must(::mkfifo((target + "/file").c_str(), 0600));
  write_file(source + "/file", "");
  start();
  set_mode(source + "/pipe\n", 0644);
  ASSERT_TRUE(program->falls_idle());
  EXPECT_EQ(program->times_said("pipe\\x0a: skipped"), 1) << program->err();
  EXPECT_EQ(program->times_said("socket: skipped"), 1);
  Snapshot wanted = snapshot(source);
  wanted.erase("./pipe\n");
  wanted.erase("./socket");
  EXPECT_EQ(differences(wanted, snapshot(target)), "");
}

TEST_F(Entries, MayLieDeeperThanPathMaxAndTheLimitOnOpenFiles) {
  make_directory(source + "/top");
  int at = must(::open((source + "/top").c_str(), O_PATH | O_CLOEXEC));
  const std::string name(40, 'd');
  for (int depth = 0; depth < 300; ++depth) {
    must(::mkdirat(at, name.c_str(), 0755));
    const int next = must(::openat(at, name.c_str(), O_PATH | O_CLOEXEC));
    ::close(std::exchange(at, next));
  }
  start([] {
    const rlimit few{64, 64};
    must(::setrlimit(RLIMIT_NOFILE, &few));
  });
  EXPECT_EQ(differences_now(), "");
  must(::symlinkat("bottom", at, "link"));
  ::close(at);
  ASSERT_TRUE(converges());
  move(source + "/top", source + "/renamed");
  EXPECT_TRUE(converges());
  EXPECT_EQ(program->err(), "");
}

TEST_F(Entries, ThatAreSparseStaySparse) {
  write_file(source + "/disk", "head");
  must(::truncate((source + "/disk").c_str(), 32 << 20));
  start();
  EXPECT_EQ(differences_now(), "");
  EXPECT_LT(status_of(target + "/disk").st_blocks * 512, 1 << 20);
}

TEST_F(Entries, AreCopiedWhenRewrittenWithTheSameSizeAndTime) {
  std::string contents(200'000, 'a');
  write_file(source + "/file", contents);
  start();
  const timespec time = status_of(source + "/file").st_mtim;
  program->freeze();
  contents.back() = 'b';
  write_file(source + "/file", contents);
  set_time(source + "/file", time);
  program->thaw();
  EXPECT_TRUE(converges());
}

TEST_F(Entries, AreReplacedAndNeverRewritten) {
  write_file(source + "/file", "old");
  start();
  std::ifstream reader(target + "/file");
  write_file(source + "/file", "new");
  ASSERT_TRUE(converges());
  std::string word;
  reader >> word;
  EXPECT_EQ(word, "old");
}

TEST_F(Entries, FollowAWriteThroughAnyHardLinkInTheSource) {
  make_directory(source + "/sub");
  write_file(source + "/first", "1");
  start();
  ASSERT_TRUE(program->falls_idle());
  program->freeze();
  must(::link((source + "/first").c_str(), (source + "/sub/second").c_str()));
  write_file(source + "/sub/second", "2");
  program->thaw();
  ASSERT_TRUE(converges());
  for (const char* name : {"/first", "/sub/second"}) {
    ASSERT_TRUE(program->falls_idle());
    write_file(source + name, name);
    ASSERT_TRUE(converges());
  }
}

TEST_F(Entries, AreNeverWrittenThroughALinkInTheTarget) {
  make_directory(target);
  make_directory(source + "/directory");
  write_file(source + "/directory/precious", "lost");
  make_link(target + "/directory", outside);
  make_link(target + "/unwanted", outside);
  write_file(source + "/file", "lost");
  make_link(target + "/file", outside + "/precious");
  for (const char* name : {"/hard", "/hard-and-equal"}) {
    write_file(source + name, name == std::string("/hard") ? "lost" : "keep");
    set_mode(source + name, 0400);
    must(::link((outside + "/precious").c_str(), (target + name).c_str()));
  }
  // These differ only in time, which is set in place.
  make_link(source + "/link", outside + "/precious");
  make_link(target + "/link", outside + "/precious");
  set_time(source + "/link", {1, 2});
  const Snapshot before = snapshot(outside);
  start();
  EXPECT_EQ(differences_now(), "");
  EXPECT_EQ(differences(before, snapshot(outside)), "");
  EXPECT_EQ(program->watch_count(), 4);
}

TEST_F(Entries, ThatDriftInTheTargetAreRepairedAndThenAllIsQuiet) {
  make_one_of_each(source);
  start();
  ASSERT_TRUE(program->falls_idle());
  const Snapshot before = snapshot(source);
  program->freeze();
  remove_tree(target + "/script");
  remove_tree(target + "/-rf");
  write_file(target + "/a/b/file", "TEXT");
  set_time(target + "/a/b/file", status_of(source + "/a/b/file").st_mtim);
  make_one_of_each(target + "/empty/extra");
  move(target + "/...", target + "/moved");
  set_mode(target + "/large", 0);
  set_mode(target, 0777);
  program->thaw();
  EXPECT_TRUE(converges());
  EXPECT_TRUE(program->falls_idle());
  EXPECT_EQ(differences(before, snapshot(source)), "");
}

}  // namespace
}  // namespace reconq::mirror_test
