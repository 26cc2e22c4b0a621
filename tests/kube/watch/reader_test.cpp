// The list and watch readers.
#include <zlib.h>

#include <array>
#include <limits>
#include <random>

#include <gtest/gtest.h>

#include "kube/watch/reading.hpp"

namespace reconq::test {
namespace {

using detail::kube::EventType;
using kube::Object;
using Objects = std::vector<Object>;
using Cases = std::vector<std::pair<std::string, std::string_view>>;

constexpr std::size_t kNoLimit = std::numeric_limits<std::size_t>::max();

/// Checks that pieces of many sizes, and each cut in two of a short text, give the same.
Reading read(Body body, const std::string& bytes, std::size_t limit = kNoLimit) {
  const Reading whole = read_body(body, bytes, limit, [] { return kNoLimit; });
  for (const std::size_t size : {1U, 2U, 3U, 7U, 64U, 65U, 200U}) {
    EXPECT_EQ(read_body(body, bytes, limit, [&] { return size; }), whole) << "by " << size;
  }
  for (std::size_t cut = 1; cut < bytes.size() && bytes.size() < 1000; ++cut) {
    std::size_t size = cut;
    EXPECT_EQ(read_body(body, bytes, limit, [&] { return std::exchange(size, kNoLimit); }), whole)
        << "cut at " << cut;
  }
  return whole;
}

/// With all that could mislead a search for its end.
std::string thing(const std::string& name, const std::string& more = {}) {
  return "{" + more + R"("metadata":{"name":")" + name +
         R"(","resourceVersion":"7"},"s":["}]\"\\","\\\"{[\né"]})";
}

std::string event(const std::string& type, const std::string& object) {
  return R"({"type":")" + type + R"(","object":)" + object + "}\n";
}

std::string list_of(const std::string& items) {
  return R"({"metadata":{"resourceVersion":"9"},"items":[)" + items + "]}";
}

/// A thing that is this many levels deep.
std::string nested(std::size_t depth) {
  return thing("a", "\"n\":" + std::string(depth - 1, '[') + std::string(depth - 1, ']') + ",");
}

std::string bad(std::string_view cause) { return std::string(kBadReply).append(cause); }

TEST(WatchReader, ReadsEachTypeOfEvent) {
  const std::string bookmark = R"({"metadata":{"resourceVersion":"8"}})";
  const std::string status = R"({"kind":"Status","code":410})";
  const Reading got = read(Body::watch, event("ADDED", thing("a")) + "\n \r\n" + R"({"object":)" +
                                            thing("b") + ", \"type\": \"MODIFIED\", \"x\": 1}\r\n" +
                                            event("DELETED", thing("c")) +
                                            event("BOOKMARK", bookmark) + event("ERROR", status));
  EXPECT_EQ(got.error, "");
  EXPECT_EQ(got.types, (std::vector{EventType::added, EventType::modified, EventType::deleted,
                                    EventType::bookmark, EventType::error}));
  EXPECT_EQ(got.objects,
            (Objects{Object::parse(thing("a")), Object::parse(thing("b")),
                     Object::parse(thing("c")), Object::parse(bookmark), Object::parse(status)}));
}

TEST(WatchReader, HoldsNoMoreThanABatchOfAStreamThatNeverPauses) {
  using detail::kube::WatchReader;
  const std::string line = event("ADDED", thing("a"));
  std::size_t held = 0;
  WatchReader reader("GET /things", kNoLimit,
                     [&](detail::kube::WatchEvent&&) { held -= line.size(); });
  for (std::size_t sent = 0; sent < 3 * WatchReader::kBatchBytes; sent += line.size()) {
    held += line.size();
    reader.read(line);
    ASSERT_LT(held, WatchReader::kBatchBytes);
  }
  reader.flush();
  EXPECT_EQ(held, 0U);
}

TEST(WatchReader, LeavesOutAnEventThatIsCutShort) {
  const std::string line = event("ADDED", thing("a"));
  for (std::size_t size = 0; size < line.size(); ++size) {
    const Reading got =
        read_body(Body::watch, line + line.substr(0, size), kNoLimit, [] { return kNoLimit; });
    EXPECT_EQ(got.error, "");
    EXPECT_EQ(got.objects.size(), 1);
  }
}

