#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <deque>
#include <future>
#include <map>
#include <mutex>
#include <set>
#include <vector>

#include <reconq/controller.hpp>

#include "kube/lease/lease_support.hpp"
#include "support/captured_log.hpp"

namespace reconq::test {
namespace {

constexpr std::size_t kBuckets = 8;
constexpr int kKeys = 40;

/// What the replicas of a test share. Each key runs over and over, so that most are in a run.
struct World {
  std::mutex mutex;
  std::condition_variable_any changed;
  std::set<std::string, std::less<>> running;
  std::map<std::string, std::string> last_ran_on;
  int overlaps = 0;
  bool holds_runs = false;

  void hold_runs(bool hold) {
    const std::lock_guard lock(mutex);
    holds_runs = hold;
    changed.notify_all();
  }
};

struct Replica {
  Replica(World& shared, const kube::Client& client, const kube::ShardOptions& options)
      : world(shared), name(options.lease.identity), shards(client, options) {
    shards.add_controller(controller, [] {
      std::vector<std::string> keys(kKeys);
      std::ranges::generate(keys, [n = 0]() mutable { return "key-" + std::to_string(n++); });
      return keys;
    });
    controller.start();
    shards.start();
  }

  Result reconcile(std::string_view key, Context& context) {
    std::unique_lock lock(world.mutex);
    if (!world.running.emplace(key).second) ++world.overlaps;
    world.last_ran_on[std::string(key)] = name;
    world.changed.wait_for(lock, context.stop_token(), 150ms, [] { return false; });
    world.changed.wait(lock, context.stop_token(), [&] { return !world.holds_runs; });
    if (context.stop_cause() == StopCause::lease_ending) ++interrupted;
    world.running.erase(std::string(key));
    return Result::after(0s);
  }

  World& world;
  const std::string name;
  std::atomic<int> interrupted{0};
  Controller<std::string> controller{std::bind_front(&Replica::reconcile, this),
                                     {.workers = kKeys}};
  kube::Shards shards;
};

class Sharding : public LeaseTest {
 protected:
  ~Sharding() override {
    replicas.clear();
    EXPECT_EQ(world.overlaps, 0);
  }

  Replica& join(const kube::Client& client) {
    return replicas.emplace_back(world, client,
                                 kube::ShardOptions{lease_of(std::to_string(joined++)), kBuckets});
  }

  /// Whether they come to hold so many buckets each, in any order, and run all the keys of those.
  bool settle_at(const std::multiset<std::size_t>& wanted) {
    return comes_true([&] {
      std::multiset<std::size_t> sizes;
      std::map<std::size_t, std::string> holders;
      for (const Replica& replica : replicas) {
        const std::vector<std::size_t> held = replica.shards.held();
        if (!held.empty()) sizes.insert(held.size());
        for (const std::size_t bucket : held) holders[bucket] = replica.name;
      }
      const std::lock_guard lock(world.mutex);
      return sizes == wanted && holders.size() == kBuckets && world.last_ran_on.size() == kKeys &&
             std::ranges::all_of(world.last_ran_on, [&](const auto& entry) {
               return holders[replicas[0].shards.bucket_of(entry.first)] == entry.second;
             });
    });
  }

