// Reading your own writes, against a server whose watch and lists lag as the test chooses.
#include <array>
#include <condition_variable>
#include <deque>
#include <future>
#include <latch>

#include <reconq/kube/values.hpp>

#include "kube/watch/scripted_source.hpp"
#include "support/captured_log.hpp"

namespace reconq::test {
namespace {

/// Bodies that the test sends, and the server's threads wait for.
class Channel {
 public:
  void send(std::string text) {
    const std::lock_guard lock(mutex_);
    texts_.push_back(std::move(text));
    changed_.notify_all();
  }
  /// Nothing once it is closed.
  std::optional<std::string> receive() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return closed_ || !texts_.empty(); });
    if (texts_.empty()) return std::nullopt;
    std::string text = std::move(texts_.front());
    texts_.pop_front();
    return text;
  }
  void close() {
    const std::lock_guard lock(mutex_);
    closed_ = true;
    changed_.notify_all();
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::string> texts_;
  bool closed_ = false;
};

class OwnWrites : public testing::Test {
 protected:
  ~OwnWrites() override {
    following.reset();
    lists.close();
    look_ups.close();
    watch.close();
  }

  /// Lists come from `lists`, those of one name from `look_ups`, and events from `watch`. A write
  /// is stored as it is sent.
  void answer(const FakeRequest& request, FakeReply& reply) {
    if (request.method == "DELETE") {
      const nlohmann::json body = nlohmann::json::parse(request.body);
      reply.send(200,
                 nlohmann::json{{"kind", "Status"}, {"details", body["preconditions"]}}.dump());
    } else if (request.method != "GET") {
      reply.send(200, request.body);
    } else if (request.query("watch").empty()) {
      const bool of_one =
          request.query("fieldSelector").find("metadata.name=") != std::string::npos;
      if (const auto list = (of_one ? look_ups : lists).receive())
        list->empty() ? reply.fail(500, "Down") : reply.send(200, *list);
    } else if (reply.begin_chunks()) {
      for (std::optional<std::string> text; (text = watch.receive()) && !text->empty();) {
        reply.chunk(*text);
        // The next text is for the watch that the source opens after this error.
        if (text->find("ERROR") != std::string::npos) break;
      }
      reply.end_chunks();
    }
  }

  void follow(const kube::Selection& selection = {}, kube::SourceOptions options = {}) {
    options.backoff = Backoff::exponential(1ms, 1ms);
    following.emplace(kube::make_source(client, things, selection, options));
  }
  static std::string list_of(int version, const std::string& items = {}) {
    return R"({"kind":"ThingList","apiVersion":"v1","metadata":{"resourceVersion":")" +
           std::to_string(version) + R"("},"items":[)" + items + "]}";
  }
  void list(int version, const std::string& items = {}) { lists.send(list_of(version, items)); }
  void sync(int version, const std::string& items = {}) {
    list(version, items);
    ASSERT_TRUE(following->informer.wait_for_sync({}, kPatience));
  }

  static Object thing(const std::string& name, int version, const std::string& uid = "u") {
    return Object::parse(item(name, version, uid))
        .merged(kube::to_object({{"apiVersion", "v1"}, {"kind", "Thing"}}));
  }
  void write(const std::string& name, int version, const std::string& uid = "u") const {
    client.update(things, thing(name, version, uid));
  }
  /// Call it once the watch is open, or the source first asks for a list to date the delete.
  void remove(const std::string& name, const std::string& uid) const {
    client.remove(things, "n/" + name, {.uid = uid});
  }

  void write_on_adding_a(Following<>& from, const kube::Resource& to,
                         std::latch& both_inside) const {
    from.informer.add_handler({.on_add =
                                   [&](const auto& event) {
                                     if (event.key != "n/a") return;
                                     both_inside.arrive_and_wait();
                                     client.update(to, thing("b", 12, "b"), {.timeout = 1h});
                                   },
                               .delivery = Delivery::direct});
  }

  /// Sends these events, and waits until the source has read them.
  void deliver(const std::string& events, int version_after) {
    const std::string mark = "mark" + std::to_string(version_after);
    watch.send(events + line("ADDED", item(mark, version_after, mark)));
    ASSERT_TRUE(comes_true([&] { return version_of(mark) != 0; }));
  }
  [[nodiscard]] int version_of(const std::string& name) const {
    const auto found = following->informer.store().get("n/" + name);
    return found ? std::stoi(std::string(found->resource_version())) : 0;
  }

  const kube::Resource things{"v1", "things"};
  Channel lists;
  Channel look_ups;
  Channel watch;
  const FakeServer server{
      [this](const FakeRequest& request, FakeReply& reply) { answer(request, reply); }};
  const kube::Client client{{.kubeconfig = server.kubeconfig()}};
  std::optional<Following<>> following;
};