TEST(WatchReader, StopsAtAnEventThatItCannotRead) {
  const std::string good = event("ADDED", thing("a"));
  for (const auto& [text, cause] :
       Cases{{"<html>", "an event is not a JSON object"},
             {"{\"type\":\n", "an event cannot be read: it is not valid JSON"},
             {"{}{}\n", "an event cannot be read: it is not valid JSON"},
             {event("ADDED", thing("\\u12")), "an event cannot be read: it is not valid JSON"},
             {"{}\n", "an event has no type"},
             {event("MOVED", thing("a")), "an event has an unknown type"},
             {"{\"type\":\"ADDED\"}\n", "an event has no object"},
             {event("ERROR", "null"), "an event has no object"},
             {event("DELETED", thing("")), "an event's object has no name"},
             {event("ADDED", R"({"metadata":{"name":"a"}})"),
              "an event's object has no resourceVersion"},
             {event("BOOKMARK", R"({"metadata":{"resourceVersion":"0"}})"),
              "an event's object has no resourceVersion"}}) {
    const Reading got = read(Body::watch, std::string(good).append(text).append(good));
    EXPECT_EQ(got.error, bad(cause)) << text;
    EXPECT_EQ(got.objects.size(), 1) << text;
  }
}

std::string body_with(Body body, const std::string& first, const std::string& second) {
  return body == Body::watch ? event("MODIFIED", first) + event("DELETED", second)
                             : list_of(first + ',' + second);
}

