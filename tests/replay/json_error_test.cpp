#include <gtest/gtest.h>

#include <string>
#include <string_view>
#include <utility>

#include "support.hpp"

namespace reconq::replay::test {
namespace {

using namespace std::string_literals;

// Between two good records, so that the line and the keys before it are checked too.
void expect_refused(const std::string& record, const std::string& cause) {
  EXPECT_EQ(read_bytes(object("a") + "\n\n" + record + "\n" + object("z") + "\n"),
            (Outcome{{"a"}, "in:3: " + cause}));
}

TEST(JsonError, BadWatchEvents) {
  expect_refused(event("ERROR", R"({"kind":"Status","message":"too old resource version"})"),
                 "the watch failed with an ERROR event: 'too old resource version'");
  expect_refused(event("added", object("b")),
                 "unknown event type 'added'; expected ADDED, MODIFIED, DELETED or BOOKMARK");
  expect_refused(R"({"type":"ADDED"})", "a watch event's object must be an object, but is missing");
  expect_refused(event("ADDED", "null"), "a watch event's object must be an object, but is null");
  expect_refused(R"({"object":)" + object("b") + "}",
                 "a watch event's type must be a string, but is missing");
  expect_refused(R"({"type":1,"object":{}})",
                 "a watch event's type must be a string, but is a number");
}

TEST(JsonError, ObjectsWithoutAName) {
  for (const std::string& record :
       {"{}"s, object(""), event("ADDED", "{}"), list(R"({"metadata":{"name":null}})"),
        R"({"metadata":{"generateName":"b-","namespace":"n"}})"s}) {
    expect_refused(record, "the object has no metadata.name");
  }
  expect_refused(R"({"kind":"Status","metadata":{},"message":"pods is forbidden"})",
                 "the server sent a Status instead of an object: 'pods is forbidden'");
}

TEST(JsonError, OtherFormatsOfTheServerAreNamed) {
  const std::string request =
      R"("level":"Metadata","auditID":"7f1c","stage":"ResponseComplete","verb":"patch",)"
      R"("objectRef":{"resource":"pods","namespace":"shop","name":"web"}})";
  for (const std::string& log :
       {R"({"kind":"Event","apiVersion":"audit.k8s.io/v1",)" + request,
        R"({"kind":"EventList","apiVersion":"audit.k8s.io/v1","items":[{)" + request + "]}"}) {
    EXPECT_TRUE(contains(error_of(log), "in:1: the record is from an audit log"));
  }
  const std::string table = R"({"kind":"Table","metadata":{},"rows":[{"cells":["web"]}]})";
  for (const std::string& record : {table, event("ADDED", table)}) {
    EXPECT_TRUE(contains(error_of(record), "in:1: the record is a Table"));
  }
}

TEST(JsonError, WrongFieldTypes) {
  expect_refused(R"({"metadata":[]})", "metadata must be an object, but is an array");
  expect_refused(R"({"metadata":{"name":7}})", "metadata.name must be a string, but is a number");
  expect_refused(R"({"metadata":{"name":"b","namespace":true}})",
                 "metadata.namespace must be a string, but is a boolean");
  expect_refused(R"({"kind":{},"metadata":{"name":"b"}})",
                 "kind must be a string, but is an object");
  expect_refused(object("\\ud800"),
                 "metadata.name must be a string, but is text with half of a surrogate pair");
  expect_refused(R"({"kind":"List","items":"b"})",
                 "a list's items must be an array, but is a string");
  expect_refused(list("7," + object("b")), "expected an object, found '7'");
  expect_refused(R"(["b"])", "expected an object, found '\"b\"'");
}

TEST(JsonError, BadNames) {
  expect_refused(object("b\\nc"), "binary data or a control character in the key 'b\\x0ac'");
  expect_refused(object(std::string(4097, 'b')), "a key is longer than the limit of 4096 bytes");
}

TEST(JsonError, ARecordThatIsBothObjectAndList) {
  EXPECT_EQ(error_of(R"({"items":[)" + object("x") + R"(],"kind":"Cart","metadata":{"name":"a"}})"),
            "in:1: the record holds objects in its items, but is not a list; if it is one object, "
            "put its kind before its items");
  expect_refused(R"({"kind":"Pod","items":[)" + object("x") + R"(],"kind":"List"})",
                 "the list has more than one kind");
}

TEST(JsonError, ALineThatIsNotJsonIsNoKey) {
  expect_refused("default/web-1", "expected a JSON record, found 'default/web-1'");
  expect_refused("42", "expected a JSON record, found '42'");
  expect_refused("}", "expected a JSON record, found '}'");
  expect_refused("\0\x1b[2J"s, "expected a JSON record, found '\\x00\\x1b[2J'");
  EXPECT_EQ(error_of("a\n", {.format = Format::json}), "in:1: expected a JSON record, found 'a'");
}

TEST(JsonError, BadGrammar) {
  const auto expect_malformed = [](const std::string& record, const std::string& cause) {
    expect_refused(record, "malformed JSON: " + cause);
  };
  expect_malformed(R"({"a":1,})", "expected a field name in double quotes, found '}'");
  expect_malformed("{a:1}", "expected a field name in double quotes, found 'a'");
  expect_malformed(R"({"a" 1})", "expected ':', found '1'");
  expect_malformed(R"({"a":1 "b":2})", "expected ',' or '}', found '\"'");
  expect_malformed(R"({"a":[1}})", "expected ',' or ']', found '}'");
  expect_malformed(R"({"a":[1,]})", "expected a value, found ']'");
  expect_malformed(R"({"a":"\q"})", "expected an escape after '\\', found 'q'");
  expect_malformed(R"({"a":"\u12g4"})", "expected four hex digits after '\\u', found 'g'");
  expect_malformed("{\"a\":\"\0\"}"s, "binary data or a control character in a string");
  expect_malformed("{\"a\":\"caf\xe9\"}", "invalid UTF-8 in a string");
  expect_malformed("{\"\xed\xa0\x80\":1}", "invalid UTF-8 in a string");
  for (const std::string word : {"tru", "NaN", "01", "1.", ".5", "-", "+1", "1e", "0x1"}) {
    expect_malformed(R"({"a":)" + word + "}", "expected a value, found '" + word + "'");
  }
}

TEST(JsonError, EveryCutOfTheLastRecordIsFound) {
  const std::string record =
      event("ADDED", R"({"n":[-1.5e3,true],"s":"é\u00e9\n","metadata":{"name":"b"}})");
  for (std::size_t size = 1; size < record.size(); ++size) {
    EXPECT_EQ(read_bytes(object("a") + "\n" + record.substr(0, size)),
              (Outcome{{"a"}, "in:2: the record is cut off: the input ends inside it"}));
  }
}

TEST(JsonError, ACutLineIsBlamedAndNotTheNext) {
  const std::string record = event("ADDED", R"({"n":[1,true],"metadata":{"name":"b"}})");
  const std::string after = "\n" + object("y") + "\n" + object("z") + "\n";
  for (std::size_t size = 2; size < record.size(); ++size) {
    const Outcome outcome = read_bytes(object("a") + "\n" + record.substr(0, size).append(after));
    EXPECT_EQ(outcome.keys, Keys{"a"});
    EXPECT_EQ(outcome.error.substr(0, 6), "in:2: ") << outcome.error;
  }
}

TEST(JsonError, AnIndentedRecordGivesTheLineOfTheFault) {
  EXPECT_EQ(error_of("\r\n{\r\n \"a\": 1,\r\n \"b\": oops\r\n}\r\n"),
            "in:4: malformed JSON: expected a value, found 'oops', in the record that begins on "
            "line 2");
}

TEST(JsonError, AListGivesTheLineOfTheItem) {
  EXPECT_EQ(read_bytes(list("\n" + object("a") + ",\n{},\n" + object("z"))),
            (Outcome{{"a"}, "in:3: the object has no metadata.name"}));
  EXPECT_EQ(read_bytes(list("\n{},\n" + object("z"))),
            (Outcome{{}, "in:2: the object has no metadata.name"}));
  EXPECT_EQ(read_bytes("\n{\"items\":[\n" + object("a") + ",\n"),
            (Outcome{{"a"}, "in:2: the record is cut off: the input ends inside it"}));
}

TEST(JsonError, TheSizeLimitIsExact) {
  const std::string record = object("a");
  EXPECT_EQ(keys_of(record + record, {.max_record_bytes = record.size()}), (Keys{"a", "a"}));
  EXPECT_EQ(error_of("\n" + record, {.max_record_bytes = record.size() - 1}),
            "in:2: the record is larger than the limit of 37 bytes");
}

TEST(JsonError, AnEndlessRecordStopsAtTheDefaultLimit) {
  std::string next = R"({"data":")";
  PieceSource endless([&] { return std::exchange(next, std::string(65536, 'x')); });
  EXPECT_EQ(read_source(endless).error,
            "in:1: the record is larger than the limit of 16777216 bytes");
}

TEST(JsonError, TheNestingLimitIsExact) {
  const auto nested = [](std::size_t depth) {
    return R"({"metadata":{"name":"b"},"x":)" + std::string(depth - 1, '[') +
           std::string(depth - 1, ']') + "}";
  };
  const std::string cause = "the record is nested deeper than the limit of 1000 levels";
  EXPECT_EQ(keys_of(nested(1000)), Keys{"b"});
  expect_refused(nested(1001), cause);
  expect_refused(std::string(100'000, '['), cause);
  std::string lists;
  for (int i = 0; i < 1000; ++i) lists += R"({"items":[)";
  expect_refused(lists, cause);
}

}  // namespace
}  // namespace reconq::replay::test
