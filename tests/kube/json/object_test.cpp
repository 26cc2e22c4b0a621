#include <gtest/gtest.h>
#include <pthread.h>

#include <random>
#include <ranges>
#include <set>
#include <stdexcept>
#include <string>

#include <reconq/kube/object.hpp>

#include "kube/held.hpp"
#include "kube/json/interned_strings.hpp"

namespace reconq::kube {
namespace {

std::string complaint_about(const std::string& json) {
  try {
    return "accepted " + Object::parse(json).dump();
  } catch (const std::invalid_argument& error) {
    return error.what();
  }
}

std::string nested(std::size_t levels) {
  return "{\"a\":" + std::string(levels - 1, '[') + std::string(levels - 1, ']') + '}';
}

// In the form that dump() gives. Its lengths straddle those at which the packed form changes.
// NOLINTNEXTLINE(misc-no-recursion)
std::string random_json(std::mt19937_64& random, int depth, bool object = false) {
  const auto text = [&] {
    constexpr const char* kSome[] = {
        "name", "f:name", "f:", "f:f:name", "", "a\\\"\\\\\\n\\u0000é"};
    return '"' + (random() % 2 == 0 ? kSome[random() % 6] : std::string(random() % 300, 'x')) + '"';
  };
  constexpr const char* kScalars[] = {"null",
                                      "true",
                                      "false",
                                      "255",
                                      "256",
                                      "-1",
                                      "0.5",
                                      "2.0",
                                      "1e+300",
                                      "-9223372036854775808",
                                      "18446744073709551615"};
  const auto kind = object ? 3 : random() % (depth == 0 ? 2 : 4);
  if (kind == 0) return kScalars[random() % std::size(kScalars)];
  if (kind == 1) return text();
  std::string inside;
  for (auto count = random() % 5; count != 0; --count) {
    if (!inside.empty()) inside += ',';
    if (kind == 3) inside += text() + ':';
    inside += random_json(random, depth - 1);
  }
  return kind == 3 ? '{' + inside + '}' : '[' + inside + ']';
}

TEST(KubeObject, KeepsAnyJson) {
  std::mt19937_64 random(1);
  for (int round = 0; round < 2000; ++round) {
    std::string json = random_json(random, 4, true);
    // Deep values are packed by other code.
    if (round % 2 == 1) json.insert(0, 30, '[').insert(0, "{\"a\":").append(30, ']').append("}");
    const Object object = Object::parse(json);
    ASSERT_EQ(object.dump(), json);
    ASSERT_EQ(object.merged({}).dump(), json);
  }
}

TEST(KubeObject, HasTypedMetadata) {
  const Object pod = Object::parse(R"({"apiVersion":"v1","kind":"Pod","metadata":{
    "name":"web","namespace":"shop","uid":"u-1","resourceVersion":"42","generation":300,
    "labels":{"app":"web","empty":""},"annotations":{"a/b":"\u00e9"},"finalizers":["x","y"],
    "deletionTimestamp":"2026-01-01T00:00:00Z","ownerReferences":[
      {"apiVersion":"apps/v1","kind":"ReplicaSet","name":"rs","uid":"u-2","controller":true},{}]}})");
  EXPECT_EQ(pod.key(), "shop/web");
  EXPECT_EQ(pod.api_version(), "v1");
  EXPECT_EQ(pod.kind(), "Pod");
  EXPECT_EQ(pod.uid(), "u-1");
  EXPECT_EQ(pod.resource_version(), "42");
  EXPECT_EQ(pod.generation(), 300);
  EXPECT_EQ(pod.label("empty"), "");
  EXPECT_EQ(pod.label("other"), std::nullopt);
  EXPECT_EQ(pod.annotation("a/b"), "é");
  EXPECT_EQ(pod.finalizers(), (std::vector<std::string_view>{"x", "y"}));
  EXPECT_TRUE(pod.deleting());
  const std::vector<OwnerReference> owners = pod.owners();
  ASSERT_EQ(owners.size(), 2U);
  EXPECT_EQ(owners[0].api_version, "apps/v1");
  EXPECT_EQ(owners[0].kind, "ReplicaSet");
  EXPECT_EQ(owners[0].name, "rs");
  EXPECT_EQ(owners[0].uid, "u-2");
  EXPECT_TRUE(owners[0].controller);
  EXPECT_FALSE(owners[1].controller);