TEST_F(OwnWrites, ALaggingWatchNeitherUndoesAWriteNorRepeatsIt) {
  follow();
  sync(10, item("a", 10));
  write("a", 20);
  EXPECT_EQ(version_of("a"), 20);
  deliver(line("MODIFIED", item("a", 11)) + line("DELETED", item("a", 12)), 13);
  EXPECT_EQ(version_of("a"), 20);
  deliver(line("MODIFIED", item("a", 20)) + line("MODIFIED", item("a", 21)), 22);
  EXPECT_EQ(version_of("a"), 21);
  EXPECT_EQ(following->events(5),
            (Texts{"add n/a", "update n/a", "add n/mark13", "update n/a", "add n/mark22"}));
}

TEST_F(OwnWrites, ALateReplyBringsNoGhostBack) {
  follow();
  sync(10);
  deliver(added("a", 11) + line("DELETED", item("a", 12)), 13);
  write("a", 11);
  EXPECT_EQ(version_of("a"), 0);
  write("b", 15, "b");
  write("b", 14, "b");
  EXPECT_EQ(version_of("b"), 15);
  remove("b", "b");
  write("b", 16, "b");
  EXPECT_EQ(version_of("b"), 0);
}

TEST_F(OwnWrites, ADeletedObjectStaysAwayAndItsSuccessorComes) {
  follow();
  sync(9, item("a", 9));
  deliver("", 10);
  remove("a", "u");
  EXPECT_EQ(version_of("a"), 0);
  deliver(line("DELETED", item("a", 11)) + added("a", 12), 13);
  EXPECT_EQ(version_of("a"), 0);
  deliver(line("DELETED", item("a", 14)) + line("ADDED", item("a", 15, "next")), 16);
  EXPECT_EQ(version_of("a"), 15);
}

TEST_F(OwnWrites, ALaggingWatchShowsNoEarlierObjectOfADeletedName) {
  follow();
  sync(9);
  deliver("", 10);
  look_ups.send(list_of(20));
  remove("a", "later");
  deliver(line("ADDED", item("a", 11, "earlier")), 12);
  EXPECT_EQ(version_of("a"), 0);
  deliver(line("ADDED", item("a", 21, "next")), 22);
  EXPECT_EQ(version_of("a"), 21);
}

TEST_F(OwnWrites, AHandlersDeleteRemovesAnEarlierObjectOfTheName) {
  follow();
  sync(10, item("a", 10, "earlier"));
  deliver("", 11);
  following->informer.add_handler({.on_add =
                                       [&](const auto& event) {
                                         if (event.key == "n/b") remove("a", "later");
                                       },
                                   .delivery = Delivery::direct});
  look_ups.send(list_of(20));
  write("b", 12, "b");
  EXPECT_EQ(version_of("a"), 0);
}

TEST_F(OwnWrites, ADeleteThatTheWatchHasAlreadyBroughtCostsNoList) {
  follow();
  sync(10, item("a", 10));
  deliver(line("DELETED", item("a", 11)), 12);
  look_ups.close();
  const std::size_t before = server.requests().size();
  remove("a", "u");
  EXPECT_EQ(server.requests().size(), before + 1);
}

TEST_F(OwnWrites, ADeleteIsForgottenOnlyOnceTheWatchHasPassedIt) {
  follow();
  sync(10, item("a", 10));
  deliver("", 11);
  remove("a", "u");
  list(30);  // For the server's version, as the watch is opened again.
  watch.send("");
  deliver(line("MODIFIED", item("a", 12)), 13);
  EXPECT_EQ(version_of("a"), 0);
  // No server gives a uid out again, so this shows only that it is no longer remembered.
  deliver(bookmark(30) + added("a", 31), 32);
  EXPECT_EQ(version_of("a"), 31);
}

TEST_F(OwnWrites, AListThatBeganEarlierKeepsTheWritesSince) {
  follow();
  ASSERT_TRUE(server.await_requests(1));
  write("new", 21, "new");
  write("changed", 22, "changed");
  write("outdated", 18, "outdated");
  look_ups.send(list_of(23));
  remove("gone", "gone");
  look_ups.send(list_of(23, item("again", 19, "second")));
  remove("again", "first");
  look_ups.send(list_of(26));
  remove("twice", "later");
  sync(20, item("changed", 5, "changed") + ',' + item("gone", 6, "gone") + ',' +
               item("again", 19, "second") + ',' + item("twice", 7, "earlier"));
  EXPECT_EQ(following->keys(), (Texts{"n/again", "n/changed", "n/new"}));
  EXPECT_EQ(version_of("changed"), 22);
}

