#include "reader/decoder.hpp"

#include <iconv.h>

#include <array>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include "reader/gzip_source.hpp"

namespace reconq::replay {
namespace {

using namespace std::string_view_literals;

struct Foreign {
  std::string_view magic;
  std::string_view name;
  std::string_view command;
};

constexpr std::array kForeign = std::to_array<Foreign>({
    {GzipSource::kMagic, "gzip inside gzip", "gzip -dc"},
    {"\x28\xb5\x2f\xfd", "zstd data", "zstd -dc"},
    {"\xfd\x37zXZ", "xz data", "xz -dc"},
    {"\x04\x22\x4d\x18", "lz4 data", "lz4 -dc"},
    {"\x1f\x9d", "compress data", "gzip -dc"},
    {"PK\x03\x04", "a zip archive", "unzip -p"},
    {"7z\xbc\xaf", "a 7z archive", "7z e -so"},
    {"\xff\xfe\0\0"sv, "UTF-32", "iconv -f UTF-32 -t UTF-8"},
    {"\0\0\xfe\xff"sv, "UTF-32", "iconv -f UTF-32 -t UTF-8"},
});

[[noreturn]] void refuse(std::string_view name, std::string_view command) {
  throw SourceError("the input looks like " + std::string(name) + "; pipe it through '" +
                    std::string(command) + "'");
}

// bzip2's header is printable, so a key could begin like it: the block's magic has to match too.
bool is_bzip2(Lookahead& bytes) {
  if (!bytes.starts_with("BZh") || bytes.peek(3) < '1' || bytes.peek(3) > '9') return false;
  return bytes.starts_with("BZh" + std::string(1, static_cast<char>(bytes.peek(3))) + "1AY&SY");
}

bool is_ascii_text(int byte) {
  return (byte >= ' ' && byte <= '~') || byte == '\n' || byte == '\r' || byte == '\t';
}

void refuse_foreign(Lookahead& bytes) {
  for (const Foreign& format : kForeign) {
    if (bytes.starts_with(format.magic)) refuse(format.name, format.command);
  }
  if (is_bzip2(bytes)) refuse("bzip2 data", "bzip2 -dc");
  if (is_ascii_text(bytes.peek()) && bytes.peek(1) == 0) {
    refuse("UTF-16 without a byte-order mark", "iconv -f UTF-16LE -t UTF-8");
  }
  if (bytes.peek() == 0 && is_ascii_text(bytes.peek(1))) {
    refuse("UTF-16 without a byte-order mark", "iconv -f UTF-16BE -t UTF-8");
  }
}

/// Turns UTF-16 that begins with a byte-order mark into UTF-8.
class IconvSource final : public ByteSource {
 public:
  explicit IconvSource(Lookahead& encoded)
      : encoded_(&encoded), iconv_(iconv_open("UTF-8", "UTF-16")) {
    if (reinterpret_cast<std::intptr_t>(iconv_) == -1) {
      throw SourceError("iconv cannot read UTF-16: " + std::generic_category().message(errno));
    }
  }
  ~IconvSource() override { iconv_close(iconv_); }

  /// `out` has room for a whole character, as a Lookahead's buffer always does.
  std::size_t read(std::span<char> out) override {
    std::size_t left = 0;  // The start of a character whose end has yet to arrive.
    while (encoded_->peek(left) != Lookahead::kEnd) {
      const std::string_view bytes = encoded_->available();
      char* from = const_cast<char*>(bytes.data());  // iconv only reads it.
      char* to = out.data();
      std::size_t room = out.size();
      left = bytes.size();
      const bool invalid = iconv(iconv_, &from, &left, &to, &room) == SIZE_MAX && errno == EILSEQ;
      encoded_->skip(bytes.size() - left);
      if (room < out.size()) return out.size() - room;
      if (invalid) throw SourceError("invalid UTF-16: half of a surrogate pair");
    }
    if (left != 0) throw SourceError("the UTF-16 text is cut off inside a character");
    return 0;
  }

 private:
  Lookahead* encoded_;
  iconv_t iconv_;
};

}  // namespace

Decoder::Decoder(ByteSource& raw) {
  buffers_.emplace_back(raw);
  if (text().starts_with(GzipSource::kMagic)) stack(std::make_unique<GzipSource>(text()));
  refuse_foreign(text());
  if (text().starts_with("\xff\xfe") || text().starts_with("\xfe\xff")) {
    stack(std::make_unique<IconvSource>(text()));
  }
}

void Decoder::stack(std::unique_ptr<ByteSource> layer) {
  layers_.push_back(std::move(layer));
  buffers_.emplace_back(*layers_.back());
}

}  // namespace reconq::replay
