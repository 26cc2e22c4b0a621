// A client with no server, values, edits, and errors that a reconciler lets go.
#include <reconq/kube.hpp>
#include <reconq/kube/values.hpp>
#include <reconq/reconq.hpp>

#include "kube/held.hpp"
#include "support/captured_log.hpp"
#include "support/helpers.hpp"

namespace reconq::test {
namespace {

using kube::Object;
using kube::TestReply;
using kube::TestRequest;
using kube::to_object;

const kube::Resource kGadgets{"example.com/v1", "gadgets"};

struct GadgetSpec {
  int size = 0;
  std::vector<std::string> tags;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(GadgetSpec, size, tags)
struct Gadget {
  Object metadata;
  GadgetSpec spec;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Gadget, metadata, spec)

Object gadget(int version, const nlohmann::json& size = 1, const std::string& uid = "u") {
  return to_object(
      {{"apiVersion", "example.com/v1"},
       {"kind", "Gadget"},
       {"metadata", {{"name", "g"}, {"uid", uid}, {"resourceVersion", std::to_string(version)}}},
       {"spec", {{"size", size}, {"tags", {"a"}}}}});
}

TEST(Values, ConvertBothWaysAndKeepTextAsText) {
  const Gadget made{to_object({{"name", "\"},\n\u2028"}}), {3, {"x", "y"}}};
  const Object object = to_object(made);
  EXPECT_EQ(object.name(), "\"},\n\u2028");
  EXPECT_EQ(kube::from_object<Gadget>(object).metadata, made.metadata);
  EXPECT_EQ(kube::from_object<GadgetSpec>(object["spec"]).tags, made.spec.tags);
  EXPECT_EQ(kube::from_object(object["missing"]), nullptr);
  EXPECT_EQ(to_object({{"a", object["spec"]["size"]}, {"b", UINT64_MAX}}).dump(),
            R"({"a":3,"b":18446744073709551615})");
}

TEST(Values, RefuseWhatIsNoObjectOrNoText) {
  EXPECT_THROW(static_cast<void>(to_object({1, 2})), std::invalid_argument);
  EXPECT_THROW(static_cast<void>(to_object({{"a", "\xff"}})), std::invalid_argument);
  EXPECT_THROW(static_cast<void>(kube::from_object<Gadget>(Object())), nlohmann::json::exception);
}

TEST(Values, AnObjectAsDeepAsAServerStoresConverts) {
  const Object deep =
      Object::parse(R"({"a":)" + std::string(10'000, '[') + std::string(10'000, ']') + '}');
  EXPECT_TRUE(kube::from_object(deep)["a"].is_array());
}

TEST(TestClient, FeedsATypedSourceWhichThenFollowsItsWrites) {
  const CapturedLog log;
  const kube::Client client({.respond = [](const TestRequest& request) {
    if (request.method != "GET") return TestReply{.body = request.body};
    return TestReply{.body = to_object({{"kind", "GadgetList"},
                                        {"metadata", {{"resourceVersion", "1"}}},
                                        {"items", nlohmann::json::array({gadget(1)})}})};
  }});
  Informer<std::string, Gadget> gadgets(kube::make_typed_source<Gadget>(client, kGadgets));
  gadgets.start();
  ASSERT_TRUE(gadgets.wait_for_sync({}, kPatience));
  EXPECT_EQ(gadgets.store().get("g")->spec.size, 1);
  client.update(kGadgets, gadget(2, 5));
  EXPECT_EQ(gadgets.store().get("g")->spec.size, 5);
  client.update(kGadgets, gadget(3, "large"));
  EXPECT_EQ(gadgets.store().get("g")->spec.size, 5);
  EXPECT_EQ(log.await(1).at(0).key, "g");
}

TEST(TestClient, ShowsEachRequestAndThrowsAsAServerWould) {
  TestRequest seen;
  int status = 200;
  const kube::Client client({.user_agent = "me/1", .respond = [&](const TestRequest& request) {
                               seen = request;
                               return TestReply{.status = status};
                             }});
  client.apply(kGadgets, gadget(1), {.subresource = "status"});
  EXPECT_EQ(
      seen.method + ' ' + seen.path + ' ' + seen.query + ' ' + seen.content_type,
      "PATCH /apis/example.com/v1/gadgets/g/status fieldManager=me application/apply-patch+yaml");
  EXPECT_EQ(seen.body, gadget(1));
  status = 404;
  EXPECT_FALSE(client.remove(kGadgets, "g"));
  EXPECT_THROW(static_cast<void>(client.get(kGadgets, "g")), kube::NotFound);
  status = 409;
  EXPECT_THROW(client.create(kGadgets, gadget(1)), kube::AlreadyExists);
  EXPECT_EQ(client.default_namespace(), "default");
}

struct Edit : testing::Test {
  static Object grow(const Object& old) {
    return old.merged(to_object(
        {{"spec", {{"size", old["spec"]["size"].integer().value_or(0) + 1}, {"tags", nullptr}}}}));
  }

  Object stored = gadget(7, 10);
  bool always_conflicts = false;
  std::vector<std::string> requests;
  const kube::Client client{{.respond = [this](const TestRequest& request) {
    requests.push_back(request.method + (request.method == "GET" ? "" : ' ' + request.body.dump()));
    if (request.method == "GET") return TestReply{.body = stored};
    if (always_conflicts || request.body.resource_version() != stored.resource_version())
      return TestReply{.status = 409};
    return TestReply{.body = stored = stored.merged(request.body)};
  }}};
};

TEST_F(Edit, SendsOnlyTheDifferenceAndStartsAgainAfterAConflict) {
  EXPECT_EQ(held(client.edit(kGadgets, gadget(6), grow))["spec"].dump(), R"({"size":11})");
  EXPECT_EQ(
      requests,
      (std::vector<std::string>{
          R"(PATCH {"metadata":{"resourceVersion":"6"},"spec":{"size":2,"tags":null}})", "GET",
          R"(PATCH {"metadata":{"resourceVersion":"7"},"spec":{"size":11,"tags":null}})"}));
}

TEST_F(Edit, GivesUpAfterFiveTries) {
  always_conflicts = true;
  EXPECT_THROW(client.edit(kGadgets, stored, grow), kube::Conflict);
  EXPECT_EQ(requests.size(), 9U);
}

TEST_F(Edit, SendsNothingForNoChangeOrForAPatchInPlaceOfTheObject) {
  EXPECT_EQ(client.edit(kGadgets, stored, [](const Object& same) { return same; }), stored);
  EXPECT_THROW(
      client.edit(kGadgets, stored, [](const Object&) { return to_object({{"spec", 1}}); }),
      std::invalid_argument);
  EXPECT_TRUE(requests.empty());
}

TEST_F(Edit, LeavesASuccessorOfTheSameNameAlone) {
  EXPECT_THROW(client.edit(kGadgets, gadget(6, 1, "earlier"), grow), kube::NotFound);
  const Object finalized =
      gadget(6, 1, "earlier").merged(to_object({{"metadata", {{"finalizers", {"f"}}}}}));
  EXPECT_FALSE(kube::has_finalizer(kube::remove_finalizer(client, kGadgets, finalized, "f"), "f"));
  EXPECT_EQ(stored, gadget(7, 10));
}

TEST(ErrorThatAReconcilerLetsGo, HonoursRetryAfterAndIsNoPanic) {
  const CapturedLog log;
  const kube::Client client(
      {.respond = [](const TestRequest&) { return TestReply{.status = 429, .retry_after = 60s}; }});
  const auto plain = [&](int, Context&) {
    client.update(kGadgets, gadget(1));
    return Result::done();
  };
  const auto async = [&](AsyncRun<int> run) { run.finish(plain(run.key(), run.context())); };
  const auto check = [](const auto& reconcile) {
    ManualClock clock;
    Controller<int> controller(reconcile, {.queue = {.clock = &clock}});
    controller.add(1);
    EXPECT_EQ(controller.run_ready(), 1U);
    clock.advance(59s);
    EXPECT_EQ(controller.run_ready(), 0U);
    clock.advance(1s);
    EXPECT_EQ(controller.run_ready(), 1U);
    EXPECT_EQ(controller.stats().retries, 2U);
    EXPECT_EQ(controller.stats().exceptions, 0U);
  };
  check(plain);
  check(async);
  EXPECT_NE(log.await(1).at(0).message.find("429"), std::string::npos);
}

struct RefusedCall {
  static constexpr std::string_view type = "refused";
  std::atomic<int>* attempts;

  Result execute(Context& /*context*/) const {
    ++*attempts;
    throw kube::Error("busy", 429, "", 60s);
  }
};

TEST(ErrorThatACallLetsGo, HonoursRetryAfter) {
  const CapturedLog log;
  ManualClock clock;
  std::atomic<int> attempts = 0;
  Dispatcher<int> dispatcher({.max_retries = 1, .clock = &clock});
  dispatcher.add(1, RefusedCall{&attempts});
  dispatcher.run_ready();
  clock.advance(59s);
  dispatcher.run_ready();
  EXPECT_EQ(attempts, 1);
  clock.advance(1s);
  dispatcher.run_ready();
  EXPECT_EQ(attempts, 2);
}

}  // namespace
}  // namespace reconq::test