TEST_F(OwnWrites, AListAfterARestoreIsCurrentAndLeavesNoGhost) {
  follow();
  sync(10);
  write("lost", 50, "lost");
  write("a", 51);
  list(7, item("a", 6));
  watch.send(error_line(410, "Expired"));
  deliver(line("MODIFIED", item("a", 8)), 9);
  EXPECT_EQ(following->keys(), (Texts{"n/a", "n/mark9"}));
  EXPECT_EQ(version_of("a"), 8);
  for (const FakeRequest& request : server.requests())
    EXPECT_EQ(request.query("resourceVersionMatch"), "");
}

TEST_F(OwnWrites, AFailedLookUpIsLoggedAndStillLeavesNoOlderVersion) {
  const CapturedLog log;
  follow({.fields = "spec.absent="});
  sync(10, item("a", 10));
  look_ups.send("");
  write("a", 11);
  EXPECT_EQ(version_of("a"), 11);
  ASSERT_EQ(log.records().size(), 1U);
  EXPECT_EQ(log.records()[0].key, "n/a");
}

TEST_F(OwnWrites, OtherNamespacesResourcesAndSourcesThatDeclineAreLeftAlone) {
  follow({.namespace_name = "nn"});
  sync(10);
  write("a", 11);
  EXPECT_EQ(version_of("a"), 0);
  follow({}, {.read_own_writes = false});
  sync(10);
  write("a", 11);
  EXPECT_EQ(version_of("a"), 0);
  follow();
  sync(10);
  client.update({"v1", "others"}, thing("a", 11));
  EXPECT_EQ(version_of("a"), 0);
}

TEST_F(OwnWrites, ADirectHandlerMayWriteToItsOwnInformer) {
  follow();
  sync(10);
  following->informer.add_handler({.on_add =
                                       [&](const auto& event) {
                                         if (event.key == "n/a") write("b", 12, "b");
                                       },
                                   .delivery = Delivery::direct});
  write("a", 11);
  EXPECT_EQ(version_of("b"), 12);
  EXPECT_EQ(following->errors(), Texts());
}

TEST_F(OwnWrites, AWriterWaitsForItsHandlersWritesThoughTheSourceMakesTheChange) {
  std::latch entered(1);
  std::latch released(1);
  std::atomic<bool> returned = false;
  const auto has_returned = [&] { return returned.load(); };
  follow();
  sync(10);
  following->informer.add_handler({.on_add =
                                       [&](const auto& event) {
                                         if (event.key == "n/stuck") {
                                           entered.count_down();
                                           released.wait();
                                         } else if (event.key == "n/a") {
                                           write("b", 13, "b");
                                         } else {
                                           EXPECT_FALSE(comes_true(has_returned, 50ms));
                                         }
                                       },
                                   .delivery = Delivery::direct});
  watch.send(added("stuck", 11));
  entered.wait();
  std::jthread writer([&] {
    write("a", 12, "a");
    returned = true;
    EXPECT_EQ(version_of("b"), 13);
  });
  EXPECT_FALSE(comes_true(has_returned, 50ms));
  released.count_down();
  writer.join();
  following.reset();
}

TEST_F(OwnWrites, AHandlerThatAlwaysWritesAgainStarvesNeitherItsWriterNorTheWatch) {
  std::atomic<int> version = 100;
  follow();
  sync(10, item("a", 10));
  following->informer.add_handler(
      {.on_update = [&](const auto&) { write("a", ++version); }, .delivery = Delivery::direct});
  write("a", 100);
  EXPECT_EQ(version_of("a"), 116);
  // The watch brings the write that was left out, and so the chain goes on.
  deliver(line("MODIFIED", item("a", 117)), 118);
  EXPECT_EQ(version_of("a"), 133);
  following.reset();
}

TEST_F(OwnWrites, AHandlerThatAlwaysWritesTwiceIsCutOffAsSoon) {
  std::atomic<int> version = 100;
  follow();
  sync(10, item("a", 10));
  following->informer.add_handler({.on_update =
                                       [&](const auto&) {
                                         write("a", ++version);
                                         write("a", ++version);
                                       },
                                   .delivery = Delivery::direct});
  write("a", 100);
  EXPECT_EQ(version_of("a"), 100 + 2 + 4 + 8 + 16);
  following.reset();
}

