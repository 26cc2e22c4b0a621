// What it does without permission, space or watches, and when a root goes.
#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <functional>
#include <string>
#include <utility>

#include "../../examples/mirror/grace.hpp"
#include "program.hpp"

namespace reconq::mirror_test {
namespace {

class Failures : public MirrorTest {
 protected:
  void expect_fatal(const std::string& message) {
    EXPECT_EQ(program->wait(), 1);
    EXPECT_EQ(program->times_said(message), 1) << program->err();
    program.reset();
  }

  /// Mounts a tmpfs that only this process and its children see. False if that is not allowed.
  static bool mount_privately(const std::string& path) {
    return ::unshare(CLONE_NEWNS) == 0 &&
           ::mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0 &&
           ::mount("tmpfs", path.c_str(), "tmpfs", 0, nullptr) == 0;
  }
};

TEST_F(Failures, ASourceThatIsRemovedOrReplacedLeavesTheTargetAlone) {
  const std::array<std::function<void()>, 4> losses{
      [&] { remove_tree(source); }, [&] { move(source, outside + "/moved"); },
      [&] {
        remove_tree(source);
        make_directory(source);
      },
      [&] {  // No event tells of this, until something in the old tree changes.
        move(folder + "/above", outside + "/above");
        make_directory(source);
        write_file(outside + "/above/source/sub/file", "changed");
      }};
  source = folder + "/above/source";
  for (const auto& lose : losses) {
    make_directory(source + "/sub");
    write_file(source + "/sub/file", "text");
    start();
    ASSERT_TRUE(program->falls_idle());
    const Snapshot before = snapshot(target);
    program->freeze();
    lose();
    program->thaw();
    expect_fatal("SOURCE " + source + " was removed, moved or unmounted");
    EXPECT_EQ(differences(before, snapshot(target)), "");
  }
}

TEST_F(Failures, ASourceThatIsRemovedSlowlyLeavesTheTargetAlone) {
  constexpr int kFiles = 120;
  const auto path = [&](int file) { return source + "/" + std::to_string(file); };
  for (int file = 0; file < kFiles; ++file) write_file(path(file), "text");
  start();
  ASSERT_TRUE(program->falls_idle());
  // One for each recheck, so over a second in all: longer than the delay of a single removal.
  int removed = 0;
  bool stalled = false;
  auto last = std::chrono::steady_clock::now();
  eventually([&] {
    remove_tree(removed < kFiles ? path(removed) : source);
    const auto now = std::chrono::steady_clock::now();
    stalled |= now - std::exchange(last, now) > std::chrono::milliseconds(80);
    return ++removed > kFiles;
  });
  expect_fatal("was removed, moved or unmounted");
  if (stalled) GTEST_SKIP() << "the machine is too busy to remove files at a steady pace";
  EXPECT_EQ(snapshot(target).size(), kFiles + 1);
}

TEST(Grace, LetsAHeldKeyGoAtAnyPaceOfRemovals) {
  using mirror::Grace;
  using std::chrono::milliseconds;
  const auto start = Grace::Clock::time_point{} + std::chrono::hours(1);
  for (milliseconds pace{1}; pace < 4 * Grace::kQuiet; ++pace) {
    Grace grace;
    auto removal = start;
    auto run = start + Grace::kQuiet / 2;
    for (;; run += Grace::kQuiet) {
      for (; removal <= run; removal += pace) grace.on_removal(removal);
      if (!grace.holds(run)) break;
      ASSERT_TRUE(run < start + Grace::kLongest) << "a removal every " << pace.count() << " ms";
    }
  }
}

TEST_F(Failures, ATargetThatIsMovedStopsIt) {
  start();
  move(target, outside + "/moved");
  expect_fatal("TARGET " + target + " was removed, moved or unmounted");
  EXPECT_FALSE(exists(target));
}

TEST_F(Failures, ASourceThatIsUnmountedLeavesTheTargetAlone) {
  if (!mount_privately(source)) GTEST_SKIP() << "needs the right to mount";
  write_file(source + "/file", "text");
  start();
  EXPECT_TRUE(eventually([&] { return ::umount(source.c_str()) == 0; }));
  expect_fatal("was removed, moved or unmounted");
  EXPECT_EQ(read_file(target + "/file"), "text");
}

TEST_F(Failures, AMountInTheTargetIsNotEmptied) {
  const std::string mounted = target + "/unwanted/disk";
  make_directory(mounted);
  if (!mount_privately(mounted)) GTEST_SKIP() << "needs the right to mount";
  write_file(mounted + "/file", "text");
  start();
  EXPECT_TRUE(program->says("unwanted/disk: will not enter a mount point"));
  EXPECT_TRUE(exists(mounted + "/file"));
  must(::umount2(mounted.c_str(), MNT_DETACH));
  EXPECT_TRUE(converges());
}

TEST_F(Failures, ASourceThatABindMountHidesInTheTargetIsNotEmptied) {
  if (!mount_privately(outside)) GTEST_SKIP() << "needs the right to mount";
  must(::umount(outside.c_str()));
  make_directory(target + "/inner");
  write_file(target + "/inner/file", "text");
  must(::mount((target + "/inner").c_str(), source.c_str(), nullptr, MS_BIND, nullptr));
  launch();
  expect_fatal("inside the other");
  EXPECT_TRUE(exists(source + "/file"));
  must(::umount(source.c_str()));
}

TEST_F(Failures, ATimeThatTheTargetCannotHoldCausesNoLoop) {
  if (!mount_privately(source)) GTEST_SKIP() << "needs the right to mount";
  write_file(source + "/file", "text");
  set_time(source + "/file", {100'000'000'000, 0});  // Past the range of ext4 and XFS.
  start();
  EXPECT_TRUE(program->falls_idle());
  EXPECT_EQ(read_file(target + "/file"), "text");
  must(::umount2(source.c_str(), MNT_DETACH));
  expect_fatal("was removed, moved or unmounted");
}

TEST_F(Failures, RootsFromAContainersImageAreNotLostAtTheirFirstWrite) {
  if (!mount_privately(outside)) GTEST_SKIP() << "needs the right to mount";
  for (const char* path : {"/image/source", "/image/target", "/upper", "/work"}) {
    make_directory(outside + path);
  }
  const std::string merged = source;
  const std::string layers =
      "lowerdir=" + outside + "/image,upperdir=" + outside + "/upper,workdir=" + outside + "/work";
  const bool mounted = ::mount("overlay", merged.c_str(), "overlay", 0, layers.c_str()) == 0;
  must(::umount2(outside.c_str(), MNT_DETACH));
  if (!mounted) GTEST_SKIP() << "needs overlayfs";
  source = merged + "/source";
  target = merged + "/target";
  start();
  EXPECT_TRUE(program->falls_idle());
  write_file(source + "/file", "text");
  EXPECT_TRUE(converges());
  program->signal(SIGTERM);
  EXPECT_EQ(program->wait(), 0);
  must(::umount2(merged.c_str(), MNT_DETACH));
}

TEST_F(Failures, AMissingOrRefusedOpenat2StopsItBeforeAnyChange) {
  write_file(source + "/file", "text");
  for (const int error : {ENOSYS, EPERM}) {
    launch([&] { fail_system_call(SYS_openat2, ~0U, error); });
    expect_fatal("needs openat2");
    ASSERT_FALSE(exists(target));
  }
}

TEST_F(Failures, RunningOutOfWatchesNamesTheSysctl) {
  launch([] { fail_system_call(SYS_inotify_add_watch, ~0U, ENOSPC); });
  program->wait();
  EXPECT_EQ(program->out(), "");
  expect_fatal("fs.inotify.max_user_watches");
}

TEST_F(Failures, ACopyThatDoesNotFitKeepsTheOldOneAndLeavesNothingBehind) {
  for (const bool unnamed_files : {true, false}) {
    write_file(source + "/file", "small");
    start([&] {
      const rlimit size{100'000, 100'000};
      must(::setrlimit(RLIMIT_FSIZE, &size));
      if (!unnamed_files) fail_system_call(SYS_openat, O_TMPFILE & ~O_DIRECTORY, EOPNOTSUPP);
    });
    write_file(outside + "/large", std::string(200'000, 'x'));
    move(outside + "/large", source + "/file");
    EXPECT_TRUE(program->says("file: cannot write the copy"));
    EXPECT_TRUE(program->falls_idle());
    program->signal(SIGTERM);
    EXPECT_EQ(program->wait(), 0);
    EXPECT_EQ(program->times_said("\n"), 1) << program->err();
    EXPECT_EQ(read_file(target + "/file"), "small");
    EXPECT_EQ(snapshot(target).size(), 2);
  }
}

/// Permissions mean nothing to root, so it becomes nobody for these.
class Unprivileged : public MirrorTest {
 protected:
  void SetUp() override {
    if (::getuid() == 0 && (::setegid(kNobody) != 0 || ::seteuid(kNobody) != 0)) {
      GTEST_SKIP() << "cannot become another user";
    }
    MirrorTest::SetUp();
  }

  void TearDown() override {
    must(::seteuid(::getuid()));
    must(::setegid(::getgid()));
    MirrorTest::TearDown();
  }

  static constexpr uid_t kNobody = 65'534;
};

TEST_F(Unprivileged, FillsChangesAndRemovesReadOnlyDirectories) {
  make_directory(source + "/top/locked");
  for (int i = 0; i < 200; ++i) {
    const std::string path = source + "/top/locked/" + std::to_string(i);
    write_file(path, path);
    set_mode(path, 0444);
  }
  make_link(source + "/top/locked/link", "0");
  set_mode(source + "/top/locked", 0555);
  set_mode(source + "/top", 0500);
  start();
  EXPECT_TRUE(converges());
  set_mode(source + "/top/locked/7", 0644);
  write_file(source + "/top/locked/7", "changed");
  EXPECT_TRUE(converges());
  EXPECT_TRUE(program->falls_idle());
  remove_tree(source + "/top");
  EXPECT_TRUE(converges());
  EXPECT_EQ(program->err(), "");
}

TEST_F(Unprivileged, RepairsATargetThatItMayNotRead) {
  make_directory(source + "/sub");
  write_file(source + "/sub/file", "text");
  start();
  program->freeze();
  make_directory(target + "/unwanted/inner");
  for (const char* path : {"/sub/file", "/sub", "/unwanted/inner", "/unwanted", ""}) {
    set_mode(target + path, 0);
  }
  program->thaw();
  EXPECT_TRUE(converges());
}

TEST_F(Unprivileged, CanReadItsCopyOfAFileThatOnlyOthersMayRead) {
  if (::getuid() != 0) GTEST_SKIP() << "needs a second user";
  must(::seteuid(0));
  write_file(source + "/file", "text");
  set_mode(source + "/file", 0044);
  must(::seteuid(kNobody));
  start();
  EXPECT_TRUE(program->falls_idle());
  EXPECT_EQ(read_file(target + "/file"), "text");
}

TEST_F(Unprivileged, KeepsTheCopyOfWhatItCannotReadAndSaysSoOnce) {
  make_directory(source + "/closed");
  write_file(source + "/closed/inner", "old");
  write_file(source + "/file", "old");
  start();
  ASSERT_TRUE(program->falls_idle());
  const Snapshot before = snapshot(target);
  program->freeze();
  write_file(source + "/closed/inner", "new");
  write_file(source + "/file", "new");
  set_mode(source + "/closed", 0);
  set_mode(source + "/file", 0);
  program->thaw();
  ASSERT_TRUE(program->says(" closed/inner: cannot"));
  ASSERT_TRUE(program->falls_idle());  // Only once the retries are far apart.
  for (const char* message : {" file: cannot", " closed: cannot", " closed/inner: cannot"}) {
    EXPECT_EQ(program->times_said(message), 1) << program->err();
  }
  EXPECT_EQ(differences(before, snapshot(target)), "");
  set_mode(source + "/closed", 0755);
  set_mode(source + "/file", 0644);
  EXPECT_TRUE(converges());
}

}  // namespace
}  // namespace reconq::mirror_test
