// The tenant and the reasons that the ready-made handlers give to their keys.
#include <cstddef>
#include <cstdint>
#include <functional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include <reconq/controller.hpp>

#include "informer/support.hpp"
#include "support/runs.hpp"

namespace reconq::test {
namespace {

std::string_view namespace_in(std::string_view key) { return key.substr(0, key.find('/')); }

class EnqueueTenant : public InformerTest {
 protected:
  void TearDown() override { informer.stop(); }

  static std::string tenant_in(const auto& target, const auto& key) {
    const auto info = target.inspect(key);
    return info ? info->tenant : "(not live)";
  }

  Queue<std::string> queue{{.clock = &clock}};
  Queue<std::string> small{{.max_keys = 1, .clock = &clock}};
  Queue<std::int64_t> numbers{{.clock = &clock}};
};

TEST_F(EnqueueTenant, NamespacesTakeTurns) {
  enqueue_key(informer, queue, {.tenant = namespace_in});
  start_with();
  for (const char* key : {"a/1", "a/2", "a/3", "b/1", "b/2"}) sink().upsert(key, pod(1));
  EXPECT_EQ(drain(queue), (Lines{"a/1", "b/1", "a/2", "b/2", "a/3"}));
}

TEST_F(EnqueueTenant, EveryKindOfEventHasTheTenantAndTheReasons) {
  enqueue_key(informer, queue, {.resync_period = 1s, .tenant = namespace_in, .reasons = 6});
  const auto expect_added_by = [&](const char* event) {
    SCOPED_TRACE(event);
    EXPECT_EQ(tenant_in(queue, "a/1"), "a");
    EXPECT_EQ(queue.inspect("a/1").value_or(KeyInfo()).reasons, 6);
    EXPECT_EQ(drain(queue), Lines{"a/1"});
  };
  start_with({{"a/1", pod(1)}});
  expect_added_by("an initial add");
  clock.advance(1s);
  events();
  expect_added_by("a resync");
  sink().upsert("a/1", pod(2));
  expect_added_by("an update");
  sink().erase("a/1");
  expect_added_by("a delete");
  sink().upsert("a/1", pod(3));
  expect_added_by("an add");
}

TEST_F(EnqueueTenant, ItComesFromTheOwnerOrTheMappedKey) {
  enqueue_owner(informer, queue, &Pod::node, {.tenant = namespace_in, .reasons = 1});
  enqueue_mapped(informer, queue, &Pod::tags, {.tenant = namespace_in, .reasons = 2});
  start_with({{"a/1", pod(1, "b/1", {"c/1", "d/1", "b/1"})}});
  EXPECT_EQ(tenant_in(queue, "b/1"), "b");
  EXPECT_EQ(tenant_in(queue, "c/1"), "c");
  EXPECT_EQ(tenant_in(queue, "d/1"), "d");
  EXPECT_EQ(queue.inspect("b/1").value_or(KeyInfo()).reasons, 3);
  EXPECT_EQ(queue.inspect("c/1").value_or(KeyInfo()).reasons, 2);
}

TEST_F(EnqueueTenant, AStringOrAViewOutlastsItsEventInAKeptKey) {
  Queue<std::string> other({.max_keys = 1, .clock = &clock});
  const std::string name(100, 'n');  // Too long to be stored inside a std::string.
  enqueue_key(informer, small, {.tenant = namespace_in, .reasons = 4});
  enqueue_key(informer, other,
              {.tenant = [](std::string_view key) { return std::string(namespace_in(key)); }});
  start_with();
  for (const std::string& key : {name + "a/1", name + "b/1", name + "c/1"}) {
    sink().upsert(key, pod(1));
    sink().erase(key);
  }
  std::size_t kept = 4;
  for (const char* last : {"a", "b", "c"}) {
    await([&] {
      clock.advance(1s);
      return informer.stats().backlog == kept;
    });
    const std::string key = name + last + "/1";
    EXPECT_EQ(tenant_in(small, key), name + last);
    EXPECT_EQ(tenant_in(other, key), name + last);
    EXPECT_EQ(small.inspect(key).value_or(KeyInfo()).reasons, 4);
    take(small).done();
    take(other).done();
    kept -= 2;
  }
  informer.stop();
}

TEST_F(EnqueueTenant, ItTakesTheTargetsTypeOfKey) {
  struct Names {
    Added add(std::string_view /*text*/, const AddOptions& options) const {
      journal.write(std::string(options.tenant));
      return Added::queued;
    }
    Journal& journal;
  } names{journal};
  Controller<int> controller([](int, Context&) { return Result::done(); });
  const auto digits = [](const auto& key) { return std::to_string(key); };

  enqueue_owner(informer, numbers, &Pod::version, {.tenant = digits});
  enqueue_mapped(informer, controller, [](const Pod&) { return Ints{8}; }, {.tenant = digits});
  enqueue_key(informer, names, {.tenant = [](std::string_view) { return "fixed"; }});
  start_with({{"a/1", pod(7, "b/1")}});
  EXPECT_EQ(tenant_in(numbers, 7), "7");
  EXPECT_EQ(tenant_in(controller, 8), "8");
  EXPECT_EQ(journal.take(), Lines{"fixed"});
  informer.stop();
}

TEST_F(EnqueueTenant, ItMayBeAMemberOfAStructKey) {
  struct Name {
    std::string space;
    int number = 0;
    bool operator==(const Name&) const = default;
  };
  const auto hash = [](const Name& name) { return std::hash<int>()(name.number); };
  Queue<Name, decltype(hash)> names({}, hash);
  const auto name_of = [](const Pod& object) { return Name{object.node, object.version}; };
  enqueue_owner(informer, names, name_of, {.tenant = &Name::space});
  start_with({{"a", pod(1, "shop")}});
  EXPECT_EQ(tenant_in(names, Name{"shop", 1}), "shop");
}

TEST_F(EnqueueTenant, NamedOptionsNeedTheTargetsKeyTypeOnlyForATenant) {
  EnqueueOptions<std::string, Pod> options{.name = "owners"};
  enqueue_owner(informer, numbers, &Pod::version, options);
  options.tenant = namespace_in;
  enqueue_key(informer, queue, options);
  EXPECT_THROW(enqueue_owner(informer, numbers, &Pod::uid, options), std::invalid_argument);
  const EnqueueOptions<std::string, Pod, std::int64_t> typed{
      .tenant = [](std::int64_t key) { return std::to_string(key); }};
  enqueue_owner(informer, numbers, &Pod::uid, typed);
  start_with({{"a/1", pod_with_uid(1, 2)}});
  EXPECT_EQ(tenant_in(queue, "a/1"), "a");
  EXPECT_EQ(tenant_in(numbers, 1), "");
  EXPECT_EQ(tenant_in(numbers, 2), "2");
}

TEST_F(EnqueueTenant, AnEmptyFunctionMeansNoTenant) {
  enqueue_key(informer, queue, {.tenant = std::function<std::string(std::string_view)>()});
  enqueue_key(informer, small, {.tenant = nullptr});
  start_with({{"a/1", pod(1)}});
  EXPECT_EQ(tenant_in(queue, "a/1"), "");
  EXPECT_EQ(tenant_in(small, "a/1"), "");
  EXPECT_EQ(errors.take(), Lines{});
}

TEST_F(EnqueueTenant, AFailureIsReportedAndTheKeyGoesInWithNoTenant) {
  const auto tenant = [](std::string_view key) {
    if (key == "throws") throw std::runtime_error("no tenant");
    return std::string(max_tenant_size + (key == "long" ? 1 : 0), 't');
  };
  enqueue_key(informer, queue, {.name = "keys", .tenant = tenant});
  start_with();
  for (const char* key : {"fits", "throws", "long"}) sink().upsert(key, pod(1));
  EXPECT_EQ(tenant_in(queue, "fits"), std::string(max_tenant_size, 't'));
  EXPECT_EQ(tenant_in(queue, "throws"), "");
  EXPECT_EQ(tenant_in(queue, "long"), "");
  EXPECT_EQ(errors.take(),
            (Lines{"handler keys throws: no tenant",
                   "handler keys long: reconq: EnqueueOptions::tenant must return at most 1024 "
                   "bytes"}));
}

TEST_F(EnqueueTenant, AKeptKeyGoesInThoughItsTenantFunctionThrows) {
  const auto tenant = [](std::string_view) -> std::string { throw std::runtime_error("none"); };
  small.add("first");
  enqueue_key(informer, small, {.name = "keys", .tenant = tenant});
  start_with({{"a", pod(1)}});
  EXPECT_EQ(drain(small), Lines{"first"});
  clock.advance(1s);
  await([&] { return informer.stats().backlog == 0; });
  EXPECT_EQ(tenant_in(small, "a"), "");
  EXPECT_EQ(errors.take().back(), "handler keys -: none");
}

}  // namespace
}  // namespace reconq::test
