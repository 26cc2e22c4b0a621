#include "support.hpp"

#include <zlib.h>

#include <array>
#include <stdexcept>
#include <utility>

namespace reconq::replay::test {

PieceSource::PieceSource(std::function<std::string()> next) : next_(std::move(next)) {}

std::size_t PieceSource::read(std::span<char> out) {
  if (given_ == piece_.size()) {
    piece_ = next_();
    given_ = 0;
  }
  const std::size_t count = piece_.copy(out.data(), out.size(), given_);
  given_ += count;
  return count;
}

std::ostream& operator<<(std::ostream& out, const Outcome& outcome) {
  return out << testing::PrintToString(outcome.keys) << ", error \"" << outcome.error << '"';
}

Outcome read_source(ByteSource& source, const ReaderOptions& options) {
  Outcome outcome;
  try {
    read_events(
        source, "in", [&](std::string_view key) { outcome.keys.emplace_back(key); }, options);
  } catch (const InputError& error) {
    outcome.error = error.what();
  }
  return outcome;
}

Outcome read_in_pieces(std::string_view bytes, const std::function<std::size_t()>& piece_size,
                       const ReaderOptions& options) {
  PieceSource source([&] {
    std::string piece(bytes.substr(0, piece_size()));
    bytes.remove_prefix(piece.size());
    return piece;
  });
  return read_source(source, options);
}

Outcome read_bytes(std::string_view bytes, const ReaderOptions& options) {
  Outcome whole = read_in_pieces(bytes, [&] { return bytes.size(); }, options);
  EXPECT_EQ(read_in_pieces(bytes, [] { return std::size_t{1}; }, options), whole);
  return whole;
}

Keys keys_of(std::string_view bytes, const ReaderOptions& options) {
  Outcome outcome = read_bytes(bytes, options);
  EXPECT_EQ(outcome.error, "");
  return std::move(outcome.keys);
}

std::string error_of(std::string_view bytes, const ReaderOptions& options) {
  return read_bytes(bytes, options).error;
}

testing::AssertionResult contains(std::string_view text, std::string_view part) {
  if (text.find(part) != std::string_view::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << '"' << text << "\" lacks \"" << part << '"';
}

std::string object(const std::string& name) {
  return R"({"kind":"Pod","metadata":{"name":")" + name + R"("}})";
}

std::string event(const std::string& type, const std::string& wrapped) {
  return R"({"type":")" + type + R"(","object":)" + wrapped + "}";
}

std::string list(const std::string& items) {
  return R"({"apiVersion":"v1","items":[)" + items + R"(],"kind":"List","metadata":{}})";
}

std::string gzip(std::string_view bytes) {
  z_stream stream{};
  if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS + 16, 8, Z_DEFAULT_STRATEGY) !=
      Z_OK) {
    throw std::runtime_error("deflateInit2 failed");
  }
  std::string out(deflateBound(&stream, bytes.size()) + 32, '\0');
  stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
  stream.avail_in = static_cast<uInt>(bytes.size());
  stream.next_out = reinterpret_cast<Bytef*>(out.data());
  stream.avail_out = static_cast<uInt>(out.size());
  EXPECT_EQ(deflate(&stream, Z_FINISH), Z_STREAM_END);
  out.resize(stream.total_out);
  deflateEnd(&stream);
  return out;
}

std::string utf16(std::u16string_view text, std::endian order) {
  std::string bytes;
  const auto put = [&](char16_t unit) {
    const auto high = static_cast<char>(unit >> 8);
    const auto low = static_cast<char>(unit & 0xFF);
    bytes += order == std::endian::big ? high : low;
    bytes += order == std::endian::big ? low : high;
  };
  put(0xFEFF);
  for (const char16_t unit : text) put(unit);
  return bytes;
}

std::u16string widen(std::string_view ascii) { return {ascii.begin(), ascii.end()}; }

std::string sample_path(const std::string& name) { return RECONQ_DATA_DIR "/" + name; }

std::string sample_text(const std::string& name) {
  gzFile file = gzopen(sample_path(name).c_str(), "rb");
  if (file == nullptr) throw std::runtime_error("cannot open " + sample_path(name));
  std::string text;
  std::array<char, 4096> buffer{};
  for (int count = 1; count > 0;) {
    count = gzread(file, buffer.data(), buffer.size());
    if (count > 0) text.append(buffer.data(), static_cast<std::size_t>(count));
  }
  EXPECT_EQ(gzclose(file), Z_OK);
  return text;
}

}  // namespace reconq::replay::test
