// Owner references, conditions and `contains`, which need no server.
#include <reconq/kube.hpp>
#include <reconq/kube/values.hpp>
#include <reconq/reconq.hpp>

#include "support/helpers.hpp"

namespace reconq::test {
namespace {

using kube::Object;
using kube::to_object;
using Keys = std::vector<std::string>;

Object object_of(const char* kind, const char* place, const char* name, const char* uid = "u") {
  return to_object({{"apiVersion", "example.com/v1"},
                    {"kind", kind},
                    {"metadata", {{"namespace", place}, {"name", name}, {"uid", uid}}}});
}

TEST(Owners, AControllerIsAddedOnceBesideOtherOwners) {
  const Object owner = object_of("Widget", "n", "w");
  const Object shared =
      object_of("Part", "n", "p")
          .merged(to_object(
              {{"metadata",
                {{"ownerReferences",
                  {{{"apiVersion", "example.com/v2"}, {"kind", "Widget"}, {"name", "other"}}}}}}}));
  const Object owned = kube::with_controller(shared, owner);
  EXPECT_EQ(
      owned["metadata"]["ownerReferences"][1].dump(),
      R"({"apiVersion":"example.com/v1","blockOwnerDeletion":true,"controller":true,"kind":"Widget","name":"w","uid":"u"})");
  EXPECT_EQ(kube::with_controller(owned, owner), owned);
  EXPECT_TRUE(kube::is_controlled_by(owned, owner));
  EXPECT_FALSE(kube::is_controlled_by(owned, object_of("Widget", "n", "w", "later")));

  EXPECT_EQ(kube::owner_keys(owned, {"example.com/v9", "Widget"}), Keys{"n/w"});
  EXPECT_EQ(kube::owner_keys(owned, {"example.com/v1", "Widget", false, false}),
            (Keys{"other", "w"}));
  EXPECT_EQ(kube::owner_keys(owned, {"v1", "Widget"}), Keys());
  EXPECT_EQ(kube::owner_keys(owned, {"example.com/v1", "Part"}), Keys());
}

TEST(Owners, RefuseWhatTheGarbageCollectorWouldGetWrong) {
  const Object part = object_of("Part", "n", "p");
  const auto own = [](const Object& owned, const Object& owner) {
    return kube::with_controller(owned, owner);
  };
  EXPECT_THROW(own(part, object_of("Widget", "elsewhere", "w")), std::invalid_argument);
  EXPECT_THROW(own(object_of("Part", "", "p"), object_of("Widget", "n", "w")),
               std::invalid_argument);
  EXPECT_THROW(own(part, object_of("Widget", "n", "w", "")), std::invalid_argument);
  EXPECT_THROW(own(own(part, object_of("Widget", "", "first")), object_of("Widget", "n", "second")),
               std::invalid_argument);
}

TEST(Conditions, TheTransitionTimeMovesOnlyWithTheStatus) {
  const std::string then = "2020-01-02T03:04:05Z";
  const Object other = kube::with_condition(Object(), {"Other", std::nullopt, "Why", "", 0, then});
  const Object first =
      kube::with_condition(other, {"Ready", false, "Waiting", "for a part", 1, then});
  EXPECT_EQ(kube::with_condition(first, {"Ready", false, "Waiting", "for a part", 1}), first);

  const Object reworded = kube::with_condition(first, {"Ready", false, "Broken", "\xff", 2});
  EXPECT_EQ(kube::find_condition(reworded, "Ready"),
            (kube::Condition{"Ready", false, "Broken", "\uFFFD", 2, then}));
  EXPECT_EQ(kube::with_condition(reworded, {"Ready", false, "Broken", "\xff", 2}), reworded);

  const Object ready = kube::with_condition(reworded, {"Ready", true, "Done"});
  const std::string now =
      kube::find_condition(ready, "Ready").value_or(kube::Condition()).last_transition_time;
  EXPECT_GT(now, then);
  EXPECT_EQ(now.size(), then.size());
  EXPECT_EQ(
      ready["status"]["conditions"][0].dump(),
      R"({"lastTransitionTime":"2020-01-02T03:04:05Z","message":"","reason":"Why","status":"Unknown","type":"Other"})");
  EXPECT_FALSE(ready["status"]["conditions"][2].has_value());
  EXPECT_EQ(kube::find_condition(ready, "Absent"), std::nullopt);
  EXPECT_THROW(static_cast<void>(kube::with_condition(ready, {})), std::invalid_argument);
}

TEST(Conditions, KeepTheFieldsThatTheyDoNotKnow) {
  const Object node = Object::parse(
      R"({"status":{"conditions":[{"type":"Ready","status":"True","lastHeartbeatTime":"t","observedGeneration":3}]}})");
  const Object changed = kube::with_condition(node, {"Ready", false, "Gone"});
  EXPECT_EQ(changed["status"]["conditions"][0]["lastHeartbeatTime"].string(), "t");
  EXPECT_FALSE(changed["status"]["conditions"][0]["observedGeneration"].has_value());
}

TEST(Contains, AllowsDefaultsAndNothingElse) {
  const Object object = Object::parse(R"({"a":{"b":1,"c":[{"d":"x","e":true}]},"f":2})");
  for (const char* wanted :
       {"{}", R"({"a":{"c":[{"d":"x"}]}})", R"({"f":2.0,"g":null,"h":{},"i":[]})"}) {
    EXPECT_TRUE(kube::contains(object, Object::parse(wanted))) << wanted;
  }
  for (const char* wanted :
       {R"({"g":1})", R"({"f":"2"})", R"({"f":null})", R"({"f":{}})", R"({"f":[]})",
        R"({"a":{"c":[]}})", R"({"a":{"c":[{},{}]}})", R"({"a":{"c":[{"e":false}]}})"}) {
    EXPECT_FALSE(kube::contains(object, Object::parse(wanted))) << wanted;
  }
}

}  // namespace
}  // namespace reconq::test
