#include <gtest/gtest.h>

#include <string>

#include "support.hpp"

namespace reconq::replay::test {
namespace {

using namespace std::string_literals;

TEST(PlainKeys, OneALine) {
  EXPECT_EQ(keys_of("a\nn/b\na\n"), (Keys{"a", "n/b", "a"}));
  EXPECT_EQ(keys_of("\n a \r\n\r\n\t\nb\t\rc"), (Keys{"a", "b", "c"}));
}

TEST(PlainKeys, EmptyInputHoldsNoEvents) {
  for (const std::string& input : {""s, "\n \r\n"s, "\xef\xbb\xbf"s, utf16(u""), gzip("")}) {
    EXPECT_EQ(keys_of(input), Keys{});
  }
}

TEST(PlainKeys, UnusualKeysAreKeys) {
  for (const std::string key : {"7", "true", "system:node:a", "user:{1}", "a[0]", "日本/é", "BZh9",
                                "PK", "(a)", "#1", "-a"}) {
    EXPECT_EQ(keys_of(key + "\n"), Keys{key});
  }
}

TEST(PlainKeys, BinaryDataAndBadUtf8AreRefused) {
  EXPECT_EQ(read_bytes("a\nb\0c\n"s),
            (Outcome{{"a"}, "in:2: binary data or a control character in the key 'b\\x00c'"}));
  EXPECT_EQ(error_of("a\ncaf\xe9\n"),
            "in:2: invalid UTF-8 in the key 'caf\\xe9'; save the file as UTF-8");
  EXPECT_TRUE(contains(error_of(std::string(9000, '\0')), "in:1: binary data"));
}

TEST(PlainKeys, TheLengthLimitIsExact) {
  const std::string longest(4096, 'k');
  EXPECT_EQ(keys_of(longest + "\r\n" + longest), (Keys{longest, longest}));
  EXPECT_EQ(error_of("a\n" + longest + "k\n"),
            "in:2: a key is longer than the limit of 4096 bytes");
  PieceSource endless([] { return "kkkk"; });
  EXPECT_EQ(read_source(endless).error, "in:1: a key is longer than the limit of 4096 bytes");
}

TEST(PlainKeys, OtherFormatsAreRefusedWithTheFix) {
  EXPECT_EQ(error_of("apiVersion: v1\nitems:\n"),
            "in:1: 'apiVersion: v1' looks like YAML: use 'kubectl get -o json' "
            "(if it is a key, pass --format keys)");
  EXPECT_TRUE(contains(error_of("---\nkind: Pod\n"), "in:1: '---' looks like YAML"));
  EXPECT_TRUE(contains(error_of("NAME    READY\nweb-1   1/1\n"), "looks like a table"));
  EXPECT_TRUE(contains(error_of("web-1   1/1   Running\n"), "looks like a table"));
  EXPECT_TRUE(contains(error_of("shop\tweb-1\n"), "looks like a table"));
  EXPECT_TRUE(contains(error_of("NAME\nweb-1\n"), "looks like a table"));
  EXPECT_TRUE(contains(error_of("\"web-1\"\n"), "'jq -r'"));
  EXPECT_TRUE(contains(error_of("# pods\nweb-1\n"), "looks like a comment"));
  EXPECT_TRUE(contains(error_of("// pods\n{}\n"), "in:1: '// pods' looks like a comment"));
  EXPECT_TRUE(contains(error_of("```\nweb-1\n```\n"), "in:1: '```' looks like a Markdown fence"));
  EXPECT_TRUE(contains(error_of("No resources found in shop namespace.\n"), "from kubectl"));
  EXPECT_TRUE(contains(error_of("a\nerror: no such type\n"), "in:2: 'error: no such type' looks"));
  EXPECT_TRUE(contains(error_of("a\n" + object("b")), "looks like JSON"));
}

TEST(PlainKeys, SeveralNamesOnALineAreNeverOneKey) {
  for (const std::string line : {"default kube-system shop", "web-1 web-2 pod/db", "shop web",
                                 "shop,web", "shop/web;3", "sep=,", R"(web\ndb\n)"}) {
    EXPECT_TRUE(contains(error_of(line), "in:1: '" + line + "' looks like several keys"));
    EXPECT_EQ(keys_of(line, {.format = Format::keys}), Keys{line});
  }
}

TEST(PlainKeys, JsonThatLacksItsStartIsNeverTakenForKeys) {
  const std::string line = event("ADDED", R"({"metadata":{"name":"a"},"n":[1,true]})") + "\n";
  const std::string indented = "{\n  \"metadata\": {\n    \"name\": \"a\"\n  },\n  \"n\": 1\n}\n";
  for (const std::string& record : {line, indented}) {
    for (std::size_t cut = 1; cut + 1 < record.size(); ++cut) {
      EXPECT_NE(error_of(record.substr(cut) + record), "") << cut;
    }
  }
  EXPECT_TRUE(contains(error_of("b\"," + std::string(9000, 'x') + "\n"),
                       "looks like JSON, but the input does not begin with a whole record"));
}

TEST(PlainKeys, TheFormatOptionTakesAnyText) {
  EXPECT_EQ(keys_of("[::1]:80\n{user}:1\na: \"b\"\nc\td\n", {.format = Format::keys}),
            (Keys{"[::1]:80", "{user}:1", "a: \"b\"", "c\td"}));
  EXPECT_TRUE(contains(error_of("a\x01\n", {.format = Format::keys}), "in:1: binary data"));
}

}  // namespace
}  // namespace reconq::replay::test
