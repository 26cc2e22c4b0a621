#include <gtest/gtest.h>

#include <set>
#include <string>

#include "reader/file_source.hpp"
#include "support.hpp"

namespace reconq::replay::test {
namespace {

void expect_sample(const std::string& name, std::size_t events, std::size_t keys,
                   const std::string& first) {
  SCOPED_TRACE(name);
  FileSource file(sample_path(name));
  const Outcome outcome = read_source(file);
  EXPECT_EQ(outcome.error, "");
  ASSERT_EQ(outcome.keys.size(), events);
  EXPECT_EQ(std::set(outcome.keys.begin(), outcome.keys.end()).size(), keys);
  EXPECT_EQ(outcome.keys.front(), first);
}

TEST(Json, ReadsTheRecordedStreams) {
  expect_sample("pods.jsonl.gz", 3885, 1057, "shop/web-67744b7647-vgfks");
  expect_sample("kubectl-watch.json.gz", 61, 17, "billing/ledger-ffb58f598-z8s5r");
  expect_sample("kubectl-list.json", 8, 8, "billing/ledger-69b48dc789-r2q57");
  expect_sample("kubectl-names.txt", 8, 8, "pod/ledger-69b48dc789-r2q57");
}

TEST(Json, KeyIsNamespaceAndName) {
  EXPECT_EQ(keys_of(R"({"metadata":{"name":"a","namespace":"n"}}
                       {"metadata":{"namespace":"n","name":"b"}}
                       {"metadata":{"name":"c"}}
                       {"metadata":{"name":"d","namespace":""}}
                       {"metadata":{"name":"e","namespace":null}})"),
            (Keys{"n/a", "n/b", "c", "d", "e"}));
}

TEST(Json, NamesElsewhereAreNotTheKey) {
  EXPECT_EQ(keys_of(R"({"name":"x","spec":{"metadata":{"name":"y"}},
                        "metadata":{"labels":{"name":"z","namespace":"z"},"name":"a"}})"),
            Keys{"a"});
}

TEST(Json, EscapesAreDecoded) {
  EXPECT_EQ(keys_of(R"({"metadata":{"n\u0061me":"a\/\u00e9\ud83d\ude00\"\\"}})"),
            Keys{"a/é😀\"\\"});
  EXPECT_EQ(keys_of(R"({"kind":"L\u0069st","it\u0065ms":[)" + object("a") + "]}"), Keys{"a"});
}

TEST(Json, OtherFieldsMayHoldAnyValidJson) {
  EXPECT_EQ(keys_of(R"({"s":"}]\"{[\\","\ud800":"\ud800","n":[0,-0.5,1E+999,2e-3,
                        123456789012345678901234567890],"l":[true,false,null,{},[]],
                        "metadata":{"name":"a"}})"),
            Keys{"a"});
}

TEST(Json, EachTypeOfChangeIsAnEventAndABookmarkIsNot) {
  const std::string bookmark = event("BOOKMARK", R"({"metadata":{"resourceVersion":"9"}})");
  EXPECT_EQ(keys_of(event("ADDED", object("a")) + "\n" + bookmark + "\n" +
                    event("MODIFIED", object("a")) + "\n" + event("DELETED", object("b"))),
            (Keys{"a", "a", "b"}));
  EXPECT_EQ(keys_of(event("BOOKMARK", object("named"))), Keys{});
}

TEST(Json, IndentedAndConcatenatedRecords) {
  const std::string indented =
      "{\n\t\"object\" : {\n\t\t\"metadata\": {\n\t\t\t\"name\": \"a\"\n\t\t}\n\t},\n"
      "\t\"type\": \"ADDED\"\n}";
  EXPECT_EQ(keys_of(indented + indented + object("b") + " " + object("c")),
            (Keys{"a", "a", "b", "c"}));
}

TEST(Json, LineEndingsAndBlankLinesChangeNothing) {
  EXPECT_EQ(keys_of("\r\n \n" + object("a") + "\r\n\r\n\t\r\n" + object("b")), (Keys{"a", "b"}));
}

