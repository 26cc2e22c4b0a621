// Where an informer's errors go: to its hook, or else to the log.
#include <stdexcept>

#include "informer/support.hpp"
#include "support/captured_log.hpp"

namespace reconq::test {
namespace {

class Logged : public testing::Test {
 protected:
  void start(InformerOptions<std::string, Pod> options = {}) {
    options.clock = &clock;
    informer.emplace(tap, std::move(options));
    informer->start();
    tap->sink().replace({});
  }

  /// "level source key: message"
  [[nodiscard]] Lines lines(std::size_t count = 0) const {
    Lines all;
    for (const LogRecord& record : log.await(count)) {
      all.push_back((record.level == LogLevel::error ? "error " : "warning ") + record.source +
                    ' ' + record.key + ": " + record.message);
    }
    return all;
  }

  static std::exception_ptr failure(const char* what) {
    return std::make_exception_ptr(std::runtime_error(what));
  }

  CapturedLog log;
  ManualClock clock;
  std::shared_ptr<Tap<std::string, Pod>> tap = std::make_shared<Tap<std::string, Pod>>();
  std::optional<PodInformer> informer;
};

TEST_F(Logged, ASourceThatFailsWithNoHookAndItIsTheLastError) {
  const auto forbidden = [](Sink<int, int>&, const std::stop_token&) {
    throw std::runtime_error("403 Forbidden");
  };
  Informer<int, int> numbers(std::make_shared<Scripted<int, int>>(forbidden), {.clock = &clock});
  EXPECT_EQ(numbers.last_error(), nullptr);
  numbers.start();
  EXPECT_EQ(lines(1), Lines{"error informer : source failed: 403 Forbidden"});
  EXPECT_EQ(detail::message_of(numbers.last_error()), "403 Forbidden");
}

TEST_F(Logged, EachKindOfErrorWithItsKeyAndCause) {
  const auto fail = [](const auto&...) -> bool { throw std::runtime_error("no"); };
  start({.name = "pods", .same_identity = fail});
  tap->sink().upsert("a", pod(1));
  tap->sink().report("b", failure("too deep"));
  tap->sink().upsert("a", pod(2));
  informer->add_index("node", [](const Pod&) -> std::string { throw std::runtime_error("no"); });
  informer->add_handler({.on_add = fail, .delivery = Delivery::direct}, {.name = "audit"});
  EXPECT_EQ(lines(), (Lines{"error pods b: source failed: too deep",
                            "error pods a: same_version or same_identity failed: no",
                            "error pods a: index node failed: no",
                            "error pods a: handler audit failed: no"}));
  EXPECT_EQ(detail::message_of(informer->last_error()), "too deep");
}

TEST_F(Logged, NotWhatAHookTakesUnlessItThrows) {
  start({.on_error = [](const InformerError<std::string>& error) {
    if (error.key == "b") throw std::runtime_error("hook");
  }});
  tap->sink().report("a", failure("taken"));
  tap->sink().report("b", failure("missed"));
  EXPECT_EQ(lines(), (Lines{"error informer b: source failed: missed",
                            "error informer b: on_error threw: hook"}));
  EXPECT_EQ(informer->stats().source_errors, 2);
}

TEST_F(Logged, AFullQueueButNotAClosedOne) {
  Queue<std::string> queue({.max_keys = 1});
  start();
  enqueue_key(*informer, queue);
  tap->sink().upsert("a", pod(1));
  tap->sink().upsert("b", pod(1));
  queue.shutdown();
  tap->sink().upsert("c", pod(1));
  informer->stop();
  EXPECT_EQ(lines(), Lines{"warning informer b: handler keeps a key until its queue has room"});
  EXPECT_EQ(informer->stats().refused_adds, 2);
  EXPECT_EQ(informer->stats().dropped, 1);
}

TEST_F(Logged, AWaitFromAHandlerForItself) {
  start();
  informer->add_handler({.on_add = [&](const auto&) {
    EXPECT_TRUE(informer->wait_for_sync());
    EXPECT_FALSE(informer->flush(1h));
  }});
  tap->sink().upsert("a", pod(1));
  EXPECT_EQ(lines(1), Lines{"warning informer : flush did not wait, since it would have waited "
                            "for its own caller"});
  informer->stop();
}

}  // namespace
}  // namespace reconq::test
