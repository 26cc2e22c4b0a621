// The reader on seeded random input, split at random, and on input that arrives slowly.
#include <gtest/gtest.h>
#include <simdjson.h>

#include <bit>
#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include "support.hpp"

namespace reconq::replay::test {
namespace {

class Generator {
 public:
  explicit Generator(std::uint64_t seed) : random_(seed) {}

  std::size_t below(std::size_t bound) { return random_() % bound; }

  /// One record. Appends its keys to `keys`.
  std::string record(Keys& keys, int depth = 0) {
    const std::size_t form = below(depth < 2 ? 6 : 3);
    if (form == 0) return event("BOOKMARK", "{}");
    if (form == 1) return named(keys);
    if (form == 2) return event("MODIFIED", named(keys));
    std::string items;
    for (std::size_t left = below(4); left > 0; --left) {
      items += space();
      items += record(keys, depth + 1);
      if (left > 1) items += ',';
    }
    if (form == 3) return "[" + items + "]";
    return form == 4 ? list(items) : event("ADDED", list(items));
  }

  std::string space() { return pick({"", "", " ", "\n", "\r\n", "\n\n\t"}); }

  std::string encode(const std::string& text) {
    std::string bytes = text;
    if (below(2) == 0) {
      bytes = utf16(widen(text), below(2) == 0 ? std::endian::big : std::endian::little);
    }
    if (below(2) == 0) return bytes;
    const std::size_t split = below(bytes.size() + 1);
    return gzip(bytes.substr(0, split)) + gzip(bytes.substr(split));
  }

  void damage(std::string& bytes) {
    const std::size_t at = below(bytes.size());
    const std::size_t how = below(4);
    if (how == 0) bytes.erase(at, 1 + below(3));
    if (how == 1) bytes[at] = static_cast<char>(below(256));
    if (how == 2) bytes.insert(at, pick({"\"", "\\", ",", ":", "{", "}", "[", "]", "0", "e", "-"}));
    if (how == 3) bytes.resize(at + 1);
  }

  Outcome read_split(const std::string& bytes, const ReaderOptions& options = {}) {
    const std::size_t longest = std::size_t{2} << below(14);
    return read_in_pieces(bytes, [&] { return 1 + below(longest); }, options);
  }

 private:
  std::string pick(const std::vector<std::string>& choices) {
    return choices[below(choices.size())];
  }

  std::string named(Keys& keys) {
    keys.push_back("k" + std::to_string(below(1000)));
    std::string text = "{" + space() + R"("spec":)";
    text += pick({"-12.5e+3", "null", R"("\\\"}\u00e9")", R"({"items":[{"metadata":{}}]})", "[]"});
    text += space();
    return text + R"(,"metadata":{"name":")" + keys.back() + R"("}})";
  }

  std::mt19937_64 random_;
};

TEST(Chunking, RandomStreamsGiveTheirKeys) {
  for (std::uint64_t seed = 0; seed < 500; ++seed) {
    Generator generator(seed);
    Outcome expected;
    std::string text;
    for (int i = 0; i < 8; ++i) {
      text += generator.record(expected.keys);
      text += generator.space();
    }
    ASSERT_EQ(generator.read_split(generator.encode(text)), expected) << "seed " << seed;
  }
}

TEST(Chunking, DamagedStreamsGiveOneOutcomeHoweverTheyAreSplit) {
  int errors = 0;
  for (std::uint64_t seed = 0; seed < 1500; ++seed) {
    Generator generator(seed);
    Keys keys;
    std::string bytes = generator.encode(seed % 4 == 0 ? "a\r\nn/b\n\nc" : generator.record(keys));
    generator.damage(bytes);
    const ReaderOptions options{.max_record_bytes = 60 + generator.below(200)};
    const Outcome whole = read_in_pieces(bytes, [&] { return bytes.size(); }, options);
    ASSERT_EQ(generator.read_split(bytes, options), whole) << "seed " << seed;
    errors += whole.error.empty() ? 0 : 1;
  }
  EXPECT_GT(errors, 1000);
}

TEST(Chunking, TheGrammarAgreesWithAFullParser) {
  simdjson::dom::parser parser;
  int accepted = 0;
  for (std::uint64_t seed = 0; seed < 5000; ++seed) {
    Generator generator(seed);
    std::string value = R"({"a":[10,-0.5e-1,true,false,null,"b\n\\",{},[[]]], "c" : {"d":"é"}})";
    generator.damage(value);
    const std::string record = R"({"spec":)" + value + R"(,"metadata":{"name":"a"}})";
    const bool valid = parser.parse(record).error() == simdjson::SUCCESS;
    ASSERT_EQ(generator.read_split(record).error.empty(), valid) << record;
    accepted += valid ? 1 : 0;
  }
  EXPECT_GT(accepted, 100);
}

TEST(Chunking, TheRecordedStreamsSurviveAnySplitAndEncoding) {
  for (const char* name : {"kubectl-watch.json.gz", "kubectl-list.json", "kubectl-names.txt"}) {
    const std::string text = sample_text(name);
    const Outcome expected{keys_of(text), ""};
    ASSERT_GE(expected.keys.size(), 8);
    for (std::uint64_t seed = 0; seed < 12; ++seed) {
      Generator generator(seed);
      EXPECT_EQ(generator.read_split(generator.encode(text)), expected) << name << ' ' << seed;
    }
  }
}

// Each piece ends with an event, which must be delivered before the next piece is asked for.
void expect_live(const std::vector<std::string>& pieces) {
  std::size_t given = 0;
  std::size_t delivered = 0;
  PieceSource source([&] {
    EXPECT_EQ(delivered, given);
    return given < pieces.size() ? pieces[given++] : "";
  });
  read_events(source, "in", [&](std::string_view /*key*/) { ++delivered; });
  EXPECT_EQ(delivered, pieces.size());
}

TEST(Live, AnEventIsDeliveredWithoutWaitingForMore) {
  expect_live({"a\n", "b\r\n", "c\n"});
  expect_live({"B\n", "b\n"});
  expect_live({object("a"), event("ADDED", object("b"))});
  expect_live({R"({"items":[)" + object("a"), "," + object("b") + "]}"});
  expect_live({utf16(u"a\n"), utf16(u"b\n").substr(2)});
  const std::string member = gzip("a\n");
  const std::size_t trailer = member.size() - 8;
  expect_live({member.substr(0, trailer), member.substr(trailer) + member});
}

}  // namespace
}  // namespace reconq::replay::test
