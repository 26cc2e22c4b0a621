// Each macro selects a mistake that must not compile. With none, this is a correct program.
#include <memory>
#include <span>
#include <string>

#include <reconq/reconq.hpp>

struct NoHash {
  int id = 0;
  bool operator==(const NoHash&) const = default;
};

struct NoEquality {
  int id = 0;
};

struct ById {
  std::size_t operator()(const auto& key) const { return std::hash<int>()(key.id); }
};

struct Patch {
  static constexpr std::string_view type = "patch";
  reconq::Result execute(reconq::Context& /*context*/) { return reconq::Result::done(); }
};

// The key and its operator are not complete until after the class that holds the queue.
struct Holder {
  struct Key {
    int id = 0;
  };
  reconq::Queue<Key, ById> queue;
};
bool operator==(const Holder::Key& left, const Holder::Key& right) { return left.id == right.id; }

int main() {  // NOLINT(bugprone-exception-escape)
  using reconq::AsyncRun, reconq::Context, reconq::Controller, reconq::Result;
#if defined(NO_CONTEXT)
  Controller<int> controller([](int) { return Result::done(); });
#elif defined(NO_RESULT)
  Controller<int> controller([](int, Context&) {}, {.workers = 2});
#elif defined(WRONG_KEY)
  Controller<std::string> controller([](const std::string&, Context&) { return Result::done(); });
#elif defined(BATCH_RESULT)
  Controller<int> controller([](std::span<AsyncRun<int> >) { return Result::done(); });
#elif defined(ASYNC_RESULT)
  Controller<int> controller([](AsyncRun<int>) { return Result::done(); });
#elif defined(NOT_MOVED)
  auto reconcile = [own = std::make_unique<int>()](int, Context&) { return Result::done(); };
  Controller<int> controller(reconcile);
#elif defined(QUEUE_HASH)
  reconq::Queue<NoHash> queue;
  queue.add({});
#elif defined(QUEUE_EQUALITY)
  reconq::Queue<NoEquality, ById> queue;
  queue.add({});
#elif defined(CONTROLLER_HASH)
  Controller<NoHash> controller([](const NoHash&, Context&) { return Result::done(); });
  controller.add({});
#elif defined(DISPATCHER_HASH)
  reconq::Dispatcher<NoHash> dispatcher;
  dispatcher.add({}, Patch{});
#elif defined(INFORMER_HASH)
  reconq::Informer<NoHash, int> informer(std::make_shared<reconq::MemorySource<NoHash, int> >());
  informer.start();
#else
  Controller<NoHash, ById> controller([](const NoHash&, Context&) { return Result::done(); });
  controller.add({});
  reconq::Dispatcher<NoHash, std::monostate, ById> dispatcher;
  dispatcher.add({}, Patch{});
  Holder().queue.add({});
#endif
}
