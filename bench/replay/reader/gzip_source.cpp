#include "reader/gzip_source.hpp"

#include <algorithm>
#include <limits>
#include <new>

namespace reconq::replay {

GzipSource::GzipSource(Lookahead& compressed) : compressed_(&compressed) {
  constexpr int kGzipOnly = 16;
  const int status = inflateInit2(&stream_, MAX_WBITS + kGzipOnly);
  if (status != Z_OK) throw SourceError(std::string("cannot start zlib: ") + zError(status));
}

GzipSource::~GzipSource() { inflateEnd(&stream_); }

std::size_t GzipSource::read(std::span<char> out) {
  // Each pass takes input, ends a member, or finds that no output was pending.
  for (;;) {
    if (!fault_.empty()) throw SourceError(fault_);
    if (!in_member_ && !begin_member()) return 0;
    std::string_view compressed;
    if (!output_pending_) {
      compressed = compressed_->available();
      if (compressed.empty()) throw SourceError("the gzip data is cut off");
    }
    if (const std::size_t count = inflate_into(out, compressed); count > 0) return count;
  }
}

bool GzipSource::begin_member() {
  if (compressed_->peek() == Lookahead::kEnd) return false;
  if (!compressed_->starts_with(kMagic)) throw SourceError("trailing garbage after the gzip data");
  inflateReset(&stream_);
  in_member_ = true;
  return true;
}

std::size_t GzipSource::inflate_into(std::span<char> out, std::string_view compressed) {
  const std::size_t room = std::min<std::size_t>(out.size(), std::numeric_limits<uInt>::max());
  stream_.next_in = reinterpret_cast<const Bytef*>(compressed.data());
  stream_.avail_in = static_cast<uInt>(compressed.size());
  stream_.next_out = reinterpret_cast<Bytef*>(out.data());
  stream_.avail_out = static_cast<uInt>(room);

  const int status = inflate(&stream_, Z_SYNC_FLUSH);
  compressed_->skip(compressed.size() - stream_.avail_in);
  if (status == Z_MEM_ERROR) throw std::bad_alloc();
  if (status == Z_STREAM_END) {
    in_member_ = false;
  } else if (status != Z_OK && status != Z_BUF_ERROR) {
    fault_ = "the gzip data is corrupt: ";
    fault_ += stream_.msg != nullptr ? stream_.msg : zError(status);
  }
  output_pending_ = in_member_ && stream_.avail_out == 0;
  return room - stream_.avail_out;
}

}  // namespace reconq::replay
