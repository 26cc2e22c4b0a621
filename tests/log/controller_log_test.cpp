// What a controller logs, and how a handler is called.
#include <cstdint>
#include <exception>
#include <latch>
#include <ostream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "support/captured_log.hpp"
#include "support/runs.hpp"

namespace reconq::test {
namespace {

using Texts = std::vector<std::string>;

Texts texts_of(const CapturedLog& log) {
  Texts texts;
  for (const LogRecord& record : log.records()) {
    EXPECT_EQ(record.level, LogLevel::error);
    texts.push_back(record.source + " | " + record.key + " | " + record.message);
  }
  return texts;
}

const auto kThrows = [](const auto&, Context&) -> Result {
  throw std::runtime_error("bad config");
};

template <class Key, class Hash = std::hash<Key>>
Texts log_of_one_failure(const Key& key) {
  const CapturedLog log;
  Controller<Key, Hash> controller(kThrows, {.name = "pods"});
  controller.add(key);
  controller.run_ready();
  return texts_of(log);
}

struct Route {
  int id = 0;
  friend bool operator==(const Route&, const Route&) = default;
};
struct PrintableRoute : Route {
  friend std::ostream& operator<<(std::ostream& out, const PrintableRoute& route) {
    return out << "route " << route.id;
  }
};
struct RouteHash {
  std::size_t operator()(const Route& route) const { return static_cast<std::size_t>(route.id); }
};

TEST(ControllerLog, AnExceptionIsLoggedWithItsSourceKeyAndCause) {
  const std::string cause = " | the run failed: bad config";
  EXPECT_EQ(log_of_one_failure<std::string>("shop/web"), Texts{"pods | shop/web" + cause});
  EXPECT_EQ(log_of_one_failure(-7), Texts{"pods | -7" + cause});
  EXPECT_EQ((log_of_one_failure<PrintableRoute, RouteHash>({{3}})),
            Texts{"pods | route 3" + cause});
  EXPECT_EQ((log_of_one_failure<Route, RouteHash>({3})),
            Texts{"pods | (a key with no operator<<)" + cause});
}

TEST(ControllerLog, AKeyMayBeAnIntegerThatToStringDoesNotTake) {
  __extension__ using Wide = unsigned __int128;
  static_assert(std::is_integral_v<Wide>);
  EXPECT_EQ(detail::key_text(Wide{7}), "(a key with no operator<<)");
}

TEST(ControllerLog, AFailedAsyncRunIsLogged) {
  const CapturedLog log;
  Mailbox mailbox;
  Controller<int> controller(mailbox.reconciler());
  controller.add(1);
  controller.run_ready();
  mailbox.only().fail(std::make_exception_ptr(42));
  EXPECT_EQ(texts_of(log),
            Texts{"controller | 1 | the run failed: an exception that is not a std::exception"});
}

TEST(ControllerLog, AKeyThatIsGivenUpIsLogged) {
  const CapturedLog log;
  Controller<int> controller(
      [](int key, Context&) { return key == 1 ? Result::give_up() : Result::retry(); },
      {.max_retries = 0});
  controller.add_many(Ints{1, 2});
  controller.run_ready();
  EXPECT_EQ(texts_of(log), (Texts{"controller | 1 | given up by its reconciler",
                                  "controller | 2 | given up: it is past max_retries"}));
}

TEST(ControllerLog, WhatHooksTakeIsNotLoggedNorAreOrdinaryResults) {
  const CapturedLog log;
  int told = 0;
  Controller<int> controller(
      [](int key, Context&) {
        if (key == 0) throw std::runtime_error("bad config");
        if (key == 1) return Result::give_up();
        return key == 2 ? Result::retry() : Result::done();
      },
      {},
      {.on_error = [&](int, const std::exception_ptr&) { ++told; },
       .on_give_up = [&](int, std::uint32_t) { ++told; }});
  controller.add_many(keys_from(0, 4));
  controller.run_ready();
  EXPECT_EQ(told, 2);
  EXPECT_EQ(texts_of(log), Texts{});
}

TEST(ControllerLog, AHookThatThrowsIsLoggedWithTheErrorThatItDidNotTake) {
  const CapturedLog log;
  Controller<int> controller(kThrows, {}, {.on_error = [](int, const std::exception_ptr&) {
                               throw std::range_error("no");
                             }});
  controller.add(1);
  controller.run_ready();
  EXPECT_EQ(texts_of(log), (Texts{"controller | 1 | Hooks::on_error threw: no",
                                  "controller | 1 | the run failed: bad config"}));
}

TEST(ControllerLog, AHandlerThatBlocksHoldsUpNoAddAndNoOtherWorker) {
  std::latch logging(1);
  std::latch release(1);
  Counter runs;
  {
    Controller<int> controller(
        [&](int key, Context&) {
          if (key == 0) throw std::runtime_error("bad config");
          runs.bump();
          return Result::done();
        },
        {.workers = 2, .queue = {.backoff = Backoff::exponential(1h, 1h)}});
    set_log_handler([&](const LogRecord&) {
      logging.count_down();
      release.wait();
    });
    controller.add(0);
    controller.start();
    logging.wait();
    controller.add_many(keys_from(1, 100));
    await([&] { return runs.value() == 100; });
    release.count_down();
  }
  set_log_handler({});
}

}  // namespace
}  // namespace reconq::test
