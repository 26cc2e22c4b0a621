#pragma once

#include <gtest/gtest.h>

#include <bit>
#include <cstddef>
#include <functional>
#include <ostream>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "reader/byte_source.hpp"
#include "reader/reader.hpp"

namespace reconq::replay::test {

using Keys = std::vector<std::string>;

/// Gives the pieces that `next` returns, until it returns an empty one.
class PieceSource final : public ByteSource {
 public:
  explicit PieceSource(std::function<std::string()> next);

  std::size_t read(std::span<char> out) override;

 private:
  std::function<std::string()> next_;
  std::string piece_;
  std::size_t given_ = 0;
};

/// The keys before the end or the error, and the error's message. The input is named "in".
struct Outcome {
  Keys keys;
  std::string error;

  friend bool operator==(const Outcome&, const Outcome&) = default;
};

std::ostream& operator<<(std::ostream& out, const Outcome& outcome);

Outcome read_source(ByteSource& source, const ReaderOptions& options = {});
Outcome read_in_pieces(std::string_view bytes, const std::function<std::size_t()>& piece_size,
                       const ReaderOptions& options = {});

/// Reads `bytes` whole and a byte at a time. Fails the test if the two differ.
Outcome read_bytes(std::string_view bytes, const ReaderOptions& options = {});
/// Fails the test on an error.
Keys keys_of(std::string_view bytes, const ReaderOptions& options = {});
std::string error_of(std::string_view bytes, const ReaderOptions& options = {});

testing::AssertionResult contains(std::string_view text, std::string_view part);

std::string object(const std::string& name);
std::string event(const std::string& type, const std::string& wrapped);
/// With its fields in kubectl's order.
std::string list(const std::string& items);

std::string gzip(std::string_view bytes);
/// Adds the byte-order mark.
std::string utf16(std::u16string_view text, std::endian order = std::endian::little);
std::u16string widen(std::string_view ascii);

std::string sample_path(const std::string& name);
/// The file's content, inflated if it is compressed.
std::string sample_text(const std::string& name);

}  // namespace reconq::replay::test
