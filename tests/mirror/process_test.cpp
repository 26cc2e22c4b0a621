// Arguments, refusals, signals and the standard streams.
#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <string>
#include <vector>

#include "program.hpp"

namespace reconq::mirror_test {
namespace {

class Command : public MirrorTest {
 protected:
  void expect_refusal(const std::vector<std::string>& arguments, int status,
                      const std::string& message) {
    SCOPED_TRACE(testing::PrintToString(arguments));
    const auto all_but_logs = [&] {
      Snapshot all = snapshot(folder);
      for (const char* log : {".", "./stdout", "./stderr"}) all.erase(log);
      return all;
    };
    const Snapshot before = all_but_logs();
    Program refused(folder, arguments);
    EXPECT_EQ(refused.wait(), status);
    EXPECT_EQ(refused.times_said(message), 1) << refused.err();
    EXPECT_EQ(refused.out(), "");
    EXPECT_EQ(differences(before, all_but_logs()), "");
  }

  /// Takes no space, and far longer to read than any test waits.
  static void make_endless(const std::string& path) {
    write_file(path, "head");
    must(::truncate(path.c_str(), off_t{1} << 42));
  }
};

TEST_F(Command, ExplainsItsUsage) {
  const std::string usage = "usage: mirror_directory";
  expect_refusal({}, 2, usage);
  expect_refusal({source}, 2, usage);
  expect_refusal({source, ""}, 2, usage);
  expect_refusal({source, target, outside}, 2, usage);
  expect_refusal({source, target, "--force"}, 2, usage);
  Program help(folder, {"--help"});
  EXPECT_EQ(help.wait(), 0);
  EXPECT_TRUE(help.out().starts_with(usage));
}

TEST_F(Command, RefusesRootsThatAreNotDirectories) {
  make_link(folder + "/dangling", "missing");
  expect_refusal({"missing", target}, 1, "cannot read SOURCE missing");
  expect_refusal({"outside/precious", target}, 1, "Not a directory");
  expect_refusal({"--overwrite", source, "outside/precious"}, 1, "Not a directory");
  expect_refusal({source, "dangling"}, 1, "cannot read TARGET");
}

TEST_F(Command, RefusesTreesThatOverlap) {
  make_directory(source + "/sub");
  make_link(folder + "/alias", "source");
  for (const char* other : {"source", "source/", "alias", "source/sub", "source/new/deeper",
                            "alias/new", "missing/../alias/new", "."}) {
    expect_refusal({"--overwrite", source, other}, 1, "inside the other");
  }
  expect_refusal({"--overwrite", "alias/sub", source}, 1, "inside the other");
}

TEST_F(Command, OverwritesOnlyWhenTold) {
  make_directory(target + "/.hidden/sub");
  write_file(source + "/file", "text");
  expect_refusal({source, target}, 1, "--overwrite");
  start();
  EXPECT_EQ(differences_now(), "");
}

TEST_F(Command, TakesLinksAndRelativePathsAsRoots) {
  write_file(source + "/file", "text");
  make_directory(target);
  make_link(folder + "/-from", "source");
  make_link(folder + "/to", "target");
  program.emplace(folder, std::vector<std::string>{"--", "-from", "to/"});
  await_first_pass();
  EXPECT_EQ(differences_now(), "");
}

TEST_F(Command, CreatesTheTargetAndItsParents) {
  target = source + "-copy/of/it/";
  start();
  EXPECT_EQ(differences_now(), "");
}

TEST_F(Command, LeavesEqualFilesAloneAfterARestart) {
  write_file(source + "/file", "text");
  start();
  const struct stat before = status_of(target + "/file");
  start();
  EXPECT_EQ(status_of(target + "/file").st_ino, before.st_ino);
  EXPECT_EQ(status_of(target + "/file").st_ctim.tv_nsec, before.st_ctim.tv_nsec);
}

TEST_F(Command, EndsInTheMiddleOfACopyAndLeavesNothingBehind) {
  make_endless(source + "/huge");
  for (const int signal : {SIGINT, SIGTERM, SIGKILL}) {
    launch([] { std::signal(SIGINT, SIG_IGN); });  // As a shell starts a background job.
    ASSERT_TRUE(eventually([&] { return program->bytes_read() > 10'000'000; }));
    program->signal(signal);
    EXPECT_EQ(program->wait(), signal == SIGKILL ? -SIGKILL : 0);
    EXPECT_EQ(program->out() + program->err(), "");
    EXPECT_EQ(snapshot(target).size(), 1);
  }
  program.reset();
}

TEST_F(Command, CopiesOtherFilesWhileAHugeOneIsUnderWay) {
  start();
  make_endless(source + "/huge");
  ASSERT_TRUE(eventually([&] { return program->bytes_read() > 10'000'000; }));
  write_file(source + "/small", "text");
  EXPECT_TRUE(eventually([&] { return exists(target + "/small"); }));
}

TEST_F(Command, AnnouncesTheFirstPassThoughAFileNeverRests) {
  const std::string log = source + "/log";
  write_file(log, "");
  off_t size = 500'000'000;
  must(::truncate(log.c_str(), size));
  launch();
  EXPECT_TRUE(eventually([&] {
    must(::truncate(log.c_str(), ++size));
    return !program->out().empty();
  }));
  EXPECT_TRUE(exists(target + "/log"));
}

TEST_F(Command, OutlivesItsStandardStreams) {
  const std::array<std::function<void()>, 2> breakages{[] {
                                                         for (const int stream : {0, 1, 2})
                                                           ::close(stream);
                                                       },
                                                       [] {
                                                         std::array<int, 2> ends{};
                                                         must(::pipe2(ends.data(), O_CLOEXEC));
                                                         must(::dup2(ends[1], STDOUT_FILENO));
                                                       }};
  for (const auto& breakage : breakages) {
    launch(breakage);
    for (const char* name : {"/first", "/second"}) {
      write_file(source + name, std::to_string(&breakage - breakages.data()));
      ASSERT_TRUE(converges());
      ASSERT_TRUE(program->falls_idle());
    }
    program->signal(SIGTERM);
    EXPECT_EQ(program->wait(), 0);
  }
}

TEST_F(Command, EndsThoughNobodyReadsItsMessages) {
  for (int i = 0; i < 100; ++i) {
    must(::mkfifo((source + "/" + std::string(200, 'p') + std::to_string(i)).c_str(), 0600));
  }
  std::array<int, 2> ends{};
  must(::pipe2(ends.data(), O_CLOEXEC));
  must(::fcntl(ends[0], F_SETPIPE_SZ, 4096));
  launch([&] { must(::dup2(ends[1], STDERR_FILENO)); });
  EXPECT_TRUE(eventually([&] {
    int waiting = 0;
    return ::ioctl(ends[0], FIONREAD, &waiting) == 0 && waiting > 0;
  }));
  EXPECT_TRUE(program->falls_idle());
  program->signal(SIGTERM);
  EXPECT_EQ(program->wait(), 0);
  for (const int end : ends) ::close(end);
}

}  // namespace
}  // namespace reconq::mirror_test
