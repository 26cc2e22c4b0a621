// The request that each call makes, and the arguments that it refuses.
#include <cerrno>
#include <stdexcept>
#include <utility>

#include "kube/client_support.hpp"
#include "kube/held.hpp"
#include "kube/path.hpp"
#include "support/captured_log.hpp"

namespace reconq::test {
namespace {

using kube::Object;

class KubeClient : public IsolatedTest {
 protected:
  std::string last_line() const {
    const FakeRequest request = server.requests().back();
    return request.method + " " + request.target + " " + request.header("content-type");
  }

  FakeServer server{answer_ok};
  const kube::Client client{{.kubeconfig = server.kubeconfig(), .user_agent = "my op/1.0"}};
  const Object object = Object::parse(R"({"apiVersion":"v1","kind":"K","metadata":{"name":"a"}})");
};

TEST_F(KubeClient, EachCallHasItsMethodPathAndType) {
  const kube::Resource things{"x.io/v1", "things"};
  EXPECT_EQ(held(client.get(things, "n s/a?b#%2F:\xC3\xA9"))["ok"].boolean(), true);
  EXPECT_EQ(last_line(), "GET /apis/x.io/v1/namespaces/n%20s/things/a%3Fb%23%252F%3A%C3%A9 ");
  EXPECT_EQ(server.requests().back().header("user-agent"), "my op/1.0");
  client.create(things, {});
  EXPECT_EQ(last_line(), "POST /apis/x.io/v1/things application/json");
  client.create(things, object, {.subresource = "eviction"});
  EXPECT_EQ(last_line(), "POST /apis/x.io/v1/things/a/eviction application/json");
  client.update(things, object, {.subresource = "status"});
  EXPECT_EQ(last_line(), "PUT /apis/x.io/v1/things/a/status application/json");
  EXPECT_EQ(server.requests().back().body, object.dump());
  client.patch(things, "a", object);
  EXPECT_EQ(last_line(), "PATCH /apis/x.io/v1/things/a application/merge-patch+json");
  client.apply(things, object);
  EXPECT_EQ(last_line(),
            "PATCH /apis/x.io/v1/things/a?fieldManager=my%20op application/apply-patch+yaml");
  client.apply(things, object, {.field_manager = "a&b", .force = true});
  EXPECT_TRUE(server.requests().back().target.ends_with("?fieldManager=a%26b&force=true"));
  client.patch(things, "a", object, {.field_validation = kube::FieldValidation::ignore});
  EXPECT_TRUE(server.requests().back().target.ends_with("/a?fieldValidation=Ignore"));
  EXPECT_TRUE(client.remove(things, "a", {.uid = "\"", .propagation = kube::Propagation::orphan}));
  EXPECT_EQ(last_line(), "DELETE /apis/x.io/v1/things/a application/json");
  const Object sent = Object::parse(server.requests().back().body);
  EXPECT_EQ(sent["preconditions"]["uid"].string(), "\"");
  EXPECT_EQ(sent["propagationPolicy"].string(), "Orphan");
  EXPECT_EQ(detail::kube::selection_path(kMaps, {"n", "a in (b,c)", "d!=e+"}),
            "/api/v1/namespaces/n/"
            "configmaps?labelSelector=a%20in%20%28b%2Cc%29&fieldSelector=d%21%3De%2B");
}

TEST_F(KubeClient, TheDefaultFieldManagerIsTheProgramsName) {
  const auto manager_of = [&](std::string program) {
    char* const own = std::exchange(program_invocation_short_name, program.data());
    const kube::Client named = client_of(server.kubeconfig());
    program_invocation_short_name = own;
    named.apply(kMaps, object);
    const FakeRequest request = server.requests().back();
    EXPECT_EQ(request.header("user-agent"), request.query("fieldManager"));
    return request.query("fieldManager");
  };
  EXPECT_EQ(manager_of("shop-operator"), "shop-operator");
  EXPECT_EQ(manager_of(""), "unknown");
  EXPECT_EQ(manager_of("a\nb"), "a\\nb");
  EXPECT_LE(manager_of(std::string(255, '\xFF')).size(), 128U);
}

TEST(KubeError, AResultLogsItsCauseUnlessThatIsRoutine) {
  const CapturedLog log;
  static_cast<void>(kube::Error("changed", 409, "Conflict").result());
  static_cast<void>(kube::Error("stopped", kube::Error::Kind::cancelled).result());
  static_cast<void>(kube::Error("the port is taken", 422, "Invalid").result());
  ASSERT_EQ(log.records().size(), 1U);
  EXPECT_EQ(log.records()[0].message, "the port is taken");
}

TEST(KubeError, EachStatusBacksOff) {
  for (int status = 300; status < 600; ++status) {
    const Result result = kube::Error("", status, "", 3s).result();
    const detail::Outcome& outcome = detail::ResultAccess::outcome(result);
    EXPECT_EQ(outcome.kind, detail::Outcome::Kind::retry) << status;
    EXPECT_EQ(outcome.not_before.nanoseconds(), 3s);
  }
}

TEST_F(KubeClient, ABadArgumentSendsNothing) {
  for (const char* key : {"", "/", "ns/", "/a", "a/b/c", ".", "..", "../a", "ns/..", "./a"}) {
    EXPECT_THROW(client.remove(kMaps, key), std::invalid_argument) << key;
  }
  for (const char* api : {"", "/v1", "apps/", "a/b/v1", "../v1", "v1?x", "Apps/v1", "apps.v1"}) {
    EXPECT_THROW(client.remove({api, "pods"}, "a"), std::invalid_argument) << api;
  }
  for (const char* plural : {"", "..", "Pod", "pods/status", "pods "}) {
    EXPECT_THROW(client.create({"v1", plural}, object), std::invalid_argument) << plural;
  }
  for (const char* metadata : {"{}", R"({"name":"ns/a"})", R"({"name":"a","namespace":"b/c"})"}) {
    const Object bad = Object::parse(std::string(R"({"metadata":)") + metadata + "}");
    EXPECT_THROW(client.update(kMaps, bad), std::invalid_argument) << metadata;
  }
  EXPECT_THROW(client.create(kMaps, Object::parse(R"({"metadata":{"namespace":"b/c"}})")),
               std::invalid_argument);
  EXPECT_THROW(client.apply(kMaps, object.merged(Object::parse(R"({"kind":null})"))),
               std::invalid_argument);
  EXPECT_THROW(client.update(kMaps, object, {.subresource = "../b"}), std::invalid_argument);
  EXPECT_EQ(server.connections(), 0U);
}

TEST_F(KubeClient, ABadOptionIsRefused) {
  const std::string file = server.kubeconfig();
  EXPECT_THROW(client_of(file, 0s), std::invalid_argument);
  EXPECT_THROW(kube::Client({.kubeconfig = file, .max_object_bytes = 0}), std::invalid_argument);
  for (const char* agent : {"", "/1", "a\r\nX-Injected: 1"}) {
    EXPECT_THROW(kube::Client({.kubeconfig = file, .user_agent = agent}), std::invalid_argument);
  }
  get_one(client_of(file, std::chrono::hours::max()));
}

}  // namespace
}  // namespace reconq::test