TEST_F(OwnWrites, AHandlerThatIsCatchingUpWaitsForNoOtherInformer) {
  follow();
  sync(10, item("a", 10));
  const kube::Resource others{"v1", "others"};
  Following<> second(kube::make_source(client, others));
  list(10);
  ASSERT_TRUE(second.informer.wait_for_sync({}, kPatience));
  std::latch both_inside(2);
  write_on_adding_a(second, things, both_inside);
  {
    const std::jthread other([&] { client.update(others, thing("a", 11)); });
    write_on_adding_a(*following, others, both_inside);
  }
  EXPECT_TRUE(
      comes_true([&] { return following->keys().size() == 2 && second.keys().size() == 2; }));
  EXPECT_EQ(following->errors(), Texts());
}

TEST_F(OwnWrites, TheHandlersOfTwoInformersMayWriteToEachOther) {
  follow();
  sync(10);
  const kube::Resource others{"v1", "others"};
  Following<> second(kube::make_source(client, others));
  list(10);
  ASSERT_TRUE(second.informer.wait_for_sync({}, kPatience));
  std::latch both_inside(2);
  write_on_adding_a(*following, others, both_inside);
  write_on_adding_a(second, things, both_inside);
  {
    const std::jthread other([&] { client.update(others, thing("a", 11)); });
    write("a", 11);
  }
  EXPECT_TRUE(
      comes_true([&] { return following->keys().size() == 2 && second.keys().size() == 2; }));
}

TEST_F(OwnWrites, BusyWritersKeepNeitherEachOtherNorTheWatchWaiting) {
  follow();
  sync(10);
  std::atomic<int> version = 100;
  // Each change lasts until another writer has come, so that the inbox is seldom empty.
  following->informer.add_handler({.on_update =
                                       [&](const auto&) {
                                         const std::size_t next = server.requests().size() + 1;
                                         comes_true(
                                             [&] { return server.requests().size() >= next; }, 1s);
                                       },
                                   .delivery = Delivery::direct});
  std::array<std::atomic<int>, 4> written{};
  std::vector<std::jthread> writers;
  writers.reserve(written.size());
  for (std::atomic<int>& count : written) {
    writers.emplace_back([&, name = std::to_string(writers.size())](const std::stop_token& stop) {
      for (; !stop.stop_requested(); ++count) write(name, ++version, name);
    });
  }
  EXPECT_TRUE(comes_true(
      [&] { return std::ranges::all_of(written, [](int count) { return count > 5; }); }));
  deliver("", 11);
  following->informer.stop();
}

TEST_F(OwnWrites, AStuckHandlerHoldsAWriterOnlyUntilItsTimeout) {
  std::promise<void> entered;
  std::promise<void> released;
  follow();
  sync(10);
  following->informer.add_handler({.on_add =
                                       [&](const auto& event) {
                                         if (event.key != "n/stuck") return;
                                         entered.set_value();
                                         released.get_future().wait();
                                       },
                                   .delivery = Delivery::direct});
  watch.send(added("stuck", 11));
  entered.get_future().wait();
  // On a slow machine, the request itself may time out.
  EXPECT_TRUE(comes_true([&] {
    try {
      client.update(things, thing("b", 12, "b"), {.timeout = 50ms});
      ADD_FAILURE() << "the write returned before it was in the store";
      return true;
    } catch (const kube::Error& error) {
      return std::string_view(error.what()).find("waiting for an informer") !=
             std::string_view::npos;
    }
  }));
  released.set_value();
  EXPECT_TRUE(comes_true([&] { return version_of("b") == 12; }));
  following.reset();
}

TEST_F(OwnWrites, WritersRaceWithTheWatchAndTheStop) {
  follow();
  sync(10);
  std::atomic<int> version = 10;
  std::mutex order;
  std::vector<std::jthread> writers;
  for (const char* name : {"a", "b", "c"}) {
    writers.emplace_back([&, name] {
      for (int round = 0; round < 100; ++round) {
        std::unique_lock lock(order);
        const int own = ++version;
        watch.send(line("MODIFIED", item(name, own, name)));
        lock.unlock();
        write(name, own, name);
        if (version < 200) {
          EXPECT_EQ(version_of(name), own);
        }
      }
    });
  }
  ASSERT_TRUE(comes_true([&] { return version >= 200; }));
  following->informer.stop();
}

}  // namespace
}  // namespace reconq::test
