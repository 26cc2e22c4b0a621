#include <gtest/gtest.h>

#include <bit>
#include <string>

#include "support.hpp"

namespace reconq::replay::test {
namespace {

using namespace std::string_literals;

TEST(Encoding, ByteOrderMarksAreSkippedAlsoWhereFilesWereJoined) {
  const std::string mark = "\xef\xbb\xbf";
  EXPECT_EQ(keys_of(mark + "a\n" + mark + "b\n"), (Keys{"a", "b"}));
  EXPECT_EQ(keys_of(mark + object("a") + "\n" + mark + object("b")), (Keys{"a", "b"}));
  EXPECT_EQ(keys_of(utf16(u"a\r\n") + utf16(u"b\r\n")), (Keys{"a", "b"}));
}

TEST(Encoding, Utf16InEitherOrderAndInsideGzip) {
  const std::u16string json = u"{\"metadata\":\r\n{\"name\":\"é日😀\U0010FFFD\"}}\r\n";
  for (const std::endian order : {std::endian::little, std::endian::big}) {
    EXPECT_EQ(keys_of(utf16(u"a\r\né日😀", order)), (Keys{"a", "é日😀"}));
    EXPECT_EQ(keys_of(utf16(json, order)), Keys{"é日😀\U0010FFFD"});
    EXPECT_EQ(keys_of(gzip(utf16(json, order))), Keys{"é日😀\U0010FFFD"});
  }
}

TEST(Encoding, BrokenUtf16IsRefused) {
  const Outcome half{{"a"}, "in:2: invalid UTF-16: half of a surrogate pair"};
  EXPECT_EQ(read_bytes(utf16(u"a\n\xD83Dx\n")), half);
  EXPECT_EQ(read_bytes(utf16(u"a\n\xDE00\n", std::endian::big)), half);
  EXPECT_EQ(read_bytes(utf16(u"a\n\xD83D\xD83D\xDE00\n")), half);
  const Outcome cut{{"a"}, "in:2: the UTF-16 text is cut off inside a character"};
  EXPECT_EQ(read_bytes(utf16(u"a\nb\xD83D")), cut);
  EXPECT_EQ(read_bytes(utf16(u"a\nb") + "c"), cut);
}

TEST(Encoding, Utf16WithoutAMarkIsRefusedWithTheFix) {
  const std::string start = "in:1: the input looks like UTF-16 without a byte-order mark; ";
  EXPECT_EQ(error_of(utf16(u"a\n").substr(2)),
            start + "pipe it through 'iconv -f UTF-16LE -t UTF-8'");
  EXPECT_EQ(error_of(gzip(utf16(u"{}", std::endian::big).substr(2))),
            start + "pipe it through 'iconv -f UTF-16BE -t UTF-8'");
}

TEST(Encoding, OtherCompressionIsRefusedWithTheFix) {
  EXPECT_EQ(error_of("\x28\xb5\x2f\xfd\x24"),
            "in:1: the input looks like zstd data; pipe it through 'zstd -dc'");
  EXPECT_TRUE(contains(error_of("\xfd\x37zXZ\0"s), "'xz -dc'"));
  EXPECT_TRUE(contains(error_of("BZh91AY&SY\n"), "'bzip2 -dc'"));
  EXPECT_TRUE(contains(error_of("\x04\x22\x4d\x18"), "'lz4 -dc'"));
  EXPECT_TRUE(contains(error_of("PK\x03\x04"), "'unzip -p'"));
  EXPECT_TRUE(contains(error_of(gzip(gzip("a\n"))), "gzip inside gzip"));
  EXPECT_TRUE(contains(error_of("\xff\xfe\0\0a\0\0\0"s), "UTF-32"));
}

TEST(Gzip, MembersAreJoined) {
  EXPECT_EQ(keys_of(gzip("a\nb") + gzip("") + gzip("c\nd")), (Keys{"a", "bc", "d"}));
}

TEST(Gzip, EveryTruncationIsFound) {
  const std::string first = gzip("a\n");
  const std::string both = first + gzip("bb\ncc");
  for (std::size_t size = 2; size < both.size(); ++size) {
    if (size == first.size() || size == first.size() + 1) continue;
    const Outcome outcome = read_bytes(both.substr(0, size));
    EXPECT_TRUE(contains(outcome.error, ": the gzip data is cut off")) << size;
    EXPECT_LE(outcome.keys.size(), 2) << "the last line may have been cut, so it is no key";
  }
}

TEST(Gzip, CorruptionIsFound) {
  std::string bytes = gzip("a\nb\n");
  bytes[bytes.size() - 8] ^= 1;
  EXPECT_EQ(read_bytes(bytes),
            (Outcome{{"a", "b"}, "in:3: the gzip data is corrupt: incorrect data check"}));
  EXPECT_EQ(error_of("\x1f\x8bnonsense"),
            "in:1: the gzip data is corrupt: unknown compression method");
}

TEST(Gzip, TrailingGarbageIsFound) {
  for (const std::string& garbage : {"b\n"s, "\0\0\0"s, "\x1f"s}) {
    EXPECT_EQ(read_bytes(gzip("a\n") + garbage),
              (Outcome{{"a"}, "in:2: trailing garbage after the gzip data"}));
  }
}

TEST(Gzip, LinesAreCountedInTheInflatedText) {
  EXPECT_EQ(error_of(gzip(std::string(200'000, '\n') + "{}")),
            "in:200001: the object has no metadata.name");
}

}  // namespace
}  // namespace reconq::replay::test