  World world;
  std::deque<Replica> replicas;
  int joined = 0;
};

TEST_F(Sharding, ReplicasShareEvenlyAsTheyJoinAndLeave) {
  const CapturedLog log;
  join(admin);
  ASSERT_TRUE(settle_at({8}));
  join(admin);
  join(admin);
  ASSERT_TRUE(settle_at({2, 3, 3}));
  EXPECT_EQ(replicas[0].interrupted, 0);
  const std::vector<std::size_t> before = replicas[1].shards.held();
  replicas.pop_front();
  ASSERT_TRUE(settle_at({4, 4}));
  EXPECT_TRUE(std::ranges::includes(replicas[0].shards.held(), before));
  // The member that left is cleared away.
  EXPECT_TRUE(
      comes_true([&] { return admin.list(kLeases, {namespace_name}).size() == kBuckets + 2; }));
  replicas.clear();
  for (const LogRecord& record : log.records()) ADD_FAILURE() << record.message;
}

TEST_F(Sharding, ABucketIsReleasedOnlyAfterItsRunsHaveEnded) {
  const Replica& first = join(admin);
  ASSERT_TRUE(settle_at({8}));
  world.hold_runs(true);
  const auto held_since = std::chrono::steady_clock::now();
  const Replica& second = join(admin);
  // Its runs do not end by themselves, so they get the time of a lease, and are then stopped.
  ASSERT_TRUE(comes_true([&] { return second.shards.held().size() == 4; }));
  EXPECT_GT(std::chrono::steady_clock::now() - held_since, 6s);
  EXPECT_GT(first.interrupted, 0);
  world.hold_runs(false);
  EXPECT_TRUE(settle_at({4, 4}));
}

TEST_F(Sharding, OneThatIsCutOffStopsItsRunsLosesItsBucketsAndComesBack) {
  let_fragile_in(true);
  const Replica& first = join(fragile);
  join(admin);
  ASSERT_TRUE(settle_at({4, 4}));
  world.hold_runs(true);
  let_fragile_in(false);
  ASSERT_TRUE(settle_at({8}));
  EXPECT_GT(first.interrupted, 0);
  world.hold_runs(false);
  let_fragile_in(true);
  EXPECT_TRUE(settle_at({4, 4}));
}

TEST_F(Sharding, OneThatCanRenewButNotListOverrunsAHungRunBeforeItsBucketMoves) {
  const kube::Resource roles{"rbac.authorization.k8s.io/v1", "roles"};
  const auto allow = [&](const std::string& verbs) {
    admin.apply(roles,
                kube::Object::parse(R"({"apiVersion":"rbac.authorization.k8s.io/v1","kind":"Role",
        "metadata":{"name":"leases","namespace":")" +
                                    namespace_name + R"("},
        "rules":[{"apiGroups":["*"],"resources":["leases"],"verbs":)" +
                                    verbs + "}]}"));
  };
  allow(R"(["*"])");
  let_fragile_in(true, R"({"kind":"Role","name":"leases"})");
  std::promise<AsyncRun<std::string>> begun;
  std::atomic<std::int64_t> overran{0};
  Controller<std::string> controller(
      [&](AsyncRun<std::string> run) { begun.set_value(std::move(run)); });
  kube::ShardOptions options{lease_of("first"), 1};
  options.lease.on_overrun = [&] { overran = steady_nanos(); };
  kube::Shards first(fragile, options);
  first.add_controller(controller, [] { return std::vector<std::string>{"hangs"}; });
  controller.start();
  first.start();
  const AsyncRun<std::string> run = begun.get_future().get();

  allow(R"(["get","create","update"])");
  ASSERT_TRUE(comes_true([&] { return run.context().stop_cause() == StopCause::lease_ending; }));
  std::atomic<std::int64_t> moved{0};
  kube::ShardOptions heir{lease_of("second"), 1};
  heir.lease.on_change = [&](std::size_t held) {
    if (held == 1) moved = steady_nanos();
  };
  kube::Shards second(admin, heir);
  second.start();
  ASSERT_TRUE(comes_true([&] { return moved != 0; }));
  EXPECT_NE(overran, 0);
  EXPECT_LT(overran, moved);
}

TEST_F(Sharding, LeasesThatAreDeletedByHandComeBack) {
  const CapturedLog log;
  join(admin);
  join(admin);
  ASSERT_TRUE(settle_at({4, 4}));
  for (const std::string_view kind : {"-member-", "-bucket-"}) {
    for (const kube::Object& lease : admin.list(kLeases, {namespace_name})) {
      if (lease.name().find(kind) == std::string_view::npos) continue;
      admin.remove(kLeases, lease.key());
    }
    ASSERT_TRUE(comes_true([&] {
      return replicas[0].shards.held().size() + replicas[1].shards.held().size() < kBuckets;
    }));
    ASSERT_TRUE(settle_at({4, 4})) << kind;
    EXPECT_TRUE(std::ranges::any_of(log.records(), [&](const LogRecord& record) {
      return record.message.find(kind) != std::string::npos &&
             record.message.ends_with("was taken or deleted");
    })) << kind;
  }
}

TEST_F(Sharding, OneWithAnotherNumberOfBucketsHoldsNothingAndSaysWhy) {
  join(admin);
  ASSERT_TRUE(settle_at({8}));
  std::mutex mutex;
  std::vector<std::string> errors;
  kube::ShardOptions options{lease_of("other"), 16};
  options.lease.on_error = [&](const kube::LeaseError& error) {
    const std::lock_guard lock(mutex);
    errors.push_back(error.message);
  };
  Replica other(world, admin, options);
  ASSERT_TRUE(comes_true([&] {
    const std::lock_guard lock(mutex);
    return errors.size() >= 3;
  }));
  other.shards.stop();
  EXPECT_EQ(errors[0], "reconq: ShardOptions::buckets is 16, but Lease " + namespace_name +
                           "/test-bucket-0 is for \"8\"");
  EXPECT_EQ(other.controller.stats().runs, 0U);
  EXPECT_EQ(replicas[0].shards.held().size(), kBuckets);
}

TEST_F(Sharding, EveryKeyIsQueuedThoughListingFailsAndTheControllerIsSmall) {
  std::atomic<int> calls{0};
  std::atomic<int> runs{0};
  Controller<std::string> controller(
      [&](std::string_view, Context&) { return ++runs, Result::done(); },
      {.queue = {.max_keys = 2}});
  kube::Shards shards(admin, {lease_of("a"), 1});
  shards.add_controller(controller, [&] {
    if (++calls < 3) throw std::runtime_error("not yet");
    return std::vector<std::string>{"a", "b", "c", "d", "e"};
  });
  shards.start();
  ASSERT_TRUE(comes_true([&] { return controller.stats().refused != 0; }));
  controller.start();
  EXPECT_TRUE(comes_true([&] { return runs == 5; }));
  EXPECT_EQ(calls, 3);
}

TEST_F(Sharding, AKeyThatIsInNoCacheRunsOnceItsBucketHasMoved) {
  kube::Shards first(admin, {lease_of("first"), 1});
  first.start();
  ASSERT_TRUE(comes_true([&] { return !first.held().empty(); }));
  std::atomic<int> runs{0};
  Controller<std::string> controller(
      [&](std::string_view, Context&) { return ++runs, Result::done(); });
  kube::Shards second(admin, {lease_of("second"), 1});
  second.add_controller(controller, [] { return std::vector<std::string>(); });
  controller.start();
  second.start();
  controller.add("deleted");
  ASSERT_TRUE(controller.wait_idle(60s));
  EXPECT_EQ(runs, 0);
  first.stop();
  EXPECT_TRUE(comes_true([&] { return runs == 1; }));
}

TEST_F(Sharding, DroppedKeysThatWaitForRoomOutlastTheTerm) {
  const CapturedLog log;
  std::atomic<int> runs{0};
  std::atomic<int> terms{0};
  Controller<std::string> controller(
      [&](std::string_view, Context&) { return ++runs, Result::done(); },
      {.queue = {.max_keys = 1}});
  kube::ShardOptions options{lease_of("a"), 1};
  options.lease.on_change = [&](std::size_t held) { terms += static_cast<int>(held); };
  kube::Shards shards(admin, options);
  shards.add_controller(controller, [] { return std::vector<std::string>(); });
  controller.start();
  for (const char* key : {"a", "b", "c"}) {
    ASSERT_NE(controller.add(key), Added::full);
    ASSERT_TRUE(controller.wait_idle(60s));
  }
  controller.pause();
  shards.start();
  ASSERT_TRUE(comes_true([&] { return controller.stats().refused != 0; }));
  for (const kube::Object& lease : admin.list(kLeases, {namespace_name})) {
    if (lease.name().find("-member-") == std::string_view::npos) continue;
    admin.patch(kLeases, lease.key(), kube::Object::parse(R"({"spec":{"holderIdentity":""}})"));
  }
  ASSERT_TRUE(comes_true([&] { return terms == 2; }));
  controller.resume();
  EXPECT_TRUE(comes_true([&] { return runs == 3; }));
}

TEST_F(Sharding, ReplicasShareAgainAfterEtcdIsRestored) {
  join(admin);
  ASSERT_TRUE(settle_at({8}));
  cluster.back_up_etcd();
  join(admin);
  ASSERT_TRUE(settle_at({4, 4}));
  cluster.restore_etcd();
  join(admin);
  EXPECT_TRUE(settle_at({2, 3, 3}));
}

}  // namespace
}  // namespace reconq::test