TEST(Readers, TakeAnObjectAtEachLimitAndNameOneOverIt) {
  const Object summary = Object::parse(R"({"metadata":{"name":"a","resourceVersion":"7"}})");
  const Objects expected{summary, Object::parse(thing("b"))};
  const std::string start = bad("the object a ");
  for (const Body body : {Body::watch, Body::list}) {
    // Names at other depths, and in other members, are not its own.
    const std::string decoys = thing(
        "a",
        R"("type":"x","name":"x","spec":{"name":"x","metadata":{"uid":"x"}},"l":["metadata",{"uid":"x"}],)");
    const std::string text = body_with(body, decoys, thing("b"));
    EXPECT_TRUE(read(body, text, decoys.size()).unreadable.empty());
    Reading got = read(body, text, decoys.size() - 1);
    EXPECT_EQ(got.objects, expected);
    EXPECT_EQ(got.unreadable,
              std::vector{start + "is over ClientOptions::max_object_bytes, which is " +
                          std::to_string(decoys.size() - 1)});

    EXPECT_EQ(read(body, body_with(body, nested(20'000), thing("b"))).objects.at(0),
              Object::parse(nested(20'000)));
    got = read(body, body_with(body, nested(20'001), thing("b")));
    EXPECT_EQ(got.objects, expected);
    EXPECT_EQ(got.unreadable,
              std::vector{start + "cannot be read: it is nested over 20000 levels deep"});
  }
}

TEST(Readers, RefuseAnObjectOverTheLimitThatHasNoNameOrNoEnd) {
  for (const Body body : {Body::watch, Body::list}) {
    const std::string too_large = bad(std::string(body == Body::watch ? "an event" : "an item") +
                                      " is over ClientOptions::max_object_bytes, which is 30");
    EXPECT_EQ(read(body, body_with(body, thing(""), thing("b")), 30).error, too_large);
    std::string endless = body == Body::watch ? "{\"" : R"({"items":[{")";
    endless.resize(detail::kube::ReplyParser::kMaxExcessBytes + 100, 'x');
    EXPECT_EQ(read_body(body, endless, 30, [] { return kNoLimit; }).error, too_large);
  }
}

// The texts on the right are what Go's encoding/json makes of those on the left.
TEST(Readers, RepairOddTextAsGoDoes) {
  for (const auto& [odd, repaired] :
       Cases{{"caf\xe9", "caf\\ufffd"},
             {R"(\ud800)", R"(\ufffd)"},
             {R"(\uDC00\ud800\u0041)", R"(\ufffd\ufffdA)"},
             {R"(\ud83d\ud83d\ude00\\ud800\")", R"(\ufffd😀\\ud800\")"},
             {"\xe2\x82 é€😀\xf0\x9f\x98", R"(\ufffd\ufffd é€😀\ufffd\ufffd\ufffd)"},
             {"\xc0\xaf\xe0\x9f\x80", R"(\ufffd\ufffd\ufffd\ufffd\ufffd)"},
             {"\xed\xa0\x80\xed\x9f\xbf", R"(\ufffd\ufffd\ufffd\ud7ff)"},
             {"\xf4\x90\x80\x80\xf4\x8f\xbf\xbf", R"(\ufffd\ufffd\ufffd\ufffd\udbff\udfff)"}}) {
    const auto with = [](std::string_view text) {
      return thing("a", '"' + std::string(text) + "\":\"" + std::string(text) + "\",");
    };
    for (const Body body : {Body::watch, Body::list}) {
      EXPECT_EQ(read(body, body_with(body, with(odd), thing("b"))).objects,
                (Objects{Object::parse(with(repaired)), Object::parse(thing("b"))}))
          << repaired;
    }
  }
}

TEST(Readers, TakeAnyNumberAndAnyTypeInMetadata) {
  const std::string many(400, '0');
  const Reading got = read(
      Body::list,
      list_of(
          R"({"metadata":{"name":"a","uid":7,"labels":[],"generation":"1"},"n":[1e999,-1E+999,1)" +
          many + ",1e99999999999999999999,1e-999,0." + many + "1e9,0e999,-0]}"));
  ASSERT_EQ(got.error, "");
  constexpr double kMax = std::numeric_limits<double>::max();
  std::vector<std::optional<double>> numbers;
  for (const kube::Json number : got.objects.at(0)["n"].items()) numbers.push_back(number.number());
  EXPECT_EQ(numbers, (std::vector<std::optional<double>>{kMax, -kMax, kMax, kMax, 0, 0, 0, 0}));
}

TEST(ListReader, GivesItemsTheirTypeWhateverTheOrderOfMembers) {
  const std::string type = R"("apiVersion":"x/v1","kind":"Thing",)";
  const std::string own = R"("apiVersion":"y/v2","kind":"Other",)";
  std::array<std::string, 4> members{
      R"("apiVersion":"x/v1")", R"("items" : [ )" + thing("a") + " ,\n" + thing("b", own) + " ]",
      R"("kind":"ThingList")", R"("metadata":{"continue":"m\u006fre","resourceVersion":"9"})"};
  const Reading expected{
      .objects = {Object::parse(thing("a", type)), Object::parse(thing("b", own))},
      .types = {},
      .version = "9",
      .token = "more",
      .error = {}};
  do {
    const std::string text = " { " + members[0] + ",\t" + members[1] + R"(,"n":-1.5e3 ,)" +
                             members[2] + "," + members[3] + R"(,"t":true})" + "\r\n";
    EXPECT_EQ(read(Body::list, text), expected) << text;
  } while (std::ranges::next_permutation(members).found);
}

TEST(ListReader, GivesOutEachItemAsSoonAsItEnds) {
  const std::string typed = thing("a", R"("apiVersion":"x/v1","kind":"Thing",)");
  for (const std::string& start : {R"({"kind":"PodList","apiVersion":"v1","items":[)" + thing("a"),
                                   R"({"apiVersion":"x/v1","items":[)" + typed}) {
    const Reading got = read(Body::list, start);
    EXPECT_EQ(got.objects.size(), 1);
    EXPECT_EQ(got.error, bad("the list is cut short"));
  }
}

TEST(ListReader, ReadsEmptyLists) {
  for (const std::string member : {R"("items":[])", R"("items":null)", R"("kind":"PodList")"}) {
    const Reading got =
        read(Body::list, "{" + member + R"(,"metadata":{"resourceVersion":"9","continue":null}})");
    EXPECT_EQ(got, (Reading{{}, {}, "9", "", ""})) << member;
  }
}

TEST(ListReader, RefusesEachTruncation) {
  const std::string text = list_of(thing("a") + "," + thing("b"));
  for (std::size_t size = 0; size < text.size(); ++size) {
    EXPECT_EQ(read_body(Body::list, text.substr(0, size), kNoLimit, [] { return kNoLimit; }).error,
              bad("the list is cut short"));
  }
}

TEST(ListReader, SaysWhatIsWrong) {
  for (const auto& [text, cause] : Cases{
           {"<html>", "the list is not a JSON object"},
           {"{}", "the list has no resourceVersion"},
           {R"({"items":[],"metadata":{}})", "the list has no resourceVersion"},
           {R"({"items":[],"metadata":7})", "the list has no resourceVersion"},
           {R"({"metadata":{"continue":7}})", "the list's continue is not a string"},
           {R"({"kind":[]})", "the list's kind is not a string"},
           {thing("a", R"("kind":"Pod",)"), "it is not a list"},
           {R"({"items":{}})", "the list's items are not an array"},
           {R"({"items":[],"it\u0065ms":[]})", "the list has \"items\" twice"},
           {R"({"metadata":{},"metadata":{}})", "the list has \"metadata\" twice"},
           {R"({"items" []})", "the list is not valid JSON"},
           {R"({"items":[],})", "the list is not valid JSON"},
           {R"({"a":nul,"items":[]})", "a member of the list cannot be read: it is not valid JSON"},
           {R"({"a":})", "a member of the list cannot be read: it is empty"},
           {list_of("") + "{}", "there is more after the list"},
           {list_of("null"), "an item is not a JSON object"},
           {list_of(thing("a") + ","), "an item is not a JSON object"},
           {list_of(thing("a") + thing("b")), "the list is not valid JSON"},
           {list_of(R"({"a":[}])"), "an item cannot be read: it is not valid JSON"},
           {list_of(thing("")), "an item has no name"}}) {
    EXPECT_EQ(read(Body::list, text).error, bad(cause)) << text;
  }
}

std::string recorded_watch() {
  gzFile file = gzopen(RECONQ_DATA_DIR "/pods.jsonl.gz", "rb");
  std::string text;
  std::array<char, 65536> buffer{};
  for (int size = 0; (size = gzread(file, buffer.data(), buffer.size())) > 0;) {
    text.append(buffer.data(), static_cast<std::size_t>(size));
  }
  gzclose(file);
  return text;
}

TEST(Readers, AgreeOnARecordedWatchAndTheSamePodsAsAList) {
  std::string text = recorded_watch();
  if (RECONQ_SANITIZED != 0) text.resize(text.find('\n', 1'000'000) + 1);
  constexpr std::string_view kStart = R"("object":{"kind":"Pod","apiVersion":"v1",)";
  Objects pods;
  std::string items;
  for (std::size_t at = 0; (at = text.find(kStart, at)) != std::string::npos; ++at) {
    const std::size_t from = at + kStart.size();
    const std::string rest = text.substr(from, text.find('\n', from) - 1 - from);
    pods.push_back(Object::parse(R"({"kind":"Pod","apiVersion":"v1",)" + rest));
    items += (items.empty() ? "{" : ",{") + rest;
  }
  ASSERT_GT(pods.size(), 200);
  ASSERT_TRUE(std::ranges::none_of(pods, [](const Object& pod) { return pod.name().empty(); }));
  const std::string list =
      R"({"kind":"PodList","apiVersion":"v1","metadata":{"resourceVersion":"9"},"items":[)" +
      items + "]}";

  std::mt19937 random(1);
  const auto any_size = [&] { return 1 + random() % (std::size_t{1} << (random() % 16)); };
  for (const Reading& got : {read_body(Body::watch, text, 100'000, any_size),
                             read_body(Body::list, list, 100'000, any_size)}) {
    EXPECT_EQ(got.error, "");
    EXPECT_TRUE(got.objects == pods);
  }
}

}  // namespace
}  // namespace reconq::test