  const Object node = Object::parse(R"({"metadata":{"name":"n","deletionTimestamp":null}})");
  EXPECT_EQ(node.key(), "n");
  EXPECT_FALSE(node.deleting());
}

TEST(KubeObject, ReadsWhatIsMissingOrOfAnotherTypeAsNothing) {
  const Object object = Object::parse(R"({"list":[1,{"b":false}],"text":"7","none":null,"r":1.5})");
  EXPECT_EQ(object["list"][1]["b"].boolean(), false);
  EXPECT_EQ(object["list"][0].number(), 1.0);
  EXPECT_EQ(object["list"][2].type(), Json::Type::missing);
  EXPECT_EQ(object["list"]["b"].type(), Json::Type::missing);
  EXPECT_EQ(object["none"].type(), Json::Type::null);
  EXPECT_EQ(object["text"].integer(), std::nullopt);
  EXPECT_EQ(object["r"].integer(), std::nullopt);
  EXPECT_EQ(object["a"]["b"][0].string(), std::nullopt);
  EXPECT_TRUE(object["text"].items().empty());
  EXPECT_TRUE(object["list"].members().empty());
  EXPECT_EQ(object["a"].dump(), "null");
  EXPECT_EQ(Object().dump(), "{}");
  EXPECT_EQ(Object().key(), "");
}

TEST(KubeObject, ComparesByValue) {
  const auto same = [](const char* a, const char* b) {
    return Object::parse(a) == Object::parse(b);
  };
  EXPECT_TRUE(same(R"({"a":2,"b":[{"c":1,"d":2}]})", R"({"b":[{"d":2,"c":1}],"a":2.0})"));
  EXPECT_FALSE(same(R"({"a":[1,2]})", R"({"a":[2,1]})"));
  EXPECT_FALSE(same(R"({"a":null})", "{}"));
  EXPECT_FALSE(same(R"({"a":true})", R"({"a":false})"));
  EXPECT_FALSE(same(R"({"a":"x"})", R"({"a":"y"})"));
  EXPECT_FALSE(same(R"({"a":9007199254740993})", R"({"a":9007199254740992})"));
  EXPECT_EQ(test::held(Object())["a"], test::held(Object())["b"]);
}

TEST(KubeObject, MergesAPatch) {
  const Object object = Object::parse(R"({"a":{"b":1,"c":null},"d":[1,2],"e":"f","g":3})");
  const Object patch =
      Object::parse(R"({"z":{"y":null,"x":1},"a":{"b":null},"d":[null],"e":{"k":0},"w":null})");
  EXPECT_EQ(object.merged(patch).dump(),
            R"({"a":{"c":null},"d":[null],"e":{"k":0},"g":3,"z":{"x":1}})");
}

TEST(KubeObject, TakesTheHugeIntegersThatGoWritesForFloats) {
  const Object object = Object::parse(
      R"({"a":100000000000000000000,"b":"\"100000000000000000000","c":[-9223372036854775809,123]})");
  EXPECT_EQ(object["a"].number(), 1e20);
  EXPECT_EQ(object["b"].string(), "\"100000000000000000000");
  EXPECT_EQ(object["c"][0].number(), -0x1p63);
  EXPECT_EQ(object["c"][1].integer(), 123);
}