TEST(Json, AnObjectWithATypeOrAnObjectFieldIsNoWatchEvent) {
  EXPECT_EQ(keys_of(R"({"kind":"Secret","metadata":{"name":"a"},"type":"Opaque"}
                       {"type":"Warning","message":"m","metadata":{"name":"b"}}
                       {"kind":"Wrap","metadata":{"name":"c"},"type":"ADDED","object":)" +
                    list(object("x")) + "}"),
            (Keys{"a", "b", "c"}));
}

TEST(Json, ListsAsKubectlAndTheServerWriteThem) {
  EXPECT_EQ(keys_of(list(object("a") + "," + object("b"))), (Keys{"a", "b"}));
  EXPECT_EQ(keys_of(R"({"kind":"PodList","apiVersion":"v1","metadata":{"resourceVersion":"1"},
                        "items":[{"metadata":{"name":"a","namespace":"n"}}]})"),
            Keys{"n/a"});
  EXPECT_EQ(keys_of(R"({"items":[)" + object("a") + "]}"), Keys{"a"});
  EXPECT_EQ(keys_of(R"({"kind":"List","metadata":{"name":"x"},"items":[)" + object("a") + "]}"),
            Keys{"a"});
}

TEST(Json, EmptyListsHoldNoEvents) {
  EXPECT_EQ(keys_of(list("") + R"({"kind":"PodList","items":null} [] [ [ ] ])"), Keys{});
  const std::string no_items = R"({"kind":"PodList","metadata":{"resourceVersion":"7"}})";
  EXPECT_EQ(keys_of(no_items + event("ADDED", no_items) + R"({"kind":"List"})"), Keys{});
}

TEST(Json, ItemsDeeperDownMakeNoList) {
  EXPECT_EQ(keys_of(R"({"spec":{"items":[)" + object("x") + R"(]},"metadata":{"name":"a"}})"),
            Keys{"a"});
}

TEST(Json, ACustomResourceMayHaveItemsOrBeCalledList) {
  EXPECT_EQ(keys_of(R"({"items":["x",{"sku":1}],"kind":"Cart","metadata":{"name":"a"}}
                       {"items":[],"kind":"Cart","metadata":{"name":"b"}}
                       {"items":{"n":1},"kind":"Cart","metadata":{"name":"c"}}
                       {"kind":"AllowList","metadata":{"name":"d"}}
                       {"kind":"AllowList","metadata":{"name":"e"},"items":["10.0.0.0/8"]}
                       {"kind":"Cart","metadata":{"name":"f"},"items":[)" +
                    object("x") + "]}"),
            (Keys{"a", "b", "c", "d", "e", "f"}));
}

TEST(Json, AWatchEventMayWrapAList) {
  const std::string both = list(object("a") + "," + object("b"));
  EXPECT_EQ(keys_of(event("ADDED", both)), (Keys{"a", "b"}));
  EXPECT_EQ(keys_of(R"({"object":)" + both + R"(,"type":"ADDED"})"), (Keys{"a", "b"}));
  EXPECT_EQ(keys_of(event("ADDED", list(""))), Keys{});
}

TEST(Json, ArraysHoldAnyRecord) {
  EXPECT_EQ(keys_of("[\n" + event("ADDED", object("a")) + ",\n" + object("b") + "," +
                    list(list(object("c"))) + ",[" + object("d") + "]]\n" + object("e")),
            (Keys{"a", "b", "c", "d", "e"}));
}

TEST(Json, AListOnOneLineMayBeFarLargerThanARecord) {
  std::string items = object("k0");
  for (int i = 1; i < 2000; ++i) items += "," + object("k" + std::to_string(i));
  for (const std::string& input : {list(items), event("ADDED", list(items)), "[" + items + "]"}) {
    const Keys keys = keys_of(input, {.max_record_bytes = 200});
    ASSERT_EQ(keys.size(), 2000);
    EXPECT_EQ(keys.back(), "k1999");
  }
}

}  // namespace
}  // namespace reconq::replay::test
