#include "kube/json/json_framer.hpp"

#include <random>
#include <string>
#include <vector>

#include <gtest/gtest.h>

namespace reconq::test {
namespace {

using detail::kube::JsonFramer;

/// Where each value ends, when `text` comes in pieces of `size`.
std::vector<std::size_t> ends_in(std::string_view text, std::size_t size) {
  JsonFramer framer;
  std::vector<std::size_t> ends;
  for (std::size_t at = 0; at < text.size();) {
    const std::string_view piece = text.substr(at, size);
    const std::size_t length = framer.cut(piece);
    if (length == std::string_view::npos) {
      at += piece.size();
    } else {
      ends.push_back(at + length);
      at += length + 1;  // As for a comma.
    }
  }
  return ends;
}

TEST(JsonFramer, EscapesAndBracketsInAStringEndNothingAtAnyOffset) {
  for (std::size_t padding = 0; padding < 140; ++padding) {
    const std::string value = R"({"a":[")" + std::string(padding, 'x') + R"(\\\"]}\\",{}]})";
    const std::string text = value + ",\"" + std::string(80, '}');
    for (const std::size_t size : {1U, 64U, 65U, 1000U}) {
      EXPECT_EQ(ends_in(text, size), std::vector{value.size()}) << padding << " by " << size;
    }
  }
}

TEST(JsonFramer, BlocksAndSingleBytesAgreeOnAnyText) {
  constexpr std::string_view kLetters = R"(""{{[}]]\, az)"
                                        "\xDC\xFB\xA2";
  for (unsigned seed = 0; seed < 2000; ++seed) {
    std::mt19937 random(seed);
    std::string text(1 + (random() % 6), '{');
    const auto sparseness = 1 + (random() % 8);
    while (text.size() < 600) {
      text += random() % sparseness == 0 ? kLetters[random() % kLetters.size()] : 'x';
    }
    const std::vector<std::size_t> ends = ends_in(text, 1);
    ASSERT_EQ(ends_in(text, text.size()), ends) << text;
    ASSERT_EQ(ends_in(text, 64 + (random() % 100)), ends) << text;
  }
}

}  // namespace
}  // namespace reconq::test