TEST(KubeObject, SaysWhatIsWrongWithItsText) {
  EXPECT_EQ(complaint_about(""), "reconq: Object::parse: it is empty");
  EXPECT_EQ(complaint_about("[]"), "reconq: Object::parse: it is not a JSON object");
  EXPECT_EQ(complaint_about("{\"a\":\"\xff\"}"), "reconq: Object::parse: it is not UTF-8");
  for (const char* json : {"{", "{}{}", R"({"a":01})", R"({"a":1e999})", R"({"a":---})"}) {
    EXPECT_EQ(complaint_about(json), "reconq: Object::parse: it is not valid JSON") << json;
  }
  for (const std::size_t levels : {20'001U, 100'000U}) {
    EXPECT_EQ(complaint_about(nested(levels)),
              "reconq: Object::parse: it is nested over 20000 levels deep");
  }
}

TEST(KubeObject, HandlesTheDeepestObjectOnASmallStack) {
  const auto run = [](void*) -> void* {
    const auto around = [](const std::string& core) {
      std::string text;
      for (int level = 1; level < 20'000; ++level) text += R"({"a":)";
      return text + core + std::string(19'999, '}');
    };
    EXPECT_EQ(Object::parse(nested(20'000)).dump(), nested(20'000));
    const Object deep = Object::parse(around(R"({"b":1,"c":"d"})"));
    EXPECT_TRUE(deep == Object::parse(around(R"({"c":"d","b":1.0})")));
    EXPECT_FALSE(deep == Object::parse(around(R"({"b":1,"c":"e"})")));
    EXPECT_EQ(deep.merged(Object::parse(around(R"({"b":null,"e":2})"))).dump(),
              around(R"({"c":"d","e":2})"));
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  // A sanitizer keeps its own state there too.
  pthread_attr_setstacksize(&attributes, std::size_t{RECONQ_SANITIZED != 0 ? 2048 : 256} << 10U);
  pthread_t thread{};
  ASSERT_EQ(pthread_create(&thread, &attributes, run, nullptr), 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

TEST(KubeObject, QuotesAnyText) {
  std::string text = "é";
  for (char letter = 0; letter < 127; ++letter) text += letter;
  EXPECT_EQ(test::held(Object::parse("{\"a\":" + quote(text) + '}'))["a"].string(), text);
}

TEST(KubeObject, TellsEachWordFromTheTextsThatAreLikeIt) {
  const auto& words = detail::kube::InternedStrings::get();
  ASSERT_GT(words.size(), 100U);
  for (unsigned number = 1; number <= words.size(); ++number) {
    const std::string word(words.word(number));
    std::set<std::string> names{word, word + word.back(), word.substr(1), word + '\0'};
    for (std::size_t at = 0; at < word.size(); ++at) {
      names.insert(std::string(word).replace(at, 1, "~"));
    }
    std::string text;
    for (const std::string& name : names) {
      text.append(text.empty() ? "{" : ",").append(quote(name)).append(":").append(quote(name));
    }
    const Object object = Object::parse(text += '}');
    EXPECT_EQ(object.dump(), text);
    for (const std::string& name : names) EXPECT_EQ(object[name].string(), name);
  }
}

TEST(KubeObject, GivesItsChildrenAsRanges) {
  static_assert(std::ranges::forward_range<decltype(Json().items())>);
  const Object object = Object::parse(R"({"list":[1,[2],{},"name"],"name":null})");
  std::string seen;
  for (const auto& [name, value] : object.json().members()) {
    seen.append(name).append("=");
    for (const Json item : value.items()) seen.append(item.dump()).append(" ");
  }
  EXPECT_EQ(seen, R"(list=1 [2] {} "name" name=)");
  EXPECT_EQ((*std::ranges::find(object["list"].items(), Json::Type::array, &Json::type)).dump(),
            "[2]");
}

template <class Held>
concept GivesViews = requires { std::declval<Held>()["a"]; } || requires {
  std::declval<Held>().json();
} || requires { std::declval<Held>().name(); } || requires { std::declval<Held>().owners(); };
static_assert(GivesViews<const Object&> && !GivesViews<Object> && !GivesViews<const Object>);

}  // namespace
}  // namespace reconq::kube
